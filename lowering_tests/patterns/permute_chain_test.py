"""permute, relu, permute: layout passes move the permutes together, and cancel those that are inverses."""

import torch

from lowering_tests import utils

OPS = {"aten::permute", "aten::relu"}


class PermuteChainModule(torch.nn.Module):
    def __init__(self, second, returns_middle=False):
        super().__init__()
        self.second, self.returns_middle = second, returns_middle

    def forward(self, x):
        middle = x.permute(0, 2, 3, 1).relu()
        return [middle.permute(self.second), middle] if self.returns_middle else [middle.permute(self.second)]


class TestPermuteChain(utils.LoweringTestCase):
    @utils.each(
        ordinary=[0, 3, 1, 2],
        same_twice=[0, 2, 3, 1],
        order_matters=[1, 0, -1, -2],
        intermediate_is_an_output=([0, 3, 1, 2], True),
    )
    def test_second(self, *settings):
        utils.compare_tracing_methods(PermuteChainModule(*settings), torch.randn(3, 3, 3, 3), fusible_ops=OPS)
