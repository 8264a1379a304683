"""aten::rsqrt: 1 / sqrt(x), to full precision."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::rsqrt"}


class SimpleRsqrtModule(torch.nn.Module):
    def forward(self, x):
        return torch.rsqrt(x)


class TestRsqrt(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleRsqrtModule(), pointwise.between(0.1, 9), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, all_magnitudes=lambda: torch.logspace(-37, 37, TAIL))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleRsqrtModule(), x, fusible_ops=OPS)

    @utils.each(pointwise.POSITIVE_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleRsqrtModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleRsqrtModule(), x, fusible_ops=OPS)
