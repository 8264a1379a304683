"""aten::hardswish: x * clamp(x + 3, 0, 6) / 6."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::hardswish"}


class SimpleHardswishModule(torch.nn.Module):
    def forward(self, x):
        return F.hardswish(x)


class InPlaceHardswishModule(torch.nn.Module):
    def forward(self, x):
        return F.hardswish(x, inplace=True)


class TestHardswish(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleHardswishModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.SWEEP)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleHardswishModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceHardswishModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleHardswishModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleHardswishModule(), x, fusible_ops=OPS)
