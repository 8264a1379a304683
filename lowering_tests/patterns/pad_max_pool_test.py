"""pad, max_pool2d: the pool's own padding is -infinity, so it cannot stand in for zeros."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::pad", "aten::max_pool2d"}


def pad_max_pool(amounts=1, value=0.0, **pool):
    return torch.nn.Sequential(torch.nn.ConstantPad2d(amounts, value), torch.nn.MaxPool2d(3, 2, **pool))


class TestPadMaxPool(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(pad_max_pool(), torch.rand(2, 3, 6, 7), fusible_ops=OPS)

    @utils.each(
        zeros_win={},
        window_of_padding_alone={"amounts": (3, 0, 0, 1), "value": -inputs.INF},
        ceil_mode={"amounts": (0, 1, 1, 2), "ceil_mode": True, "padding": 1},
    )
    def test_negative_input(self, **settings):
        utils.compare_tracing_methods(pad_max_pool(**settings), -1 - torch.rand(2, 3, 6, 7), fusible_ops=OPS)
