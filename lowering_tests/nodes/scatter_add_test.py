"""aten::scatter_add: adds a source's elements at indices along a dimension."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::scatter_add"}


class SimpleScatterAddModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, x, index, source):
        return torch.scatter_add(x, self.dim, index, source)


class SimpleScatterAddInPlaceModule(torch.nn.Module):
    def forward(self, x, index, source):
        return x.scatter_add_(1, index, source)


class TestScatterAdd(utils.LoweringTestCase):
    scan_indices = scan.Scan(SimpleScatterAddModule, OPS, **_spaces.scatter(repeats=True))

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleScatterAddModule(1), (torch.randn(3, 5), _shape.distinct(5, 1, 3, 2), torch.randn(3, 2)), OPS
        )

    @utils.each(_shape.accumulated((3, 5), (3, 6)))
    def test_input(self, x, source):
        # Six indices of four values: some must repeat.
        utils.compare_tracing_methods(SimpleScatterAddModule(1), x, torch.randint(4, (3, 6)), source, fusible_ops=OPS)

    @utils.each(
        negative_dim=(-2, (4, 4, 4), (4, 4, 4)),
        smaller_than_the_input=(2, (2, 3, 5), (2, 3, 5)),
        smaller_than_the_source=(0, (2, 4, 3), (3, 5, 4)),
        empty=(1, (4, 0, 4), (4, 0, 4)),
    )
    def test_index(self, dim, shape, source_shape):
        utils.compare_tracing_methods(
            SimpleScatterAddModule(dim),
            torch.randn(4, 4, 4),
            torch.randint(4, shape),
            torch.randn(source_shape),
            fusible_ops=OPS,
        )

    def test_all_into_one_element(self):
        utils.compare_tracing_methods(
            SimpleScatterAddModule(0),
            torch.randn(3),
            torch.ones(inputs.TAIL, dtype=torch.int64),
            torch.randn(inputs.TAIL),
            fusible_ops=OPS,
        )

    def test_zero_dim(self):
        utils.compare_tracing_methods(
            SimpleScatterAddModule(0), torch.randn(()), torch.tensor(0), torch.randn(()), fusible_ops=OPS
        )

    def test_in_place(self):
        utils.compare_tracing_methods(
            SimpleScatterAddInPlaceModule(),
            torch.randn(3, 4),
            torch.randint(4, (3, 5)),
            torch.randn(3, 5),
            fusible_ops=OPS,
        )

    def test_rejects_an_index_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleScatterAddModule(0), torch.randn(3), torch.tensor([0, 3]), torch.randn(2), fusible_ops=OPS
        )

    @utils.each(_shape.scatters(repeats=True))
    def test_paired(self, dim, x, index, source):
        utils.compare_tracing_methods(SimpleScatterAddModule(dim), x, index, source, fusible_ops=OPS)

    @utils.each(
        _sizes.gathered(has_source=True), colliding=lambda: tuple(each[None] for each in _sizes.colliding(16_384))
    )
    def test_sizes(self, x, index, source):
        utils.compare_traced(SimpleScatterAddModule(1), x, index, source, fusible_ops=OPS)
