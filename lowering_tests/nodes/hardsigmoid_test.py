"""aten::hardsigmoid: clamp(x + 3, 0, 6) / 6."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::hardsigmoid"}


class SimpleHardsigmoidModule(torch.nn.Module):
    def forward(self, x):
        return F.hardsigmoid(x)


class InPlaceHardsigmoidModule(torch.nn.Module):
    def forward(self, x):
        return F.hardsigmoid(x, inplace=True)


class TestHardsigmoid(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleHardsigmoidModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.SWEEP)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleHardsigmoidModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceHardsigmoidModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleHardsigmoidModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleHardsigmoidModule(), x, fusible_ops=OPS)
