"""clamp, clamp: one clamp, whose bounds are not simply the tighter of each pair."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::clamp"}


class ClampChainModule(torch.nn.Module):
    def __init__(self, low, high):
        super().__init__()
        self.low, self.high = low, high

    def forward(self, x):
        return x.clamp(-1.0, 0.5).clamp(self.low, self.high)


class TestClampChain(utils.LoweringTestCase):
    @utils.each(ordinary=(-0.5, 2.0), disjoint_above=(1.0, 2.0), disjoint_below=(-3.0, -2.0))
    def test_bounds(self, low, high):
        utils.compare_tracing_methods(ClampChainModule(low, high), torch.randn(3, 19) * 2, fusible_ops=OPS)

    def test_nan(self):
        utils.compare_tracing_methods(ClampChainModule(0.0, None), inputs.planted(inputs.NAN, 19), fusible_ops=OPS)
