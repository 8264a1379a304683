"""quantized::cat: joins quantized tensors of different scales."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"quantized::cat"}
pytestmark = _quantized.QUIET


class SimpleQuantizedCatModule(torch.nn.Module):
    def __init__(self, dim=0, scale=0.037, zero_point=110):
        super().__init__()
        self.dim, self.scale, self.zero_point = dim, scale, zero_point

    def forward(self, a, b):
        return torch.ops.quantized.cat([a, b, a], self.dim, self.scale, self.zero_point)


class TestQuantizedCat(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(SimpleQuantizedCatModule(), *_quantized.pair(2, 3, 4), ops=OPS, blocklisted=blocklisted)

    @utils.each(
        negative_dim=lambda: (-2, *_quantized.pair(2, 3, 4)),
        last_dim=lambda: (-1, _quantized.tensor(2, 3, 4), _quantized.tensor(2, 3, 7, scale=0.01)),
        empty=lambda: (1, _quantized.tensor(2, 3), _quantized.tensor(2, 0)),
        channels_last=lambda: (1, _quantized.channels_last(2, 35, 2, 3), _quantized.channels_last(2, 3, 2, 3)),
        qint8=lambda: (1, _quantized.signed(3, 4), _quantized.signed(3, 5, zero_point=40)),
    )
    def test_input(self, dim, a, b):
        _quantized.compare(SimpleQuantizedCatModule(dim, zero_point=60), a, b, ops=OPS)

    @utils.each(_quantized.OUTPUTS, that_of_the_first_tensor=(None, None))
    def test_output(self, scale, zero_point):
        _quantized.compare(SimpleQuantizedCatModule(1, scale, zero_point), *_quantized.pair(3, 9), ops=OPS)

    def test_rejects_unequal_sizes(self):
        _quantized.compare_error(SimpleQuantizedCatModule(), _quantized.tensor(2, 3), _quantized.tensor(2, 4), ops=OPS)

    @utils.each(_sizes.MATRICES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedCatModule(), *_quantized.pair(*shape), ops=OPS)
