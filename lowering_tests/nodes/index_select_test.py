"""aten::index_select: the slices at a vector of indices."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::index_select"}


class SimpleIndexSelectModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x, index):
        return torch.index_select(x, self.dim, index)


class TestIndexSelect(utils.LoweringTestCase):
    scan_indices = scan.Scan(
        SimpleIndexSelectModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, size=_spaces.SIZE),
        dim=_spaces.dim,
        index=lambda x, dim: scan.tensor(
            [(_spaces.ANY_SIZE,), ()], [torch.int64, torch.int32], scan.integers(0, x.shape[dim])
        ),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleIndexSelectModule(0), (torch.randn(5, 19), torch.tensor([3, 0, 4])), OPS)

    @utils.each(_shape.moved(3, 4, 5), empty=lambda: torch.randn(0, 4))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleIndexSelectModule(1), x, torch.tensor([3, 0, 0, 2, 3]), fusible_ops=OPS)

    @utils.each(
        negative_dim=lambda: (-2, torch.tensor([2, 1])),
        int32=lambda: (0, torch.tensor([2, 1], dtype=torch.int32)),
        zero_dim_keeps_the_dim=lambda: (1, torch.tensor(2)),
        empty=lambda: (1, torch.zeros(0, dtype=torch.int64)),
    )
    def test_indices(self, dim, index):
        utils.compare_tracing_methods(SimpleIndexSelectModule(dim), torch.randn(3, 4, 5), index, fusible_ops=OPS)

    def test_indices_past_16_bits(self):
        utils.compare_tracing_methods(
            SimpleIndexSelectModule(0), torch.arange(70_000), torch.tensor([69_999, 32_769, 257]), fusible_ops=OPS
        )

    def test_zero_dim_input(self):
        utils.compare_tracing_methods(SimpleIndexSelectModule(0), torch.randn(()), torch.tensor([0]), fusible_ops=OPS)

    def test_rejects_an_index_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleIndexSelectModule(0), torch.randn(3, 4), torch.tensor([0, 3]), fusible_ops=OPS
        )

    @utils.each(_sizes.indexed(millions=True))
    def test_sizes(self, x, index):
        utils.compare_traced(SimpleIndexSelectModule(0), x, index, fusible_ops=OPS)

    @utils.each(_sizes.indexed())
    def test_sizes_in_the_last_dim(self, x, index):
        utils.compare_traced(SimpleIndexSelectModule(1), x.t().contiguous(), index, fusible_ops=OPS)
