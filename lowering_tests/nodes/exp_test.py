"""aten::exp."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::exp"}


class SimpleExpModule(torch.nn.Module):
    def forward(self, x):
        return torch.exp(x)


class InPlaceExpModule(torch.nn.Module):
    def forward(self, x):
        return x.exp_()


class TestExp(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleExpModule(), pointwise.plain(), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        pointwise.NEGATIVE_TAIL,
        above_underflow=lambda: torch.linspace(-87, -80, TAIL),
        below_overflow=lambda: torch.linspace(70, 88.5, TAIL),
        bool=lambda: torch.tensor([False, True]),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleExpModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceExpModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleExpModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleExpModule(), x, fusible_ops=OPS)
