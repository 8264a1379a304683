"""aten::sin."""

import math

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::sin"}


class SimpleSinModule(torch.nn.Module):
    def forward(self, x):
        return torch.sin(x)


class InPlaceSinModule(torch.nn.Module):
    def forward(self, x):
        return x.sin_()


class TestSin(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSinModule(), pointwise.plain(), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        many_turns=lambda: pointwise.between(-3000, 3000),
        near_a_root=lambda: pointwise.near(math.pi),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSinModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceSinModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleSinModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSinModule(), x, fusible_ops=OPS)
