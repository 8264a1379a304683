"""aten::median: the middle value, the lower of two, or NaN if there is one."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::median"}


class SimpleMedianModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        values, indices = torch.median(x, self.dim, self.keepdim)
        return values, indices


class SimpleMedianAllModule(torch.nn.Module):
    def forward(self, x):
        return torch.median(x)


def last_is_the_median(rows, length):
    signs = (1 - torch.arange(length) % 2 * 2).index_fill(0, torch.tensor(length - 1), 0)
    return (0.5 + torch.rand(rows, length)) * signs


class TestMedian(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleMedianModule, OPS, **_spaces.selection(), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMedianModule(1), torch.randn(3, 7), OPS)

    @utils.each(
        inputs.without(_shape.ORDERED_ROWS, "one_sign_per_row", "integer_limits"),
        even_length=lambda: torch.randn(3, 6),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleMedianModule(-1), x, fusible_ops=OPS)

    @utils.each(_shape.ONE_DIM)
    def test_dim(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleMedianModule(dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(
        odd_count=lambda: torch.randn(3, 5),
        even_count=lambda: inputs.sliced(4, 5),
        nan=lambda: inputs.planted(inputs.NAN, 3, 5),
        int64_past_2_53=lambda: inputs.past(53, 3, 4),
        empty=lambda: torch.randn(2, 0),
    )
    def test_all(self, x):
        utils.compare_tracing_methods(SimpleMedianAllModule(), x, fusible_ops=OPS)

    def test_rejects_an_empty_dim(self):
        utils.compare_tracing_methods_error(SimpleMedianModule(1), torch.randn(2, 0), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleMedianModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(last_is_the_median))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleMedianModule(dim), x, fusible_ops=OPS)
