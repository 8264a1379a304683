"""aten::bitwise_or."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::bitwise_or"}


class SimpleBitwiseOrModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.bitwise_or(x, y)


class ScalarBitwiseOrModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.bitwise_or(x, self.scalar)


class InPlaceBitwiseOrModule(torch.nn.Module):
    def forward(self, x, y):
        return x.bitwise_or_(y)


class TestBitwiseOr(utils.LoweringTestCase):
    @utils.each(pointwise.BITWISE)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleBitwiseOrModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.BITWISE_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarBitwiseOrModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(
            InPlaceBitwiseOrModule(), pointwise.bits(3, TAIL), pointwise.bits(TAIL), fusible_ops=OPS
        )

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(
            SimpleBitwiseOrModule(), pointwise.bits(3, 4), pointwise.bits(3), fusible_ops=OPS
        )

    @utils.each(pointwise.BITWISE_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleBitwiseOrModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(pointwise.bits, pointwise.bits))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleBitwiseOrModule(), x, y, fusible_ops=OPS)
