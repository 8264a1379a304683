"""aten::hardtanh: clamps to [min_val, max_val], and keeps an integer type."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.inputs import INF, TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::hardtanh"}


class SimpleHardtanhModule(torch.nn.Module):
    def __init__(self, low=-1.0, high=1.0):
        super().__init__()
        self.low, self.high = low, high

    def forward(self, x):
        return torch.ops.aten.hardtanh(x, self.low, self.high)


class InPlaceHardtanhModule(torch.nn.Module):
    def forward(self, x):
        return F.hardtanh(x, -0.5, 3.0, inplace=True)


class TestHardtanh(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleHardtanhModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleHardtanhModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceHardtanhModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(
        uneven=lambda: (pointwise.plain(), -0.3, 1.7),
        relu6=lambda: (pointwise.plain() * 3, 0.0, 6.0),
        both_negative=lambda: (pointwise.plain(), -2.5, -1.5),
        equal=lambda: (pointwise.plain(), 0.5, 0.5),
        unbounded_above=lambda: (pointwise.non_finite(), 0.0, INF),
        int8=lambda: (pointwise.whole(-9, 9, torch.int8), -3, 5),
        int64_past_2_53=lambda: (inputs.past(53, TAIL), -(2**53) - 21, 2**53 + 41),
    )
    def test_bounds(self, x, low, high):
        utils.compare_tracing_methods(SimpleHardtanhModule(low, high), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleHardtanhModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleHardtanhModule(), x, fusible_ops=OPS)
