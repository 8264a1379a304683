"""aten::lt: x < y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::lt"}


class SimpleLtModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.lt(x, y)


class ScalarLtModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.lt(x, self.scalar)


class InPlaceLtModule(torch.nn.Module):
    def forward(self, x, y):
        return x.lt_(y)


class TestLt(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLtModule(), (inputs.ties(3, TAIL), inputs.ties(3, TAIL)), OPS)

    @utils.each(pointwise.COMPARISON)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleLtModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarLtModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceLtModule(), inputs.ties(3, TAIL), inputs.ties(TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleLtModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleLtModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.ties, inputs.ties))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleLtModule(), x, y, fusible_ops=OPS)
