"""aten::cos."""

import math

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::cos"}


class SimpleCosModule(torch.nn.Module):
    def forward(self, x):
        return torch.cos(x)


class InPlaceCosModule(torch.nn.Module):
    def forward(self, x):
        return x.cos_()


class TestCos(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleCosModule(), pointwise.plain(), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        many_turns=lambda: pointwise.between(-3000, 3000),
        near_a_root=lambda: pointwise.near(math.pi / 2),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleCosModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceCosModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleCosModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleCosModule(), x, fusible_ops=OPS)
