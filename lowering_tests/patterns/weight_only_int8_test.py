"""What torchao exports for int8 weights with a scale per row. Backends fuse it into one product."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::mm", "aten::mul"}


class WeightOnlyModule(torch.nn.Module):
    def __init__(self, inner, columns, dtype):
        super().__init__()
        self.register_buffer("weight", inputs.integers(torch.int8, columns, inner))
        self.register_buffer("scales", (0.001 + torch.rand(columns) / 100).to(dtype))
        self.register_buffer("bias", torch.randn(columns, dtype=dtype))

    def forward(self, x):
        return torch.mm(x, self.weight.t().to(x.dtype)) * self.scales + self.bias


class TestWeightOnlyInt8(utils.LoweringTestCase):
    @utils.each(
        ordinary=(3, 64, 24, torch.float32),
        bfloat16=(3, 64, 24, torch.bfloat16),
        one_row_of_4096=(1, 4096, 64, torch.float32),
        whole_tiles_in_float16=(64, 256, 128, torch.float16),
    )
    def test_sizes(self, rows, inner, columns, dtype):
        utils.compare_traced(
            WeightOnlyModule(inner, columns, dtype), torch.randn(rows, inner, dtype=dtype), fusible_ops=OPS
        )
