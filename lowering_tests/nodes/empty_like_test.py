"""aten::empty_like: only the shape and type are defined."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::empty_like"}


class SimpleEmptyLikeModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.empty_like(x, dtype=self.dtype)


class WrittenEmptyLikeModule(torch.nn.Module):
    def forward(self, x):
        return torch.empty_like(x, memory_format=torch.channels_last).copy_(x * 2)


class TestEmptyLike(utils.LoweringTestCase):
    @utils.each(pointwise.LIKE_TEMPLATES)
    def test_template(self, x, dtype):
        utils.compare_tracing_methods(SimpleEmptyLikeModule(dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenEmptyLikeModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)
