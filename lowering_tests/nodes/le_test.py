"""aten::le: x <= y, which with NaN is not the opposite of x > y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::le"}


class SimpleLeModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.le(x, y)


class ScalarLeModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.le(x, self.scalar)


class InPlaceLeModule(torch.nn.Module):
    def forward(self, x, y):
        return x.le_(y)


class TestLe(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLeModule(), (inputs.ties(3, TAIL), inputs.ties(3, TAIL)), OPS)

    @utils.each(pointwise.COMPARISON)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleLeModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarLeModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceLeModule(), inputs.ties(3, TAIL), inputs.ties(TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleLeModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleLeModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.ties, inputs.ties))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleLeModule(), x, y, fusible_ops=OPS)
