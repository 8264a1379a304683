"""aten::_scaled_mm: the product of two float8 matrices, times a scale for each, summed in float32."""

import torch

from lowering_tests import utils
from lowering_tests.nodes._pointwise import E4M3, E5M2

OPS = {"aten::_scaled_mm"}


class SimpleScaledMmModule(torch.nn.Module):
    """It casts the factors itself, as a model does, so that a backend needs no float8 inputs."""

    def __init__(self, types=(E4M3, E4M3), dtype=torch.float32):
        super().__init__()
        self.first, self.second = types
        self.dtype = dtype

    def forward(self, x, weight, x_scale, weight_scale, bias: torch.Tensor | None = None):
        a, b = x.to(self.first), weight.to(self.second).t()
        return torch._scaled_mm(a, b, x_scale, weight_scale, bias, out_dtype=self.dtype)


class Float8InputsModule(torch.nn.Module):
    def forward(self, x, weight, x_scale, weight_scale):
        return torch._scaled_mm(x, weight.t(), x_scale, weight_scale, out_dtype=torch.float32)


def factors(rows=16, inner=32, columns=48):
    """GPUs take only multiples of 16."""
    return torch.randn(rows, inner) * 30, torch.randn(columns, inner) * 30


def scales():
    return torch.tensor(0.031), torch.tensor(0.0043)


class TestScaledMm(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(SimpleScaledMmModule(), *factors(), *scales(), fusible_ops=OPS)

    @utils.each(
        bfloat16_result={"dtype": torch.bfloat16},
        float16_result={"dtype": torch.float16},
        e5m2_by_e4m3fn={"types": (E5M2, E4M3)},
    )
    def test_types(self, **settings):
        utils.compare_tracing_methods(SimpleScaledMmModule(**settings), *factors(), *scales(), fusible_ops=OPS)

    def test_bias_is_not_scaled(self):
        utils.compare_tracing_methods(
            SimpleScaledMmModule(dtype=torch.bfloat16),
            *factors(),
            *scales(),
            torch.randn(48).bfloat16(),
            fusible_ops=OPS,
        )

    def test_a_scale_for_each_row_and_column(self):
        utils.compare_tracing_methods(
            SimpleScaledMmModule(), *factors(), torch.rand(16, 1) / 10, torch.rand(1, 48) / 10, fusible_ops=OPS
        )

    def test_nan(self):
        x, weight = factors()
        x[3, -1] = torch.nan
        utils.compare_tracing_methods(SimpleScaledMmModule(), x, weight, *scales(), fusible_ops=OPS)

    def test_float8_inputs(self):
        x, weight = (each.to(E4M3) for each in factors())
        utils.compare_tracing_methods(Float8InputsModule(), x, weight, *scales(), fusible_ops=OPS)

    @utils.each(inner_16384=(16, 16_384, 16), whole_tiles=(128, 512, 256), tiles_and_one=(129, 528, 272))
    def test_sizes(self, *sizes):
        utils.compare_traced(SimpleScaledMmModule(), *factors(*sizes), *scales(), fusible_ops=OPS)
