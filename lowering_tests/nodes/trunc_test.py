"""aten::trunc: rounds toward zero."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::trunc"}


class SimpleTruncModule(torch.nn.Module):
    def forward(self, x):
        return torch.trunc(x)


class TestTrunc(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTruncModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.ROUNDING)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleTruncModule(), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleTruncModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTruncModule(), x, fusible_ops=OPS)
