"""quantized::conv2d: a convolution with packed weights."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::conv2d"}
pytestmark = _quantized.QUIET

SHAPE = 2, 4, 7, 10


class SimpleQuantizedConv2dModule(torch.nn.Module):
    def __init__(self, output=(0.05, 131), **settings):
        super().__init__()
        self.packed = _quantized.packed_convolution(2, **settings)
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.conv2d(x, self.packed, self.scale, self.zero_point)


class TestQuantizedConv2d(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(SimpleQuantizedConv2dModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted)

    @utils.each(_quantized.convolutions(2))
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedConv2dModule(**settings), _quantized.tensor(*SHAPE), ops=OPS)

    def test_output_saturates(self):
        _quantized.compare(SimpleQuantizedConv2dModule((0.007, 120)), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(_quantized.images(*SHAPE))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedConv2dModule(), x, ops=OPS)

    def test_eight_bit_weights(self):
        _quantized.compare(
            SimpleQuantizedConv2dModule(bits=8), _quantized.tensor(*SHAPE, zero_point=50, span=(0, 127)), ops=OPS
        )

    def test_rejects_wrong_channels(self):
        _quantized.compare_error(SimpleQuantizedConv2dModule(), _quantized.tensor(2, 5, *SHAPE[2:]), ops=OPS)

    @utils.each(_quantized.LARGE_IMAGES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedConv2dModule(), _quantized.tensor(*shape), ops=OPS)
