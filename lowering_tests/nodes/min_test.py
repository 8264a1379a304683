"""aten::min: the smallest value overall, along a dimension with its first index, or of two tensors."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::min"}


class SimpleMinModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        values, indices = torch.min(x, self.dim, self.keepdim)
        return values, indices


class SimpleMinAllModule(torch.nn.Module):
    def forward(self, x):
        return torch.min(x)


class SimpleMinPairModule(torch.nn.Module):
    def forward(self, a, b):
        return torch.min(a, b)


class TestMin(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleMinModule, OPS, **_spaces.selection(), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMinModule(1), torch.randn(3, 4, 5), OPS)

    @utils.each(_shape.EXTREMUM_ROWS)
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleMinModule(-1), x, fusible_ops=OPS)

    @utils.each(_shape.ONE_DIM)
    def test_dim(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleMinModule(dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(
        inputs.only(_shape.ORDERED_ROWS, "nan", "sliced", "uint8_with_tail", "int64_past_2_53"),
        all_positive=lambda: 1 + torch.rand(3, inputs.TAIL),
    )
    def test_all(self, x):
        utils.compare_tracing_methods(SimpleMinAllModule(), x, fusible_ops=OPS)

    @utils.each(
        inputs.only(inputs.BINARY, "broadcast", "nan"),
        inputs.only(inputs.BINARY_INTEGERS, "int64_past_2_53"),
        inputs.only(inputs.PROMOTION, "int_with_float", "uint8_with_int8"),
    )
    def test_pair(self, a, b):
        utils.compare_tracing_methods(SimpleMinPairModule(), a, b, fusible_ops=OPS)

    def test_rejects_an_empty_dim(self):
        utils.compare_tracing_methods_error(SimpleMinModule(1), torch.randn(2, 0), fusible_ops=OPS)

    @utils.each(_shape.POSITIVE_LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleMinModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim())
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleMinModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(lambda length: -_sizes.last_decides(length)))
    def test_sizes_over_all_dims(self, x):
        utils.compare_traced(torch.min, x, fusible_ops=OPS)
