"""aten::silu: x * sigmoid(x)."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::silu"}


class SimpleSiluModule(torch.nn.Module):
    def forward(self, x):
        return F.silu(x)


class InPlaceSiluModule(torch.nn.Module):
    def forward(self, x):
        return F.silu(x, inplace=True)


class TestSilu(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSiluModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.SWEEP, pointwise.NEGATIVE_TAIL)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSiluModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceSiluModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleSiluModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSiluModule(), x, fusible_ops=OPS)
