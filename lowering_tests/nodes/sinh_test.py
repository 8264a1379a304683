"""aten::sinh: (exp(x) - exp(-x)) / 2, a formula that cancels near 0."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::sinh"}


class SimpleSinhModule(torch.nn.Module):
    def forward(self, x):
        return torch.sinh(x)


class TestSinh(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSinhModule(), pointwise.plain(), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        below_overflow=lambda: torch.linspace(-88, 88, TAIL),
        near_zero=lambda: pointwise.near(0),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSinhModule(), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleSinhModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSinhModule(), x, fusible_ops=OPS)
