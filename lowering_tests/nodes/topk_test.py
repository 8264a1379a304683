"""aten::topk: the k largest or smallest values, with NaN as the largest, and their indices."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::topk"}


class SimpleTopkModule(torch.nn.Module):
    def __init__(self, k, dim=-1, largest=True, in_order=True):
        super().__init__()
        self.k, self.dim, self.largest, self.in_order = k, dim, largest, in_order

    def forward(self, x):
        values, indices = torch.topk(x, self.k, self.dim, self.largest, self.in_order)
        return values, indices


class TestTopk(utils.LoweringTestCase):
    scan_dims = scan.Scan(
        SimpleTopkModule,
        OPS,
        **_spaces.selection(),
        k=lambda x, dim: [*range(1, x.shape[dim] + 1), 0],
        largest=[True, False],
        in_order=[True, False],
    )

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTopkModule(3), torch.randn(3, 9), OPS)

    @utils.each(inputs.without(_shape.ORDERED_ROWS, "zero_dim"))
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleTopkModule(3), x, fusible_ops=OPS)

    @utils.each(inputs.only(_shape.ORDERED_ROWS, "nan", "one_sign_per_row", "uint8_past_127", "integer_limits"))
    def test_smallest(self, x):
        utils.compare_tracing_methods(SimpleTopkModule(3, largest=False), x, fusible_ops=OPS)

    @utils.each(
        first_dim=(2, 0, True),
        negative_dim=(4, -2, True),
        one=(1, 2, True),
        every_element=(9, 1, True),
        none=(0, 1, True),
        in_any_order=(4, 1, False),
    )
    def test_arguments(self, k, dim, in_order):
        utils.compare_tracing_methods(
            SimpleTopkModule(k, dim, in_order=in_order), torch.randn(4, 9, 5), fusible_ops=OPS
        )

    def test_zero_dim(self):
        utils.compare_tracing_methods(SimpleTopkModule(1), torch.randn(()), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(SimpleTopkModule(2), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes)

    def test_rejects_k_past_the_length(self):
        utils.compare_tracing_methods_error(SimpleTopkModule(5), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        # The length is `k` here.
        utils.compare_tracing_methods(SimpleTopkModule(x.size(dim), dim), torch.cat([x, x * 1.5], dim), fusible_ops=OPS)

    def test_paired_smallest_unsorted_in_first_dim(self):
        utils.compare_tracing_methods(
            SimpleTopkModule(3, 0, largest=False, in_order=False), torch.randn(9, 4), fusible_ops=OPS
        )

    @utils.each(_sizes.along_a_dim())
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleTopkModule(3, dim), x, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.along_a_dim(), "rows_of_4099", "rows_of_70001", "whole_tiles"))
    def test_sizes_with_a_large_k(self, x, dim):
        utils.compare_traced(SimpleTopkModule(x.shape[dim] // 2 + 1, dim, largest=False), x, fusible_ops=OPS)
