"""aten::sqrt."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::sqrt"}


class SimpleSqrtModule(torch.nn.Module):
    def forward(self, x):
        return torch.sqrt(x)


class InPlaceSqrtModule(torch.nn.Module):
    def forward(self, x):
        return x.sqrt_()


class TestSqrt(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSqrtModule(), pointwise.between(0.1, 9), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        all_magnitudes=lambda: torch.logspace(-37, 37, TAIL),
        uint8=lambda: pointwise.extremes(torch.uint8),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSqrtModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceSqrtModule(), pointwise.between(0.1, 9), fusible_ops=OPS)

    @utils.each(pointwise.POSITIVE_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleSqrtModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSqrtModule(), x, fusible_ops=OPS)
