"""aten::ne: x != y; true wherever there is a NaN."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::ne"}


class SimpleNeModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.ne(x, y)


class ScalarNeModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.ne(x, self.scalar)


class InPlaceNeModule(torch.nn.Module):
    def forward(self, x, y):
        return x.ne_(y)


class TestNe(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleNeModule(), (inputs.ties(3, TAIL), inputs.ties(3, TAIL)), OPS)

    @utils.each(pointwise.COMPARISON)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleNeModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarNeModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceNeModule(), inputs.ties(3, TAIL), inputs.ties(TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleNeModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(pointwise.COMPARED_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleNeModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.ties, inputs.ties))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleNeModule(), x, y, fusible_ops=OPS)
