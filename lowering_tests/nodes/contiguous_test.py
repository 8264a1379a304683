"""aten::contiguous: the same values, stored densely in the given order."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::contiguous"}


class SimpleContiguousModule(torch.nn.Module):
    def forward(self, x):
        return x.contiguous()


class ChannelsLastContiguousModule(torch.nn.Module):
    def forward(self, x):
        return x.contiguous(memory_format=torch.channels_last)


class FlattenedContiguousModule(torch.nn.Module):
    def forward(self, x):
        return x.transpose(0, 2).contiguous().view(-1)


class WrittenContiguousModule(torch.nn.Module):
    def forward(self, x):
        return x.t().contiguous().add_(1)


class TestContiguous(utils.LoweringTestCase):
    @utils.each(
        inputs.layouts(2, 3, 4, 5),
        ordinary=lambda: torch.randn(3, 5).t(),
        expanded=lambda: inputs.expanded(3, 5),
        non_finite=lambda: pointwise.non_finite()[1::2],
        int64_past_2_53=lambda: inputs.past(53, 3, 5).t(),
        int8=lambda: inputs.integers(torch.int8, 3, 5).t(),
        float16=lambda: torch.randn(3, 5).half().t(),
        bool=lambda: inputs.booleans(3, 5).t(),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleContiguousModule(), x, fusible_ops=OPS)

    @utils.each(inputs.DEGENERATE, matrix=pointwise.plain)
    def test_already_contiguous(self, x):
        utils.compare_tracing_methods(SimpleContiguousModule(), x, fusible_ops=OPS, scripted=True)

    def test_memory_format(self):
        utils.compare_tracing_methods(ChannelsLastContiguousModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_allows_a_view(self):
        utils.compare_tracing_methods(FlattenedContiguousModule(), torch.randn(2, 3, 4), fusible_ops=OPS)

    def test_write_to_the_copy_spares_x(self):
        utils.compare_tracing_methods(WrittenContiguousModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleContiguousModule(), x.t(), fusible_ops=OPS)
