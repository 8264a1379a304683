"""aten::log1p: log(1 + x), without rounding the sum."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::log1p"}


class SimpleLog1pModule(torch.nn.Module):
    def forward(self, x):
        return torch.log1p(x)


class TestLog1p(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLog1pModule(), pointwise.between(-0.9, 9), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        near_zero=lambda: pointwise.near(0),
        near_minus_one=lambda: pointwise.near(-1),
        uint8=lambda: pointwise.extremes(torch.uint8),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLog1pModule(), x, fusible_ops=OPS)

    @utils.each(pointwise.FRACTIONS_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleLog1pModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleLog1pModule(), x, fusible_ops=OPS)
