"""aten::ones."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::ones"}


class SimpleOnesModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.ones(x.size(), dtype=self.dtype)


class WrittenOnesModule(torch.nn.Module):
    def forward(self, x):
        return torch.ones(x.size()).add_(x)


class NegativeOnesModule(torch.nn.Module):
    def forward(self, x):
        return torch.ones([x.size(0), -1])


class TestOnes(utils.LoweringTestCase):
    @utils.each(pointwise.TEMPLATES, bool=lambda: (torch.randn(3), torch.bool))
    def test_shape(self, x, dtype):
        utils.compare_tracing_methods(SimpleOnesModule(dtype), x, fusible_ops=OPS)

    def test_written_afterwards(self):
        utils.compare_tracing_methods(WrittenOnesModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_negative_size(self):
        utils.compare_tracing_methods_error(NegativeOnesModule(), torch.randn(3), fusible_ops=OPS)
