"""torchao::dequantize_affine: integers less a zero point, times a scale, with one of each for every block."""

import pytest
import torch

from lowering_tests import utils

OPS = {"torchao::dequantize_affine"}


class SimpleDequantizeAffineModule(torch.nn.Module):
    def __init__(self, block, bits=8, dtype=torch.float32):
        super().__init__()
        self.block, self.dtype = list(block), dtype
        self.low, self.high = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1

    def forward(self, integers, scales, zero_points: torch.Tensor | None = None):
        return torch.ops.torchao.dequantize_affine(
            integers, self.block, scales, zero_points, torch.int8, self.low, self.high, self.dtype
        )


class WeightOnlyLinearModule(torch.nn.Module):
    """What torchao exports for `IntxWeightOnlyConfig`, and for `Int8WeightOnlyConfig` with groups."""

    def __init__(self, inner, columns, group, bits, dtype=torch.float32):
        super().__init__()
        self.dequantize = SimpleDequantizeAffineModule((1, group), bits, dtype)
        integers, scales, zero_points = blocks((columns, inner), (1, group), bits)
        self.register_buffer("integers", integers)
        self.register_buffer("scales", scales.to(dtype))
        self.register_buffer("zero_points", zero_points)

    def forward(self, x):
        return torch.nn.functional.linear(x, self.dequantize(self.integers, self.scales, self.zero_points))


def blocks(shape, block, bits=8):
    """The integers, the scales and the zero points. Four bits are held in an int8 too."""
    counts, limit = [size // length for size, length in zip(shape, block, strict=True)], 2 ** (bits - 1)
    integers = torch.randint(-limit, limit, shape, dtype=torch.int8)
    return integers, (0.1 + torch.rand(counts)) / limit, torch.randint(-3, 4, counts, dtype=torch.int8)


class TestDequantizeAffine(utils.LoweringTestCase):
    def setUp(self):
        pytest.importorskip("torchao.quantization")

    @utils.each(ordinary=((1, 32), 4), int8_groups=((1, 16), 8), whole_rows=((1, 64), 8), squares=((2, 2), 8))
    def test_blocks(self, block, bits):
        utils.compare_tracing_methods(
            SimpleDequantizeAffineModule(block, bits), *blocks((6, 64), block, bits), fusible_ops=OPS
        )

    def test_no_zero_points(self):
        utils.compare_tracing_methods(
            SimpleDequantizeAffineModule((1, 32)), *blocks((6, 64), (1, 32))[:2], fusible_ops=OPS
        )

    @utils.each(
        int4=(3, 128, 24, 32, 4, torch.float32),
        int8=(3, 128, 24, 64, 8, torch.float32),
        int4_in_bfloat16=(3, 128, 24, 32, 4, torch.bfloat16),
        int4_in_float16=(3, 128, 24, 32, 4, torch.float16),
        int4_one_row_of_4096=(1, 4096, 64, 128, 4, torch.float32),
        int4_tiles_and_one=(65, 544, 129, 32, 4, torch.float32),
    )
    def test_weight_of_a_linear(self, rows, inner, columns, group, bits, dtype):
        # A backend may well dequantize a constant weight while it compiles.
        utils.compare_traced(
            WeightOnlyLinearModule(inner, columns, group, bits, dtype),
            torch.randn(rows, inner, dtype=dtype),
            fusible_ops={"aten::linear"},
        )
