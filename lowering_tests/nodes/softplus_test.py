"""aten::softplus: log(1 + exp(beta * x)) / beta, and x itself where beta * x is above the threshold."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::softplus"}


class SimpleSoftplusModule(torch.nn.Module):
    def __init__(self, beta=1.0, threshold=20.0):
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, x):
        return F.softplus(x, self.beta, self.threshold)


class TestSoftplus(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSoftplusModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.SWEEP, pointwise.NEGATIVE_TAIL)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSoftplusModule(), x, fusible_ops=OPS)

    @utils.each(
        beta={"beta": 2.5},
        negative_beta={"beta": -2.0},
        threshold={"threshold": 1.0},
        threshold_applies_to_the_product={"beta": 0.5, "threshold": 2.0},
    )
    def test_option(self, **options):
        utils.compare_tracing_methods(SimpleSoftplusModule(**options), pointwise.whole(-40, 40) / 4, fusible_ops=OPS)

    def test_small_beta_moves_the_threshold(self):
        utils.compare_tracing_methods(SimpleSoftplusModule(beta=0.05), torch.linspace(10, 60, TAIL), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleSoftplusModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSoftplusModule(), x, fusible_ops=OPS)
