"""aten::empty: only the shape and type are defined."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::empty"}


class SimpleEmptyModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.empty(x.size(), dtype=self.dtype)


class WrittenEmptyModule(torch.nn.Module):
    def forward(self, x):
        return torch.empty(x.size(), memory_format=torch.channels_last).copy_(x)


class NegativeEmptyModule(torch.nn.Module):
    def forward(self, x):
        return torch.empty([x.size(0), -1])


class TestEmpty(utils.LoweringTestCase):
    @utils.each(pointwise.TEMPLATES, bool=lambda: (torch.randn(3), torch.bool))
    def test_shape(self, x, dtype):
        utils.compare_tracing_methods(SimpleEmptyModule(dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenEmptyModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_negative_size(self):
        utils.compare_tracing_methods_error(NegativeEmptyModule(), torch.randn(3), fusible_ops=OPS)
