"""aten::sign: -1, 0 or 1, and 0 for NaN."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::sign"}


class SimpleSignModule(torch.nn.Module):
    def forward(self, x):
        return torch.sign(x)


class TestSign(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSignModule(), pointwise.plain(), OPS)

    @utils.each(
        pointwise.UNARY,
        pointwise.UNARY_INTEGERS,
        bool=lambda: torch.tensor([False, True]),
        low_bits_mislead=lambda: torch.tensor([2**31, 2**32, -(2**32), 1 - 2**40]),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSignModule(), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleSignModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSignModule(), x, fusible_ops=OPS)
