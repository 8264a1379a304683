"""aten::scatter: writes a source's elements, or one value, at indices along a dimension."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::scatter"}


class SimpleScatterModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x, index, source):
        return torch.scatter(x, self.dim, index, source)


class SimpleScatterValueModule(torch.nn.Module):
    def __init__(self, dim, value):
        super().__init__()
        self.dim, self.value = dim, value

    def forward(self, x, index):
        return torch.scatter(x, self.dim, index, self.value)


class SimpleScatterReducingModule(torch.nn.Module):
    def __init__(self, reduce):
        super().__init__()
        self.reduce = reduce

    def forward(self, x, index, source):
        return torch.scatter(x, 1, index, source, reduce=self.reduce)


class SimpleScatterReducingValueModule(torch.nn.Module):
    def __init__(self, reduce):
        super().__init__()
        self.reduce = reduce

    def forward(self, x, index):
        return torch.scatter(x, 1, index, 1.5, reduce=self.reduce)


class SimpleScatterInPlaceModule(torch.nn.Module):
    def forward(self, x, index, source):
        return x.scatter_(1, index, source)


class TestScatter(utils.LoweringTestCase):
    scan_indices = scan.Scan(SimpleScatterModule, OPS, **_spaces.scatter(repeats=False))

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleScatterModule(1), (torch.randn(3, 19), _shape.distinct(19, 1, 3, 11), torch.randn(3, 11)), OPS
        )

    @utils.each(_shape.with_source((5, 4), (3, 4)))
    def test_input(self, x, source):
        utils.compare_tracing_methods(SimpleScatterModule(0), x, _shape.distinct(5, 0, 3, 4), source, fusible_ops=OPS)

    @utils.each(
        negative_dim=(-2, (4, 2, 4), (4, 2, 4)),
        smaller_than_the_input=(2, (2, 3, 2), (2, 3, 2)),
        smaller_than_the_source=(0, (2, 4, 3), (3, 5, 4)),
        empty=(1, (4, 0, 4), (4, 0, 4)),
    )
    def test_index(self, dim, shape, source_shape):
        utils.compare_tracing_methods(
            SimpleScatterModule(dim),
            torch.randn(4, 4, 4),
            _shape.distinct(4, dim, *shape),
            torch.randn(source_shape),
            fusible_ops=OPS,
        )

    @utils.each(
        fraction=lambda: (torch.randn(3, 5), 0.3),
        infinity=lambda: (torch.randn(3, 5), -inputs.INF),
        past_2_53=lambda: (inputs.past(53, 3, 5), 2**53 + 1),
        takes_the_inputs_type=lambda: (torch.randint(9, (3, 5)), -2.75),
    )
    def test_value(self, x, value):
        utils.compare_tracing_methods(
            SimpleScatterValueModule(-1, value), x, _shape.distinct(5, 1, 2, 2), fusible_ops=OPS
        )

    @utils.each(add="add", multiply="multiply")
    def test_reduce(self, reduce):
        utils.compare_tracing_methods(
            SimpleScatterReducingModule(reduce),
            torch.randn(3, 4),
            torch.randint(3, (3, 5)),
            torch.randn(3, 5),
            fusible_ops=OPS,
        )

    @utils.each(add="add", multiply="multiply")
    def test_reduce_value(self, reduce):
        utils.compare_tracing_methods(
            SimpleScatterReducingValueModule(reduce), torch.randn(3, 4), torch.randint(3, (3, 5)), fusible_ops=OPS
        )

    def test_zero_dim(self):
        utils.compare_tracing_methods(
            SimpleScatterModule(0), torch.randn(()), torch.tensor(0), torch.randn(()), fusible_ops=OPS
        )

    def test_in_place(self):
        utils.compare_tracing_methods(
            SimpleScatterInPlaceModule(),
            torch.randn(3, 5),
            _shape.distinct(5, 1, 3, 2),
            torch.randn(3, 2),
            fusible_ops=OPS,
        )

    def test_reduce_wraps(self):
        x, source = inputs.integers(torch.uint8, 3, 4), inputs.integers(torch.uint8, 3, 19)
        utils.compare_tracing_methods(
            SimpleScatterReducingModule("add"), x, torch.randint(3, (3, 19)), source, fusible_ops=OPS
        )

    def test_rejects_an_index_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleScatterModule(0), torch.randn(3), torch.tensor([0, 3]), torch.randn(2), fusible_ops=OPS
        )

    @utils.each(_shape.scatters(repeats=False))
    def test_paired(self, dim, x, index, source):
        utils.compare_tracing_methods(SimpleScatterModule(dim), x, index, source, fusible_ops=OPS)

    @utils.each(_sizes.gathered(has_source=True))
    def test_sizes(self, x, index, source):
        utils.compare_traced(SimpleScatterModule(1), x, index, source, fusible_ops=OPS)
