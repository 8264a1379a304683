"""aten::round: halves go to the even neighbour."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::round"}


class SimpleRoundModule(torch.nn.Module):
    def forward(self, x):
        return torch.round(x)


class DecimalsRoundModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.round(x, decimals=self.scalar)


class TestRound(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRoundModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.ROUNDING)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleRoundModule(), x, fusible_ops=OPS)

    @utils.each(
        positive=lambda: (torch.tensor([0.125, 0.375, -1.2345, 7.891]), 2),
        negative=lambda: (torch.tensor([14.0, 15.0, 25.0, -36.0]), -1),
    )
    def test_decimals(self, x, decimals):
        utils.compare_tracing_methods(DecimalsRoundModule(decimals), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleRoundModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleRoundModule(), x, fusible_ops=OPS)
