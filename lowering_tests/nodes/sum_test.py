"""aten::sum: adds up along dimensions. Integers and bools add up in int64."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::sum"}


class SimpleSumModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False, dtype=None):
        super().__init__()
        self.dim, self.keepdim, self.dtype = dim, keepdim, dtype

    def forward(self, x):
        return torch.sum(x, self.dim, self.keepdim, dtype=self.dtype)


class SimpleSumAllModule(torch.nn.Module):
    def __init__(self, dtype=None):
        super().__init__()
        self.dtype = dtype

    def forward(self, x):
        return torch.sum(x, dtype=self.dtype)


class TestSum(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleSumModule, OPS, **_spaces.reduction(dtype=_spaces.ANY_TYPE), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSumModule([1]), torch.randn(3, 4, 5), OPS)

    @utils.each(
        _shape.SUMMED_ROWS, _shape.MAGNITUDES, _shape.INTEGER_ROWS, bool=lambda: inputs.booleans(3, inputs.TAIL)
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleSumModule([-1]), x, fusible_ops=OPS)

    @utils.each(_shape.SEVERAL_DIMS, none_means_all=(None, True), empty_list_means_all=((), False))
    def test_dims(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleSumModule(dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(_shape.ACCUMULATOR_TYPES)
    def test_dtype(self, x, dtype):
        utils.compare_tracing_methods(SimpleSumModule([1], dtype=dtype), x, fusible_ops=OPS)

    @utils.each(
        floats=lambda: (inputs.channels_last(2, 3, 4, 5), None),
        nan=lambda: (inputs.planted(inputs.NAN, inputs.TAIL), None),
        uint8=lambda: (inputs.integers(torch.uint8, 3, inputs.TAIL), None),
        as_double=lambda: (torch.randn(3, 4), torch.float64),
        empty=lambda: (torch.randn(2, 0), None),
    )
    def test_all(self, x, dtype):
        utils.compare_tracing_methods(SimpleSumAllModule(dtype), x, fusible_ops=OPS)

    def test_float16_has_a_wider_accumulator(self):
        utils.compare_tracing_methods(
            SimpleSumModule([0]), torch.ones(_shape.LONG - 3, 2, dtype=torch.float16), fusible_ops=OPS
        )

    def test_rejects_a_repeated_dim(self):
        utils.compare_tracing_methods_error(SimpleSumModule([1, -1]), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleSumModule([dim]), x, fusible_ops=OPS)

    @utils.each(_shape.PAIRED_TYPES)
    def test_paired(self, x, dim, keepdim, dtype):
        utils.compare_tracing_methods(SimpleSumModule([dim, 2], keepdim, dtype), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True, millions=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleSumModule([dim]), x, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides, sums=True, millions=True))
    def test_sizes_over_all_dims(self, x):
        utils.compare_traced(torch.sum, x, fusible_ops=OPS)
