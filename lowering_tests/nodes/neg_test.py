"""aten::neg: integers wrap, unsigned ones too."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::neg"}


class SimpleNegModule(torch.nn.Module):
    def forward(self, x):
        return torch.neg(x)


class TestNeg(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleNegModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.UNARY_INTEGERS)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleNegModule(), x, fusible_ops=OPS)

    def test_bool_is_rejected(self):
        utils.compare_tracing_methods_error(SimpleNegModule(), inputs.booleans(3), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleNegModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleNegModule(), x, fusible_ops=OPS)
