"""aten::mean: the average along dimensions, which is NaN for no elements."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::mean"}


class SimpleMeanModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False, dtype=None):
        super().__init__()
        self.dim, self.keepdim, self.dtype = dim, keepdim, dtype

    def forward(self, x):
        return torch.mean(x, self.dim, self.keepdim, dtype=self.dtype)


class SimpleMeanAllModule(torch.nn.Module):
    def __init__(self, dtype=None):
        super().__init__()
        self.dtype = dtype

    def forward(self, x):
        return torch.mean(x, dtype=self.dtype)


class TestMean(utils.LoweringTestCase):
    scan_dims = scan.Scan(SimpleMeanModule, OPS, **_spaces.reduction(), keepdim=[False, True])

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMeanModule([2, 3]), torch.randn(2, 3, 4, 5), OPS)

    @utils.each(
        _shape.SUMMED_ROWS,
        _shape.MAGNITUDES,
        float16_whose_sum_overflows=lambda: (torch.rand(2, inputs.TAIL) * 1000 + 2000).half(),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleMeanModule([-1]), x, fusible_ops=OPS)

    @utils.each(_shape.SEVERAL_DIMS, none_means_all=(None, True), empty_list_means_all=((), False))
    def test_dims(self, dim, keepdim):
        utils.compare_tracing_methods(SimpleMeanModule(dim, keepdim), torch.randn(3, 4, 5), fusible_ops=OPS)

    @utils.each(inputs.only(_shape.ACCUMULATOR_TYPES, "float_as_double", "integers_as_float"))
    def test_dtype(self, x, dtype):
        utils.compare_tracing_methods(SimpleMeanModule([1], dtype=dtype), x, fusible_ops=OPS)

    @utils.each(
        floats=lambda: (inputs.channels_last(2, 3, 4, 5), None),
        nan=lambda: (inputs.planted(inputs.NAN, inputs.TAIL), None),
        uint8_as_double=lambda: (inputs.integers(torch.uint8, inputs.TAIL), torch.float64),
        empty=lambda: (torch.randn(2, 0), None),
    )
    def test_all(self, x, dtype):
        utils.compare_tracing_methods(SimpleMeanAllModule(dtype), x, fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 2, 3), max=(6, 7, 19))
        utils.compare_tracing_methods(
            SimpleMeanModule([0, 2]), torch.randn(3, 4, 5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleMeanModule([2]), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(_shape.LENGTHS)
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleMeanModule([dim]), x, fusible_ops=OPS)

    @utils.each(_shape.PAIRED_TYPES)
    def test_paired(self, x, dim, keepdim, dtype):
        utils.compare_tracing_methods(SimpleMeanModule([dim, 2], keepdim, dtype), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(sums=True, millions=True))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleMeanModule([dim]), x, fusible_ops=OPS)

    @utils.each(_sizes.all_elements(_sizes.last_decides, sums=True))
    def test_sizes_over_all_dims(self, x):
        utils.compare_traced(torch.mean, x, fusible_ops=OPS)
