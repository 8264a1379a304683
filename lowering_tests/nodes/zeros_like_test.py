"""aten::zeros_like."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::zeros_like"}


class SimpleZerosLikeModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.zeros_like(x, dtype=self.dtype)


class WrittenZerosLikeModule(torch.nn.Module):
    def forward(self, x):
        return torch.zeros_like(x, memory_format=torch.channels_last).add_(x)


class TestZerosLike(utils.LoweringTestCase):
    @utils.each(pointwise.LIKE_TEMPLATES)
    def test_template(self, x, dtype):
        utils.compare_tracing_methods(SimpleZerosLikeModule(dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenZerosLikeModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)
