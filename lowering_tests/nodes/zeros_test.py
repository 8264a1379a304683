"""aten::zeros."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::zeros"}


class SimpleZerosModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.zeros(x.size(), dtype=self.dtype)


class WrittenZerosModule(torch.nn.Module):
    def forward(self, x):
        return torch.zeros(x.size()).add_(x)


class NegativeZerosModule(torch.nn.Module):
    def forward(self, x):
        return torch.zeros([x.size(0), -1])


class TestZeros(utils.LoweringTestCase):
    @utils.each(pointwise.TEMPLATES, bool=lambda: (torch.randn(3), torch.bool))
    def test_shape(self, x, dtype):
        utils.compare_tracing_methods(SimpleZerosModule(dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenZerosModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_negative_size(self):
        utils.compare_tracing_methods_error(NegativeZerosModule(), torch.randn(3), fusible_ops=OPS)
