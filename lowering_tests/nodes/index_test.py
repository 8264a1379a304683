"""aten::index: x[...] with tensors of indices or masks."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::index"}


class SimpleIndexModule(torch.nn.Module):
    def forward(self, x, index):
        return x[index]


class SimpleIndexColumnsModule(torch.nn.Module):
    def forward(self, x, index):
        return x[:, index]


class SimpleIndexConstantModule(torch.nn.Module):
    def forward(self, x):
        return x[:, [2, -1, 0, 2]]


class SimpleIndexPairModule(torch.nn.Module):
    def forward(self, x, first, second):
        return x[:, first, second]


class SimpleIndexApartModule(torch.nn.Module):
    def forward(self, x, first, second):
        # The indexed dimensions are not adjacent, so the result's come first.
        return x[:, first, :, second]


class TestIndex(utils.LoweringTestCase):
    scan_adjacent = scan.Scan(
        SimpleIndexPairModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, size=_spaces.SIZE, ranks=(3, 4)),
        first=lambda x: _spaces.indices(x.shape[1], (_spaces.SIZE,), (_spaces.SIZE,) * 2),
        second=lambda x, first: _spaces.indices(x.shape[2], _spaces.broadcast_to(2, *first.shape)[1:]),
        dynamic=_spaces.sometimes({"x": (0,)}),
    )
    scan_apart = scan.Scan(
        SimpleIndexApartModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, size=_spaces.SIZE, ranks=(4, 5)),
        first=lambda x: _spaces.indices(x.shape[1], (_spaces.SIZE,), (_spaces.SIZE,) * 2),
        second=lambda x, first: _spaces.indices(x.shape[3], _spaces.broadcast_to(2, *first.shape)[1:]),
        dynamic=_spaces.sometimes({"x": (0,)}),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleIndexModule(), (torch.randn(5, 19), torch.tensor([3, 0, 4])), OPS)

    @utils.each(_shape.moved(3, 4, 5), empty=lambda: torch.randn(0, 4))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleIndexColumnsModule(), x, torch.tensor([3, 0, 0, 2]), fusible_ops=OPS)

    @utils.each(
        negative=lambda: torch.tensor([-1, 2, -4]),
        matrix=lambda: torch.tensor([[0, 3, 3], [2, 1, 0]]),
        int32=lambda: torch.tensor([2, 1], dtype=torch.int32),
        empty=lambda: torch.zeros(0, dtype=torch.int64),
        mask=lambda: torch.tensor([True, False, True, True]),
        mask_of_two_dims=lambda: torch.arange(12).view(4, 3) % 5 < 2,
        mask_of_nothing=lambda: torch.zeros(4, dtype=torch.bool),
    )
    def test_indices(self, index):
        utils.compare_tracing_methods(SimpleIndexModule(), torch.randn(4, 3, 2), index, fusible_ops=OPS)

    def test_indices_past_16_bits(self):
        utils.compare_tracing_methods(
            SimpleIndexModule(), torch.arange(70_000), torch.tensor([69_999, 32_769, 257, -65_537]), fusible_ops=OPS
        )

    def test_constant_indices(self):
        utils.compare_tracing_methods(SimpleIndexConstantModule(), torch.randn(3, 5), fusible_ops=OPS)

    @utils.each(
        goes_together=([2, 0, 2], [1, 3, -1]),
        broadcasts=([[2], [0]], [1, 3, 0]),
        mask_with_indices=([True, False, True], [3, 1]),
    )
    def test_pair(self, first, second):
        utils.compare_tracing_methods(
            SimpleIndexPairModule(), torch.randn(2, 3, 4), torch.tensor(first), torch.tensor(second), fusible_ops=OPS
        )

    def test_pair_apart(self):
        utils.compare_tracing_methods(
            SimpleIndexApartModule(),
            torch.randn(2, 3, 4, 5),
            torch.tensor([2, 0, 1]),
            torch.tensor([4, 4, 1]),
            fusible_ops=OPS,
        )

    @utils.each(an_index_past_the_end=[0, 4], an_index_before_the_start=[-5], a_mask_of_another_length=[True, False])
    def test_rejects(self, index):
        utils.compare_tracing_methods_error(
            SimpleIndexModule(), torch.randn(4, 3), torch.tensor(index), fusible_ops=OPS
        )

    @utils.each(_sizes.indexed(millions=True))
    def test_sizes(self, x, index):
        utils.compare_traced(SimpleIndexModule(), x, index, fusible_ops=OPS)
