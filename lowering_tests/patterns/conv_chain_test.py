"""conv2d, conv2d: the stride of a 1x1 convolution can move into the one before it, unless it also pads."""

import torch

from lowering_tests import utils

OPS = {"aten::conv2d"}


class TestConvChain(utils.LoweringTestCase):
    @utils.each(
        ordinary={"stride": 2},
        second_pads={"stride": 2, "padding": 1},
        second_pads_one_side={"stride": (1, 2), "padding": (0, 1)},
        second_is_wider={"stride": 2, "kernel_size": 2},
    )
    def test_stride(self, kernel_size=1, **settings):
        module = torch.nn.Sequential(torch.nn.Conv2d(4, 4, 1), torch.nn.Conv2d(4, 4, kernel_size, **settings))
        utils.compare_tracing_methods(module, torch.randn(1, 4, 8, 8), fusible_ops=OPS)
