"""aten::arange: start, start + step, ... up to but not including end."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::arange"}


class SimpleArangeModule(torch.nn.Module):
    def __init__(self, start, end, step, dtype=None):
        super().__init__()
        self.start, self.end, self.step, self.dtype = start, end, step, dtype

    def forward(self):
        return torch.arange(self.start, self.end, self.step, dtype=self.dtype)


class PositionsArangeModule(torch.nn.Module):
    def forward(self, x):
        return x + torch.arange(x.size(-1), dtype=x.dtype)


class SizesArangeModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.arange(x.size(0), dtype=self.dtype), torch.arange(2, x.size(1), dtype=self.dtype)


class TestArange(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(PositionsArangeModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(
        step_divides=(2, 14, 3),
        step_does_not_divide=(-4, 7, 3),
        descending=(9, -3, -5),
        step_past_the_end=(1, 3, 10),
        empty=(4, 4, 1),
        fractions=(-1.0, 1.1, 0.25),
        descending_fractions=(2.5, -1.0, -0.75),
        only_step_is_float=(0, 3, 0.5),
        only_end_is_float=(0, 3.5, 1),
        error_does_not_accumulate=(0.0, 200.05, 0.1),
        past_2_24=(2**24 + 1, 2**24 + 8, 2),
        past_2_53=(2**53 + 1, 2**53 + 12, 3),
        as_float=(1, 9, 2, torch.float32),
        as_float64=(0.1, 1.0, 0.2, torch.float64),
        as_uint8=(120, 250, 9, torch.uint8),
    )
    def test_range(self, *arguments):
        utils.compare_tracing_methods(SimpleArangeModule(*arguments), fusible_ops=OPS)

    @utils.each(int64=None, int32=torch.int32)
    def test_default_step(self, dtype):
        utils.compare_tracing_methods(SizesArangeModule(dtype), torch.randn(4, 7), fusible_ops=OPS)

    @utils.each(zero_step=(0, 5, 0), step_leads_away=(0, 5, -1))
    def test_rejects(self, *arguments):
        utils.compare_tracing_methods_error(SimpleArangeModule(*arguments), fusible_ops=OPS)

    def test_past_16_bits(self):
        utils.compare_traced(PositionsArangeModule(), torch.randn(1, _sizes.LONG), fusible_ops=OPS)
