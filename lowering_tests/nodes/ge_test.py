"""aten::ge: x >= y, which with NaN is not the opposite of x < y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::ge"}


class SimpleGeModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.ge(x, y)


class ScalarGeModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.ge(x, self.scalar)


class InPlaceGeModule(torch.nn.Module):
    def forward(self, x, y):
        return x.ge_(y)


class TestGe(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleGeModule(), (inputs.ties(3, TAIL), inputs.ties(3, TAIL)), OPS)

    @utils.each(pointwise.COMPARISON)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleGeModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarGeModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceGeModule(), inputs.ties(3, TAIL), inputs.ties(TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleGeModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleGeModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.ties, inputs.ties))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleGeModule(), x, y, fusible_ops=OPS)
