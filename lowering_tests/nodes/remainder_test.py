"""aten::remainder: the remainder that has the sign of the divisor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::remainder"}


class SimpleRemainderModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.remainder(x, y)


class ScalarRemainderModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.remainder(x, self.scalar)


class ScalarDividendRemainderModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.remainder(self.scalar, x)


class TestRemainder(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRemainderModule(), pointwise.uneven_division(), OPS)

    @utils.each(pointwise.DIVISION)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleRemainderModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarRemainderModule(scalar), x, fusible_ops=OPS)

    def test_scalar_dividend(self):
        utils.compare_tracing_methods(
            ScalarDividendRemainderModule(-7), torch.tensor([2.0, -2.0, 3.5, -4.25]), fusible_ops=OPS
        )

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleRemainderModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleRemainderModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, _sizes.divisors))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleRemainderModule(), x, y, fusible_ops=OPS)
