"""aten::masked_scatter: fills the masked elements from a source, taken in row-major order."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::masked_scatter"}
MASK = [[True, False, True, True], [False, False, True, False], [True, True, False, True]]


class SimpleMaskedScatterModule(torch.nn.Module):
    def forward(self, x, mask, source):
        return torch.masked_scatter(x, mask, source)


class SimpleMaskedScatterInPlaceModule(torch.nn.Module):
    def forward(self, x, mask, source):
        return x.masked_scatter_(mask, source)


class TestMaskedScatter(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleMaskedScatterModule(), (torch.randn(3, 4), torch.tensor(MASK), torch.randn(7)), OPS
        )

    @utils.each(_shape.with_source((3, 4), (2, 5)), broadcasts_to_the_mask=lambda: (torch.randn(4), torch.randn(7)))
    def test_input(self, x, source):
        utils.compare_tracing_methods(SimpleMaskedScatterModule(), x, torch.tensor(MASK), source, fusible_ops=OPS)

    @utils.each(
        row=lambda: torch.tensor(MASK[0]),
        column=lambda: torch.tensor([[True], [False], [True]]),
        transposed=lambda: torch.tensor(MASK).t().contiguous().t(),
        everything=lambda: torch.ones(3, 4, dtype=torch.bool),
        nothing=lambda: torch.zeros(3, 4, dtype=torch.bool),
    )
    def test_mask(self, mask):
        utils.compare_tracing_methods(
            SimpleMaskedScatterModule(), torch.randn(3, 4), mask, torch.randn(12), fusible_ops=OPS
        )

    @utils.each(inputs.DEGENERATE)
    def test_degenerate(self, x):
        utils.compare_tracing_methods(
            SimpleMaskedScatterModule(), x, torch.ones_like(x, dtype=torch.bool), torch.randn(2), fusible_ops=OPS
        )

    def test_in_place(self):
        utils.compare_tracing_methods(
            SimpleMaskedScatterInPlaceModule(), torch.randn(3, 4), torch.tensor(MASK), torch.randn(9), fusible_ops=OPS
        )

    def test_rejects_too_short_a_source(self):
        utils.compare_tracing_methods_error(
            SimpleMaskedScatterModule(), torch.randn(3, 4), torch.tensor(MASK), torch.randn(6), fusible_ops=OPS
        )

    @utils.each(_sizes.alike(torch.randn, inputs.booleans, torch.randn))
    def test_sizes(self, x, y, z):
        utils.compare_traced(SimpleMaskedScatterModule(), x, y, z, fusible_ops=OPS)
