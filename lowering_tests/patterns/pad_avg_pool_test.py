"""pad, avg_pool2d: explicit padding always counts in the divisor, and the pool's own may not."""

import torch

from lowering_tests import utils

OPS = {"aten::pad", "aten::avg_pool2d"}


class TestPadAvgPool(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        count_include_pad_off={"count_include_pad": False},
        two_kinds_of_padding={"count_include_pad": False, "padding": (1, 0)},
        ceil_mode={"ceil_mode": True},
    )
    def test_settings(self, **settings):
        module = torch.nn.Sequential(torch.nn.ZeroPad2d((1, 1, 2, 2)), torch.nn.AvgPool2d(3, 2, **settings))
        utils.compare_tracing_methods(module, torch.randn(2, 3, 6, 8) + 2, fusible_ops=OPS)
