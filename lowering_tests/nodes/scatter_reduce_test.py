"""aten::scatter_reduce: combines a source's elements at indices along a dimension."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::scatter_reduce"}

REDUCTIONS = {name: name for name in ("sum", "prod", "mean", "amax", "amin")}
# In each row some elements are reached several times, one once, and one never.
INDEX = [[0, 3, 0, 1, 0, 3], [2, 2, 1, 2, 0, 1]]


class SimpleScatterReduceModule(torch.nn.Module):
    def __init__(self, reduce, include_self=True, dim=1):
        super().__init__()
        self.reduce, self.include_self, self.dim = reduce, include_self, dim

    def forward(self, x, index, source):
        return torch.scatter_reduce(x, self.dim, index, source, self.reduce, include_self=self.include_self)


class SimpleScatterReduceInPlaceModule(torch.nn.Module):
    def forward(self, x, index, source):
        return x.scatter_reduce_(1, index, source, "prod", include_self=False)


class TestScatterReduce(utils.LoweringTestCase):
    scan_indices = scan.Scan(
        SimpleScatterReduceModule,
        OPS,
        **_spaces.scatter(repeats=True),
        reduce=list(REDUCTIONS),
        include_self=[True, False],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleScatterReduceModule("sum"), (torch.randn(2, 4), torch.tensor(INDEX), torch.randn(2, 6)), OPS
        )

    @utils.each(REDUCTIONS)
    def test_with_self(self, reduce):
        x = torch.tensor([[9.0], [-9.0]]) + torch.randn(2, 4)
        utils.compare_tracing_methods(
            SimpleScatterReduceModule(reduce), x, torch.tensor(INDEX), torch.randn(2, 6), fusible_ops=OPS
        )

    @utils.each(REDUCTIONS)
    def test_without_self(self, reduce):
        # Each row has one sign, so that neither zero nor the input can stand in for the first element.
        source = (torch.rand(2, 6) + 1) * torch.tensor([[-1.0], [1.0]])
        utils.compare_tracing_methods(
            SimpleScatterReduceModule(reduce, include_self=False),
            -9 * source[:, :4],
            torch.tensor(INDEX),
            source,
            fusible_ops=OPS,
        )

    @utils.each(inputs.only(REDUCTIONS, "sum", "amax", "amin"))
    def test_nan(self, reduce):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule(reduce),
            torch.randn(2, 4),
            torch.tensor(INDEX),
            inputs.planted(inputs.NAN, 2, 6),
            fusible_ops=OPS,
        )

    def test_excluded_nan_is_replaced(self):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("prod", include_self=False),
            torch.full((2, 4), inputs.NAN),
            torch.tensor(INDEX),
            torch.randn(2, 6),
            fusible_ops=OPS,
        )

    def test_only_infinities(self):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("amax", include_self=False),
            torch.randn(2, 4),
            torch.tensor(INDEX),
            torch.full((2, 6), -inputs.INF),
            fusible_ops=OPS,
        )

    @utils.each(inputs.only(REDUCTIONS, "sum", "amax", "amin"))
    def test_int64_past_2_53(self, reduce):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule(reduce),
            inputs.past(53, 2, 4),
            torch.tensor(INDEX),
            inputs.past(53, 2, 6),
            fusible_ops=OPS,
        )

    def test_integer_mean_rounds_down(self):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("mean", dim=0),
            torch.tensor([0, 0]),
            torch.tensor([0, 0, 1, 1]),
            torch.tensor([-3, -4, 3, 5]),
            fusible_ops=OPS,
        )

    def test_first_dim_from_the_end(self):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("mean", dim=-2),
            inputs.transposed(4, 3),
            torch.tensor(INDEX).t(),
            inputs.sliced(7, 3),
            fusible_ops=OPS,
        )

    def test_no_indices(self):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("mean", include_self=False),
            torch.randn(2, 4),
            torch.zeros(2, 0, dtype=torch.int64),
            torch.randn(2, 0),
            fusible_ops=OPS,
        )

    def test_zero_dim(self):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("prod", dim=0), torch.randn(()), torch.tensor(0), torch.randn(()), fusible_ops=OPS
        )

    def test_in_place(self):
        utils.compare_tracing_methods(
            SimpleScatterReduceInPlaceModule(),
            torch.randn(2, 4),
            torch.tensor(INDEX),
            torch.randn(2, 6),
            fusible_ops=OPS,
        )

    def test_sum_wraps(self):
        x, source = inputs.integers(torch.uint8, 3, 4), inputs.integers(torch.uint8, 3, 19)
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("sum"), x, torch.randint(3, (3, 19)), source, fusible_ops=OPS
        )

    def test_rejects_an_index_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleScatterReduceModule("sum"), torch.randn(2, 3), torch.tensor(INDEX), torch.randn(2, 6), fusible_ops=OPS
        )

    @utils.each(_shape.scatters(repeats=True))
    def test_paired(self, dim, x, index, source):
        utils.compare_tracing_methods(
            SimpleScatterReduceModule("mean", dim=dim, include_self=False), x, index, source, fusible_ops=OPS
        )

    @utils.each(
        _sizes.gathered(has_source=True), colliding=lambda: tuple(each[None] for each in _sizes.colliding(16_384))
    )
    def test_sizes(self, x, index, source):
        utils.compare_traced(SimpleScatterReduceModule("sum"), x, index, source, fusible_ops=OPS)
