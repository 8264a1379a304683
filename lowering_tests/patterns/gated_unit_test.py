"""chunk, sigmoid, mul: SiLU if a tensor gates itself, GLU if its other half does."""

import torch

from lowering_tests import utils

OPS = {"aten::chunk", "aten::sigmoid", "aten::mul"}


class GatedUnitModule(torch.nn.Module):
    def __init__(self, value=0, gate=1, beta=1.0):
        super().__init__()
        self.value, self.gate, self.beta = value, gate, beta

    def forward(self, x):
        halves = x.chunk(2, -1)
        return halves[self.value] * torch.sigmoid(halves[self.gate] * self.beta)


class TestGatedUnit(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        first_half_gates={"value": 1, "gate": 0},
        silu={"gate": 0},
        silu_with_beta={"gate": 0, "beta": -1.702},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(GatedUnitModule(**settings), torch.randn(3, 38) * 3, fusible_ops=OPS)
