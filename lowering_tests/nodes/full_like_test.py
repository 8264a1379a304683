"""aten::full_like: without a dtype, x decides the type."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::full_like"}


class SimpleFullLikeModule(torch.nn.Module):
    def __init__(self, value, dtype=None):
        super().__init__()
        self.value, self.dtype = value, dtype

    def forward(self, x):
        return torch.full_like(x, self.value, dtype=self.dtype)


class WrittenFullLikeModule(torch.nn.Module):
    def forward(self, x):
        return torch.full_like(x, 2.5, memory_format=torch.channels_last).mul_(x)


class TestFullLike(utils.LoweringTestCase):
    @utils.each(pointwise.FILLS)
    def test_value(self, x, value):
        utils.compare_tracing_methods(SimpleFullLikeModule(value), x, fusible_ops=OPS)

    @utils.each(
        to_int=lambda: (torch.randn(3, 5), torch.int32), to_float=lambda: (pointwise.whole(1, 5), torch.float32)
    )
    def test_dtype(self, x, dtype):
        utils.compare_tracing_methods(SimpleFullLikeModule(-2.75, dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenFullLikeModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_value_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleFullLikeModule(300), pointwise.extremes(torch.int8), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleFullLikeModule(-1.7), x, fusible_ops=OPS)
