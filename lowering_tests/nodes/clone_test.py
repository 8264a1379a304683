"""aten::clone: the same values in new memory."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::clone"}


class SimpleCloneModule(torch.nn.Module):
    def forward(self, x):
        return x.clone()


class ChannelsLastCloneModule(torch.nn.Module):
    def forward(self, x):
        return x.clone(memory_format=torch.channels_last)


class WrittenCloneModule(torch.nn.Module):
    def forward(self, x):
        before = x.clone()
        x.add_(1)
        return before, x.clone().mul_(2)


class TestClone(utils.LoweringTestCase):
    @utils.each(pointwise.UNCHANGED, expanded=lambda: inputs.expanded(3, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleCloneModule(), x, fusible_ops=OPS)

    def test_memory_format(self):
        utils.compare_tracing_methods(ChannelsLastCloneModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_writes_stay_apart(self):
        utils.compare_tracing_methods(WrittenCloneModule(), pointwise.plain(), fusible_ops=OPS)

    def test_channels_last_needs_four_dims(self):
        utils.compare_tracing_methods_error(ChannelsLastCloneModule(), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleCloneModule(), x, fusible_ops=OPS)
