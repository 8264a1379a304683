"""aten::sort: the values in order, NaN as the largest, and where they came from."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::sort"}


class SimpleSortModule(torch.nn.Module):
    def __init__(self, dim=-1, descending=False):
        super().__init__()
        self.dim, self.descending = dim, descending

    def forward(self, x):
        values, indices = torch.sort(x, self.dim, self.descending)
        return values, indices


class SimpleSortStableModule(torch.nn.Module):
    def __init__(self, dim, descending):
        super().__init__()
        self.dim, self.descending = dim, descending

    def forward(self, x):
        values, indices = torch.sort(x, stable=True, dim=self.dim, descending=self.descending)
        return values, indices


class TestSort(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleSortModule, OPS, **_spaces.selection(), descending=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSortModule(), torch.randn(3, 9), OPS)

    @utils.each(
        inputs.without(_shape.EXTREMUM_ROWS, "one_sign_per_row", "only_infinities"),
        empty_rows=lambda: torch.randn(2, 0),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleSortModule(), x, fusible_ops=OPS)

    @utils.each(inputs.only(_shape.ORDERED_ROWS, "nan", "uint8_past_127", "integer_limits"))
    def test_descending(self, x):
        utils.compare_tracing_methods(SimpleSortModule(descending=True), x, fusible_ops=OPS)

    @utils.each(first=0, negative=-2)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleSortModule(dim), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(ascending=(-1, False), descending=(-1, True), first_dim=(0, False))
    def test_stable(self, dim, descending):
        utils.compare_tracing_methods(SimpleSortStableModule(dim, descending), inputs.ties(19, 21), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleSortModule(2), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleSortModule(dim), x, fusible_ops=OPS)

    def test_paired_stable_descending_in_first_dim(self):
        utils.compare_tracing_methods(SimpleSortStableModule(0, True), inputs.ties(19, 5), fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim())
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleSortModule(dim), x, fusible_ops=OPS)
