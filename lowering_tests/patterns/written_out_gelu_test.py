"""GELU written out with erf. With other constants it is another function."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::div", "aten::erf", "aten::add", "aten::mul"}


class WrittenOutGeluModule(torch.nn.Module):
    def __init__(self, divisor=2**0.5, half=0.5):
        super().__init__()
        self.divisor, self.half_factor = divisor, half

    def forward(self, x):
        return x * (torch.erf(x / self.divisor) + 1) * self.half_factor


class TestWrittenOutGelu(utils.LoweringTestCase):
    @utils.each(ordinary={}, nearly_root_two={"divisor": 1.41}, negative_factor={"half": -0.5})
    def test_constants(self, **constants):
        utils.compare_tracing_methods(
            WrittenOutGeluModule(**constants), torch.randn(3, inputs.TAIL) * 2, fusible_ops=OPS
        )
