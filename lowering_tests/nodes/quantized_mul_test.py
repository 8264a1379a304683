"""quantized::mul: the product of two quantized tensors, in a scale of its own."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"quantized::mul"}
pytestmark = _quantized.QUIET


class SimpleQuantizedMulModule(torch.nn.Module):
    def __init__(self, scale=0.083, zero_point=125):
        super().__init__()
        self.scale, self.zero_point = scale, zero_point

    def forward(self, a, b):
        return torch.ops.quantized.mul(a, b, self.scale, self.zero_point)


class ScalarModule(torch.nn.Module):
    def __init__(self, number):
        super().__init__()
        self.number = number

    def forward(self, x):
        return torch.ops.quantized.mul(x, self.number)


class TestQuantizedMul(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedMulModule(), *_quantized.pair(3, inputs.TAIL), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(_quantized.PAIRS)
    def test_input(self, a, b):
        # In proportion to the product's, so that the result spans many steps.
        scale = 0.083 * b.q_scale() / 0.017
        _quantized.compare(SimpleQuantizedMulModule(scale, zero_point=20), a, b, ops=OPS)

    @utils.each(_quantized.OUTPUTS)
    def test_output(self, scale, zero_point):
        _quantized.compare(SimpleQuantizedMulModule(scale, zero_point), *_quantized.pair(3, 19), ops=OPS)

    @utils.each(positive=2.5, negative=-0.3, zero=0.0)
    def test_scalar_changes_the_scale(self, number):
        _quantized.compare(ScalarModule(number), _quantized.tensor(3, 19), ops=OPS)

    def test_rejects_shapes_that_do_not_broadcast(self):
        _quantized.compare_error(SimpleQuantizedMulModule(), _quantized.tensor(2, 3), _quantized.tensor(2, 4), ops=OPS)

    @utils.each(_sizes.MATRICES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedMulModule(), *_quantized.pair(*shape), ops=OPS)
