"""aten::index_put: writes or adds values at tensors of indices or masks."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::index_put"}


class SimpleIndexPutModule(torch.nn.Module):
    def __init__(self, accumulate=False):
        super().__init__()
        self.accumulate = accumulate

    def forward(self, x, index, values):
        return torch.index_put(x, [index], values, self.accumulate)


class SimpleIndexPutPairModule(torch.nn.Module):
    def __init__(self, accumulate):
        super().__init__()
        self.accumulate = accumulate

    def forward(self, x, rows, columns, values):
        return x.index_put_([rows, columns], values, self.accumulate)


class SimpleIndexPutColumnsModule(torch.nn.Module):
    def forward(self, x, index, values):
        x[:, index] = values
        return x


class TestIndexPut(utils.LoweringTestCase):
    scan_indices = scan.Scan(
        SimpleIndexPutModule,
        OPS,
        x=_spaces.any_tensor(_spaces.NUMBERS, size=_spaces.SIZE),
        accumulate=[False, True],
        index=lambda x, accumulate: (
            _spaces.indices(x.shape[0], (_spaces.SIZE,), (_spaces.SIZE,) * 2)
            if accumulate
            else scan.tensor((range(1, x.shape[0] + 1),), torch.int64, scan.distinct(x.shape[0]))
        ),
        values=lambda x, index: scan.tensor(_spaces.broadcast_to(*index.shape, *x.shape[1:]), x.dtype),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleIndexPutModule(), (torch.randn(5, 19), torch.tensor([3, 0]), torch.randn(2, 19)), OPS
        )

    @utils.each(_shape.with_source((5, 4), (2, 4)))
    def test_input(self, x, values):
        utils.compare_tracing_methods(SimpleIndexPutModule(), x, torch.tensor([3, 0]), values, fusible_ops=OPS)

    @utils.each(_shape.accumulated((5, 4), (4, 4)), broadcast=lambda: (torch.randn(5, 4), torch.randn(4)))
    def test_accumulate(self, x, values):
        utils.compare_tracing_methods(
            SimpleIndexPutModule(accumulate=True), x, torch.tensor([3, 0, 3, -2]), values, fusible_ops=OPS
        )

    @utils.each(
        negative=lambda: (torch.tensor([-1, -4]), (2, 3)),
        matrix=lambda: (torch.tensor([[2], [0]]), (2, 1, 3)),
        empty=lambda: (torch.zeros(0, dtype=torch.int64), (0, 3)),
        with_a_broadcast_column=lambda: (torch.tensor([2, 1]), (2, 1)),
        mask=lambda: (torch.tensor([True, False, True, True]), (3, 3)),
        mask_with_one_value=lambda: (torch.arange(12).view(4, 3) % 5 < 2, ()),
    )
    def test_indices(self, index, shape):
        utils.compare_tracing_methods(
            SimpleIndexPutModule(), torch.randn(4, 3), index, torch.randn(shape), fusible_ops=OPS
        )

    def test_mask_accumulates(self):
        utils.compare_tracing_methods(
            SimpleIndexPutModule(accumulate=True),
            torch.randn(4),
            torch.tensor([True, False, True, True]),
            torch.randn(3),
            fusible_ops=OPS,
        )

    @utils.each(
        pairs=([2, 0, 2], [1, 3, 0], False),
        broadcast_pairs=([[2], [0]], [1, 3, 0], False),
        repeated_pairs_accumulate=([2, 0, 2], [1, 3, 1], True),
    )
    def test_in_place(self, rows, columns, accumulate):
        utils.compare_tracing_methods(
            SimpleIndexPutPairModule(accumulate),
            torch.randn(3, 4),
            torch.tensor(rows),
            torch.tensor(columns),
            torch.randn(3),
            fusible_ops=OPS,
        )

    def test_assignment_to_columns(self):
        utils.compare_tracing_methods(
            SimpleIndexPutColumnsModule(),
            torch.randn(3, 4, 2),
            torch.tensor([3, 1]),
            torch.randn(3, 2, 2),
            fusible_ops=OPS,
        )

    @utils.each(an_index_out_of_range=([0, 4], (2, 3)), values_of_another_shape=([0, 1], (3, 3)))
    def test_rejects(self, index, shape):
        utils.compare_tracing_methods_error(
            SimpleIndexPutModule(), torch.randn(4, 3), torch.tensor(index), torch.randn(shape), fusible_ops=OPS
        )

    def test_paired_accumulate_with_matrix_index_and_broadcast(self):
        utils.compare_tracing_methods(
            SimpleIndexPutModule(accumulate=True),
            torch.randn(4, 3),
            torch.tensor([[2, -1], [3, 2]]),
            torch.randn(2, 1),
            fusible_ops=OPS,
        )

    @utils.each(_sizes.indexed(has_source=True))
    def test_sizes(self, x, index, values):
        utils.compare_traced(SimpleIndexPutModule(), x, index, values, fusible_ops=OPS)

    @utils.each(_sizes.indexed(has_source=True), colliding=lambda: _sizes.colliding(16_384, 2))
    def test_accumulated_sizes(self, x, index, values):
        utils.compare_traced(SimpleIndexPutModule(accumulate=True), x, index, values, fusible_ops=OPS)
