"""aten::index_add: adds alpha times each slice of a source at its index."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::index_add"}


class SimpleIndexAddModule(torch.nn.Module):
    def __init__(self, dim, alpha=1):
        super().__init__()
        self.dim, self.alpha = dim, alpha

    def forward(self, x, index, source):
        return torch.index_add(x, self.dim, index, source, alpha=self.alpha)


class SimpleIndexAddInPlaceModule(torch.nn.Module):
    def forward(self, x, index, source):
        return x.index_add_(1, index, source, alpha=2)


class TestIndexAdd(utils.LoweringTestCase):
    scan_indices = scan.Scan(
        SimpleIndexAddModule,
        OPS,
        x=_spaces.any_tensor(_spaces.NUMBERS, size=_spaces.SIZE),
        dim=_spaces.dim,
        index=lambda x, dim: scan.tensor((_spaces.ANY_SIZE,), torch.int64, scan.integers(0, x.shape[dim])),
        source=lambda x, dim, index: scan.tensor(_spaces.resized(x.shape, dim, index.shape[0]), x.dtype),
        alpha=[1, 2, -1],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleIndexAddModule(0), (torch.randn(5, 19), torch.tensor([3, 0]), torch.randn(2, 19)), OPS
        )

    @utils.each(_shape.accumulated((2, 5), (2, 3)))
    def test_input(self, x, source):
        utils.compare_tracing_methods(SimpleIndexAddModule(1), x, torch.tensor([3, 0, 3]), source, fusible_ops=OPS)

    def test_repeated_indices_add_up(self):
        utils.compare_tracing_methods(
            SimpleIndexAddModule(0),
            torch.zeros(3),
            torch.tensor([1, 1, 2]),
            torch.tensor([1.0, 2.0, 4.0]),
            fusible_ops=OPS,
        )

    @utils.each(negative_dim=(-2, 1), fractional_alpha=(1, -0.3), zero_alpha=(0, 0))
    def test_arguments(self, dim, alpha):
        utils.compare_tracing_methods(
            SimpleIndexAddModule(dim, alpha),
            torch.randn(3, 3, 3),
            torch.tensor([2, 0, 1]),
            torch.randn(3, 3, 3),
            fusible_ops=OPS,
        )

    def test_integer_alpha(self):
        utils.compare_tracing_methods(
            SimpleIndexAddModule(0, -3),
            inputs.past(53, 4),
            torch.tensor([2, 0], dtype=torch.int32),
            inputs.past(53, 2),
            fusible_ops=OPS,
        )

    @utils.each(
        no_indices=lambda: (torch.randn(3, 2), torch.zeros(0, dtype=torch.int64), torch.randn(0, 2)),
        zero_dim=lambda: (torch.randn(()), torch.tensor([0]), torch.randn(())),
    )
    def test_degenerate(self, x, index, source):
        utils.compare_tracing_methods(SimpleIndexAddModule(0), x, index, source, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(
            SimpleIndexAddInPlaceModule(), torch.randn(3, 4), torch.tensor([3, 1]), torch.randn(3, 2), fusible_ops=OPS
        )

    def test_rejects_an_index_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleIndexAddModule(0), torch.randn(3), torch.tensor([0, 3]), torch.randn(2), fusible_ops=OPS
        )

    def test_paired_alpha_with_repeats_and_negative_dim(self):
        utils.compare_tracing_methods(
            SimpleIndexAddModule(-2, -0.3),
            torch.randn(2, 5, 3),
            torch.randint(4, (17,)),
            torch.randn(2, 17, 3),
            fusible_ops=OPS,
        )

    @utils.each(_sizes.indexed(has_source=True), colliding=lambda: _sizes.colliding(16_384, 2))
    def test_sizes(self, x, index, source):
        utils.compare_traced(SimpleIndexAddModule(0), x, index, source, fusible_ops=OPS)
