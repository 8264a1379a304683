"""aten::gather: one element for each index, along a dimension."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::gather"}


class SimpleGatherModule(torch.nn.Module):
    def __init__(self, dim, sparse_grad=False):
        super().__init__()
        self.dim, self.sparse_grad = dim, sparse_grad

    def forward(self, x, index):
        return torch.gather(x, self.dim, index, sparse_grad=self.sparse_grad)


class TestGather(utils.LoweringTestCase):
    scan_indices = scan.Scan(
        SimpleGatherModule,
        OPS,
        x=_spaces.any_tensor(_spaces.ANY_TYPE, size=_spaces.SIZE),
        dim=_spaces.dim,
        index=lambda x, dim: scan.tensor(
            _spaces.resized(tuple(range(size, 0, -1) for size in x.shape), dim, _spaces.ANY_SIZE),
            torch.int64,
            scan.integers(0, x.shape[dim]),
        ),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleGatherModule(1), (torch.randn(3, 5), torch.randint(5, (3, 19))), OPS)

    @utils.each(_shape.moved(3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleGatherModule(1), x, _shape.distinct(4, 1, 3, 4, 5), fusible_ops=OPS)

    @utils.each(
        first_dim=(0, (2, 4, 5)),
        negative_dim=(-2, (3, 2, 5)),
        longer_than_the_input=(1, (3, 9, 5)),
        smaller_in_other_dims=(1, (2, 4, 3)),
        does_not_broadcast=(2, (1, 1, 4)),
        empty=(1, (3, 0, 5)),
    )
    def test_index(self, dim, shape):
        utils.compare_tracing_methods(
            SimpleGatherModule(dim), torch.randn(3, 4, 5), torch.randint(3, shape), fusible_ops=OPS
        )

    def test_transposed_index(self):
        utils.compare_tracing_methods(
            SimpleGatherModule(0), torch.randn(4, 5), torch.randint(4, (5, 3)).t(), fusible_ops=OPS
        )

    def test_indices_past_16_bits(self):
        utils.compare_tracing_methods(
            SimpleGatherModule(0), torch.arange(70_000), torch.tensor([69_999, 32_769, 257]), fusible_ops=OPS
        )

    def test_zero_dim(self):
        utils.compare_tracing_methods(SimpleGatherModule(0), torch.randn(()), torch.tensor(0), fusible_ops=OPS)

    def test_sparse_grad(self):
        utils.compare_tracing_methods(
            SimpleGatherModule(0, sparse_grad=True), torch.randn(4), torch.tensor([3, 1]), fusible_ops=OPS
        )

    def test_empty_input(self):
        utils.compare_tracing_methods(
            SimpleGatherModule(1), torch.randn(0, 3), torch.zeros(0, 2, dtype=torch.int64), fusible_ops=OPS
        )

    def test_rejects_an_index_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleGatherModule(1), torch.randn(2, 3), torch.tensor([[0], [3]]), fusible_ops=OPS
        )

    @utils.each(_shape.scatters(repeats=True))
    def test_paired(self, dim, x, index, _source):
        utils.compare_tracing_methods(SimpleGatherModule(dim), x, index, fusible_ops=OPS)

    @utils.each(_sizes.gathered())
    def test_sizes(self, x, index):
        utils.compare_traced(SimpleGatherModule(1), x, index, fusible_ops=OPS)
