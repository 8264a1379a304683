"""aten::expm1: exp(x) - 1, without the cancellation near 0."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::expm1"}


class SimpleExpm1Module(torch.nn.Module):
    def forward(self, x):
        return torch.expm1(x)


class TestExpm1(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleExpm1Module(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, near_zero=lambda: pointwise.near(0))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleExpm1Module(), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleExpm1Module(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleExpm1Module(), x, fusible_ops=OPS)
