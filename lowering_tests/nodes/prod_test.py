"""aten::prod: multiplies along a dimension. Integers and bools multiply in int64."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::prod"}


class SimpleProdModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False, dtype=None):
        super().__init__()
        self.dim, self.keepdim, self.dtype = dim, keepdim, dtype

    def forward(self, x):
        return torch.prod(x, self.dim, self.keepdim, dtype=self.dtype)


class SimpleProdAllModule(torch.nn.Module):
    def __init__(self, dtype=None):
        super().__init__()
        self.dtype = dtype

    def forward(self, x):
        return torch.prod(x, dtype=self.dtype)


class TestProd(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleProdModule, OPS, **_spaces.reduction(_spaces.dim), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleProdModule(1), _shape.factors(3, 5), OPS)

    @utils.each(_shape.MULTIPLIED_ROWS)
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleProdModule(-1), x, fusible_ops=OPS)

    @utils.each(_shape.ONE_DIM)
    def test_dim(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleProdModule(dim, keepdim), _shape.factors(3, 4, 5), fusible_ops=OPS)

    @utils.each(_shape.ACCUMULATOR_TYPES)
    def test_dtype(self, x, dtype):
        utils.compare_tracing_methods(SimpleProdModule(1, dtype=dtype), x, fusible_ops=OPS)

    @utils.each(
        floats=lambda: (_shape.factors(3, 7), None),
        nan=lambda: (inputs.planted(inputs.NAN, 9), None),
        int8=lambda: (torch.tensor([[100, -7], [3, 90]], dtype=torch.int8), None),
        as_double=lambda: (_shape.factors(3, 4), torch.float64),
        empty=lambda: (torch.randn(2, 0), None),
    )
    def test_all(self, x, dtype):
        utils.compare_tracing_methods(SimpleProdAllModule(dtype), x, fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleProdModule(2), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.MULTIPLIED_LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleProdModule(dim), x, fusible_ops=OPS)

    @utils.each(_shape.PAIRED_TYPES)
    def test_paired(self, x, dim, keepdim, dtype):
        utils.compare_tracing_methods(SimpleProdModule(dim, keepdim, dtype), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(_sizes.near_one))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleProdModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.near_one))
    def test_sizes_over_all_dims(self, x):
        utils.compare_traced(torch.prod, x, fusible_ops=OPS)
