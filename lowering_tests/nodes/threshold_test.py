"""aten::threshold: replaces what is not above a limit."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::threshold"}


class SimpleThresholdModule(torch.nn.Module):
    def __init__(self, limit=0.5, value=-3.0):
        super().__init__()
        self.limit, self.value = limit, value

    def forward(self, x):
        return torch.threshold(x, self.limit, self.value)


class TestThreshold(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleThresholdModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleThresholdModule(), x, fusible_ops=OPS)

    @utils.each(pointwise.UNARY_INTEGERS)
    def test_integers(self, x):
        utils.compare_tracing_methods(SimpleThresholdModule(3, 1), x, fusible_ops=OPS)

    def test_at_the_limit(self):
        utils.compare_tracing_methods(SimpleThresholdModule(-1.0, 7.0), torch.arange(-3.0, 3.0), fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleThresholdModule(), x, fusible_ops=OPS)
