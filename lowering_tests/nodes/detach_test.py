"""aten::detach: the same memory, outside autograd."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::detach"}


class SimpleDetachModule(torch.nn.Module):
    def forward(self, x):
        return x.detach()


class WrittenDetachModule(torch.nn.Module):
    def forward(self, x):
        x.detach().add_(1)
        return x * 2


class TestDetach(utils.LoweringTestCase):
    @utils.each(pointwise.UNCHANGED)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleDetachModule(), x, fusible_ops=OPS)

    def test_write_reaches_x(self):
        utils.compare_tracing_methods(WrittenDetachModule(), pointwise.plain(), fusible_ops=OPS)
