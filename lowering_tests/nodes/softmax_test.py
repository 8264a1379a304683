"""aten::softmax: exponentials that add up to 1 along a dimension."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::softmax"}


class SimpleSoftmaxModule(torch.nn.Module):
    def __init__(self, dim, dtype=None):
        super().__init__()
        self.dim, self.dtype = dim, dtype

    def forward(self, x):
        return torch.softmax(x, self.dim, self.dtype)


class TestSoftmax(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleSoftmaxModule, OPS, **_spaces.reduction(_spaces.dim))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSoftmaxModule(1), torch.randn(3, 9), OPS)

    @utils.each(_shape.SOFTMAX_ROWS, empty_rows=lambda: torch.randn(2, 0))
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleSoftmaxModule(-1), x, fusible_ops=OPS)

    @utils.each(first=0, channels=1, negative=-2)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleSoftmaxModule(dim), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    @utils.each(
        inputs.only(_shape.ACCUMULATOR_TYPES, "float_as_double", "integers_as_float"),
        half_as_float=lambda: (torch.randn(3, 9).half(), torch.float32),
    )
    def test_dtype(self, x, dtype):
        utils.compare_tracing_methods(SimpleSoftmaxModule(1, dtype), x, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleSoftmaxModule(-1), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleSoftmaxModule(2), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleSoftmaxModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True, millions=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleSoftmaxModule(dim), x, fusible_ops=OPS)
