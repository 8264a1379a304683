"""aten::tanh, with the shapes and arguments of a model. Written by `lowering-tests model`."""

import torch

from lowering_tests import utils
from lowering_tests.model.stand_ins import saved


class Call1Culprit(torch.nn.Module):
    def forward(self, x0):
        tanh_default = torch.ops.aten.tanh.default(x0)
        return tanh_default


class TestTanh(utils.LoweringTestCase):
    def test_call_1_culprit(self):
        # mismatch in 1 of 1 call, first in 1. The data is random.
        module = Call1Culprit()
        x0 = saved(__file__, "tanh_call_1_culprit.pt")["x0"]
        utils.compare_tracing_methods(module, x0, fusible_ops={'aten::tanh'})
