"""aten::ones_like."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::ones_like"}


class SimpleOnesLikeModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.ones_like(x, dtype=self.dtype)


class WrittenOnesLikeModule(torch.nn.Module):
    def forward(self, x):
        return torch.ones_like(x, memory_format=torch.channels_last).add_(x)


class TestOnesLike(utils.LoweringTestCase):
    @utils.each(pointwise.LIKE_TEMPLATES)
    def test_template(self, x, dtype):
        utils.compare_tracing_methods(SimpleOnesLikeModule(dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenOnesLikeModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)
