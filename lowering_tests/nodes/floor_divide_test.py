"""aten::floor_divide: rounds the quotient down, not toward zero."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::floor_divide"}


class SimpleFloorDivideModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.floor_divide(x, y)


class ScalarFloorDivideModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.floor_divide(x, self.scalar)


class InPlaceFloorDivideModule(torch.nn.Module):
    def forward(self, x, y):
        return x.floor_divide_(y)


class TestFloorDivide(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleFloorDivideModule(), pointwise.uneven_division(), OPS)

    @utils.each(pointwise.DIVISION)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleFloorDivideModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarFloorDivideModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceFloorDivideModule(), *pointwise.uneven_division(), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(
            SimpleFloorDivideModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS
        )

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleFloorDivideModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, _sizes.divisors))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleFloorDivideModule(), x, y, fusible_ops=OPS)
