"""aten::linear, with the shapes and arguments of a model. Written by `lowering-tests model`."""

import torch

from lowering_tests import utils
from lowering_tests.model.stand_ins import floats

OPS = {"aten::linear"}


class Call1(torch.nn.Module):
    def __init__(self, weight0, weight1):
        super().__init__()
        self.register_buffer("weight0", weight0)
        self.register_buffer("weight1", weight1)

    def forward(self, x0):
        linear_default = torch.ops.aten.linear.default(x0, self.weight0, self.weight1)
        return linear_default


class TestLinear(utils.LoweringTestCase):
    def test_call_1(self):
        # 1 call, first in 0.
        x0 = floats([2, 3], mean=-0.26, std=0.84, low=-2.0, high=0.74)
        weight0 = floats([3, 3], mean=-0.1, std=0.3, low=-0.56, high=0.33)
        weight1 = floats([3], mean=-0.22, std=0.24, low=-0.55, high=-0.033)
        module = Call1(weight0, weight1)
        utils.compare_tracing_methods(module, x0, fusible_ops=OPS)
