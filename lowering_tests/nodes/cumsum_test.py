"""aten::cumsum: running sums along a dimension. Integers and bools add up in int64."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::cumsum"}


class SimpleCumsumModule(torch.nn.Module):
    def __init__(self, dim, dtype=None):
        super().__init__()
        self.dim, self.dtype = dim, dtype

    def forward(self, x):
        return torch.cumsum(x, self.dim, dtype=self.dtype)


class SimpleCumsumInPlaceModule(torch.nn.Module):
    def forward(self, x):
        return x.cumsum_(1)


class TestCumsum(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleCumsumModule, OPS, **_spaces.reduction(_spaces.dim, _spaces.ANY_TYPE))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleCumsumModule(1), torch.randn(3, 9), OPS)

    @utils.each(
        inputs.without(_shape.SUMMED_ROWS, "one_sign_per_row", "long_row"),
        _shape.INTEGER_ROWS,
        long_row=lambda: torch.randn(2, 1031),
        large_last=lambda: torch.tensor([1e-3, 2e-3, 3e-3, 1e4]),
        uint8_widens=lambda: torch.tensor([200, 100, 50], dtype=torch.uint8),
        bool=lambda: inputs.booleans(3, inputs.TAIL),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleCumsumModule(-1), x, fusible_ops=OPS)

    @utils.each(first=0, negative=-2)
    def test_dim(self, dim):
        utils.compare_tracing_methods(SimpleCumsumModule(dim), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(_shape.ACCUMULATOR_TYPES)
    def test_dtype(self, x, dtype):
        utils.compare_tracing_methods(SimpleCumsumModule(1, dtype), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(SimpleCumsumInPlaceModule(), torch.randn(3, 5), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleCumsumModule(1), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleCumsumModule(2), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleCumsumModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleCumsumModule(dim), x, fusible_ops=OPS)
