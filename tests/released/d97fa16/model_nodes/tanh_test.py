"""aten::tanh, with the shapes and arguments of a model. Written by `lowering-tests model`."""

from pathlib import Path

import torch

from lowering_tests import utils

OPS = {"aten::tanh"}


class Call1(torch.nn.Module):
    def forward(self, x0):
        tanh_default = torch.ops.aten.tanh.default(x0)
        return tanh_default


class TestTanh(utils.LoweringTestCase):
    def test_call_1_culprit(self):
        # mismatch in 1 of 1 call, first in 1. The data is random.
        data = torch.load(Path(__file__).with_name("tanh_call_1_culprit.pt"), weights_only=True)
        x0 = data["x0"]
        module = Call1()
        utils.compare_tracing_methods(module, x0, fusible_ops=OPS)
