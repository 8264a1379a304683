"""aten::_weight_int8pack_mm: floats times a transposed int8 weight, with a scale for each of its rows."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::_weight_int8pack_mm"}


class SimpleWeightInt8packMmModule(torch.nn.Module):
    def __init__(self, inner=64, columns=24, dtype=torch.float32):
        super().__init__()
        self.register_buffer("weight", inputs.integers(torch.int8, columns, inner))
        self.register_buffer("scales", (0.001 + torch.rand(columns) / 100).to(dtype))

    def forward(self, x):
        return torch._weight_int8pack_mm(x, self.weight, self.scales)


class TestWeightInt8packMm(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleWeightInt8packMmModule(), torch.randn(5, 64), OPS)

    def test_bfloat16(self):
        utils.compare_tracing_methods(
            SimpleWeightInt8packMmModule(dtype=torch.bfloat16), torch.randn(5, 64).bfloat16(), fusible_ops=OPS
        )

    @utils.each(inner_16384=(3, 16_384, 8), one_row=(1, 512, 256), tiles_and_one=(65, 528, 129))
    def test_sizes(self, rows, inner, columns):
        utils.compare_traced(SimpleWeightInt8packMmModule(inner, columns), torch.randn(rows, inner), fusible_ops=OPS)
