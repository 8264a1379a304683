"""quantized::layer_norm: normalises the last dimensions of a quantized tensor."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"quantized::layer_norm"}
pytestmark = _quantized.QUIET


class SimpleQuantizedLayerNormModule(torch.nn.Module):
    def __init__(self, shape=(19,), affine=True, eps=1e-5, output=(0.033, 125)):
        super().__init__()
        self.shape, self.eps = list(shape), eps
        self.weight, self.bias = (torch.randn(shape), torch.randn(shape)) if affine else (None, None)
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.layer_norm(
            x, self.shape, self.weight, self.bias, self.eps, self.scale, self.zero_point
        )


class TestQuantizedLayerNorm(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(SimpleQuantizedLayerNormModule(), _quantized.tensor(3, 19), ops=OPS, blocklisted=blocklisted)

    @utils.each(
        two_dimensions={"shape": (4, 19)},
        no_affine={"affine": False},
        eps={"eps": 3.0},
        saturates={"output": (0.007, 120)},
    )
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedLayerNormModule(**settings), _quantized.tensor(2, 4, 19), ops=OPS)

    @utils.each(
        channels_last=lambda: _quantized.channels_last(2, 3, 2, 19),
        empty_batch=lambda: _quantized.tensor(0, 19),
        qint8=lambda: _quantized.signed(3, 19),
        large_mean=lambda: _quantized.tensor(3, 19, zero_point=0, span=(235, 255)),
    )
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedLayerNormModule(output=(0.033, 60)), x, ops=OPS)

    def test_rejects_wrong_shape(self):
        _quantized.compare_error(SimpleQuantizedLayerNormModule(), _quantized.tensor(19, 3), ops=OPS)

    @utils.each(_sizes.ROWS)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedLayerNormModule(shape[1:]), _quantized.tensor(*shape), ops=OPS)
