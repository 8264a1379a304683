"""aten::argsort: the indices that sort the values, with NaN as the largest."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::argsort"}


class SimpleArgsortModule(torch.nn.Module):
    def __init__(self, dim=-1, descending=False):
        super().__init__()
        self.dim, self.descending = dim, descending

    def forward(self, x):
        return torch.argsort(x, self.dim, self.descending)


class SimpleArgsortStableModule(torch.nn.Module):
    def __init__(self, dim, descending):
        super().__init__()
        self.dim, self.descending = dim, descending

    def forward(self, x):
        return torch.argsort(x, stable=True, dim=self.dim, descending=self.descending)


class TestArgsort(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleArgsortModule(), torch.randperm(27).view(3, 9) / 4 - 3, OPS)

    @utils.each(
        inputs.without(_shape.ORDERED_ROWS, "one_sign_per_row", "only_infinities", "no_rows"),
        empty_rows=lambda: torch.randn(2, 0),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleArgsortModule(), x, fusible_ops=OPS)

    @utils.each(inputs.only(_shape.ORDERED_ROWS, "nan", "integer_limits"))
    def test_descending(self, x):
        utils.compare_tracing_methods(SimpleArgsortModule(descending=True), x, fusible_ops=OPS)

    @utils.each(first=(0, False), negative_descending=(-2, True))
    def test_dim(self, dim, descending):
        utils.compare_tracing_methods(SimpleArgsortModule(dim, descending), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(ascending=(1, False), descending_first_dim=(0, True))
    def test_stable(self, dim, descending):
        utils.compare_tracing_methods(SimpleArgsortStableModule(dim, descending), inputs.ties(21, 19), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleArgsortModule(-3), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleArgsortModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim())
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleArgsortModule(dim), x, fusible_ops=OPS)
