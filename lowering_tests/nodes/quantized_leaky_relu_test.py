"""quantized::leaky_relu: scales the negative values, into a scale of its own."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"quantized::leaky_relu"}
pytestmark = _quantized.QUIET


class SimpleQuantizedLeakyReluModule(torch.nn.Module):
    def __init__(self, slope=0.2, scale=0.023, zero_point=40):
        super().__init__()
        self.slope, self.scale, self.zero_point = slope, scale, zero_point

    def forward(self, x):
        return torch.ops.quantized.leaky_relu(x, self.slope, False, self.scale, self.zero_point)


class TestQuantizedLeakyRelu(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        x = _quantized.tensor(3, inputs.TAIL)
        _quantized.compare(SimpleQuantizedLeakyReluModule(), x, ops=OPS, blocklisted=blocklisted)

    @utils.each(negative_slope=-0.5, slope_above_one=(1.7, 0.04, 135), saturates=(0.5, 0.007, 120))
    def test_settings(self, *settings):
        _quantized.compare(SimpleQuantizedLeakyReluModule(*settings), _quantized.tensor(inputs.TAIL), ops=OPS)

    def test_qint8(self):
        _quantized.compare(SimpleQuantizedLeakyReluModule(zero_point=-70), _quantized.signed(inputs.TAIL), ops=OPS)

    @utils.each(_quantized.images(2, 3, 4, 5), zero_dim=_quantized.tensor)
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedLeakyReluModule(), x, ops=OPS)

    @utils.each(_sizes.MATRICES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedLeakyReluModule(), _quantized.tensor(*shape), ops=OPS)
