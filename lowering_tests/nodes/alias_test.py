"""aten::alias: a view of the whole tensor."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::alias"}


class SimpleAliasModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.alias(x)


class WrittenAliasModule(torch.nn.Module):
    def forward(self, x):
        torch.ops.aten.alias(x).add_(1)
        return x * 2


class TestAlias(utils.LoweringTestCase):
    @utils.each(pointwise.UNCHANGED)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAliasModule(), x, fusible_ops=OPS)

    def test_write_reaches_x(self):
        utils.compare_tracing_methods(WrittenAliasModule(), pointwise.plain(), fusible_ops=OPS)
