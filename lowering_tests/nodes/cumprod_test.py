"""aten::cumprod: running products along a dimension. Integers and bools multiply in int64."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::cumprod"}


class SimpleCumprodModule(torch.nn.Module):
    def __init__(self, dim, dtype=None):
        super().__init__()
        self.dim, self.dtype = dim, dtype

    def forward(self, x):
        return torch.cumprod(x, self.dim, dtype=self.dtype)


class SimpleCumprodInPlaceModule(torch.nn.Module):
    def forward(self, x):
        return x.cumprod_(1)


class TestCumprod(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleCumprodModule(1), _shape.factors(3, 9), OPS)

    @utils.each(_shape.MULTIPLIED_ROWS)
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleCumprodModule(-1), x, fusible_ops=OPS)

    @utils.each(first=0, negative=-2)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleCumprodModule(dim), _shape.factors(3, 4, 5), fusible_ops=OPS)

    @utils.each(_shape.ACCUMULATOR_TYPES)
    def test_dtype(self, x, dtype):
        utils.compare_tracing_methods(SimpleCumprodModule(1, dtype), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleCumprodInPlaceModule(), _shape.factors(4, 3), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleCumprodModule(-3), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.MULTIPLIED_LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleCumprodModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(_sizes.near_one))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleCumprodModule(dim), x, fusible_ops=OPS)
