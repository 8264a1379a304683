"""aten::abs: the lowest integer of a type is its own absolute value."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::abs"}


class SimpleAbsModule(torch.nn.Module):
    def forward(self, x):
        return torch.abs(x)


class InPlaceAbsModule(torch.nn.Module):
    def forward(self, x):
        return x.abs_()


class TestAbs(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAbsModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.UNARY_INTEGERS)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAbsModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceAbsModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleAbsModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAbsModule(), x, fusible_ops=OPS)
