"""aten::fmod: the remainder that has the sign of the dividend."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::fmod"}


class SimpleFmodModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.fmod(x, y)


class ScalarFmodModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.fmod(x, self.scalar)


class InPlaceFmodModule(torch.nn.Module):
    def forward(self, x, y):
        return x.fmod_(y)


class TestFmod(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleFmodModule(), pointwise.uneven_division(), OPS)

    @utils.each(pointwise.DIVISION)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleFmodModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarFmodModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceFmodModule(), *pointwise.uneven_division(), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleFmodModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleFmodModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, _sizes.divisors))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleFmodModule(), x, y, fusible_ops=OPS)
