"""A write through a view, which must reach the base and must not reach what was computed from it before."""

import torch

from lowering_tests import utils

OPS = {"aten::add", "aten::mul", "aten::sin"}


class SliceModule(torch.nn.Module):
    def forward(self, x):
        base = x + 1
        base[:, 1::2].mul_(-2)
        return base.sin()


class ReadBeforeAndAfterModule(torch.nn.Module):
    def forward(self, x):
        base = x + 1
        flat = base.view(-1)
        before = base.sin()
        flat.mul_(2)
        return before + base.sin()


class OverlappingViewsModule(torch.nn.Module):
    def forward(self, x):
        base = x.sin()
        row, column = base[1], base.t()[2]
        row.add_(3)
        column.mul_(-2)
        return base, row


class InputModule(torch.nn.Module):
    def forward(self, x):
        x.diagonal().mul_(3)
        return x.sin() + 1


class CopyingReshapeModule(torch.nn.Module):
    def forward(self, x):
        base = x + 1
        copy = base.t().reshape(-1).mul_(2)
        return base.sin(), copy


class TestWriteThroughView(utils.LoweringTestCase):
    @utils.each(
        ordinary=SliceModule,
        read_before_and_after=ReadBeforeAndAfterModule,
        overlapping_views=OverlappingViewsModule,
        reaches_the_input=InputModule,
        reshape_that_copies=CopyingReshapeModule,
    )
    def test_write(self, module_class):
        utils.compare_tracing_methods(module_class(), torch.randn(4, 5), fusible_ops=OPS)

    def test_readers_in_eager(self):
        module, x = ReadBeforeAndAfterModule(), torch.randn(4, 5)
        utils.compare_tracing_methods(module, x, fusion_blocklist={"sin"}, expected_groups=3)

    def test_view_made_in_eager(self):
        module, x = ReadBeforeAndAfterModule(), torch.randn(4, 5)
        utils.compare_tracing_methods(module, x, fusible_ops=OPS, fusion_blocklist={"view"})
