"""aten::new_zeros: zeros of a given shape, in the type of another tensor."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::new_zeros"}


class SimpleNewZerosModule(pointwise.WithDtype):
    def forward(self, x):
        return x.new_zeros([2, x.numel()], dtype=self.dtype)


class WrittenNewZerosModule(torch.nn.Module):
    def forward(self, x):
        return x.new_zeros([2, x.size(0)]).add_(x)


class TestNewZeros(utils.LoweringTestCase):
    @utils.each(pointwise.LIKE_TEMPLATES)
    def test_template(self, x, dtype):
        utils.compare_tracing_methods(SimpleNewZerosModule(dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenNewZerosModule(), torch.randn(5), fusible_ops=OPS)
