"""quantized::add_relu: a quantized sum, cut off at the result's zero point."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"quantized::add_relu"}
pytestmark = _quantized.QUIET


class SimpleQuantizedAddReluModule(torch.nn.Module):
    def __init__(self, scale=0.041, zero_point=70):
        super().__init__()
        self.scale, self.zero_point = scale, zero_point

    def forward(self, a, b):
        return torch.ops.quantized.add_relu(a, b, self.scale, self.zero_point)


class TestQuantizedAddRelu(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedAddReluModule(), *_quantized.pair(3, inputs.TAIL), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(_quantized.PAIRS)
    def test_input(self, a, b):
        _quantized.compare(SimpleQuantizedAddReluModule(zero_point=20), a, b, ops=OPS)

    @utils.each(_quantized.OUTPUTS)
    def test_output(self, scale, zero_point):
        _quantized.compare(SimpleQuantizedAddReluModule(scale, zero_point), *_quantized.pair(3, 19), ops=OPS)

    @utils.each(_sizes.MATRICES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedAddReluModule(), *_quantized.pair(*shape), ops=OPS)
