"""aten::gt: x > y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::gt"}


class SimpleGtModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.gt(x, y)


class ScalarGtModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.gt(x, self.scalar)


class InPlaceGtModule(torch.nn.Module):
    def forward(self, x, y):
        return x.gt_(y)


class TestGt(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleGtModule(), (inputs.ties(3, TAIL), inputs.ties(3, TAIL)), OPS)

    @utils.each(pointwise.COMPARISON)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleGtModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarGtModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceGtModule(), inputs.ties(3, TAIL), inputs.ties(TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleGtModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleGtModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.ties, inputs.ties))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleGtModule(), x, y, fusible_ops=OPS)
