"""mul, max_pool2d: pooling first saves work, and is right only for a positive scale."""

import torch
import torch.nn.functional as F

from lowering_tests import utils

OPS = {"aten::mul", "aten::max_pool2d"}


class ScaleMaxPoolModule(torch.nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, x):
        return F.max_pool2d(x * self.scale, 2)


class TestScaleMaxPool(utils.LoweringTestCase):
    @utils.each(ordinary=1.5, negative=-1.5, signs_by_channel=lambda: torch.tensor([2.0, -0.5, 0.0]).view(3, 1, 1))
    def test_scale(self, scale):
        utils.compare_tracing_methods(ScaleMaxPoolModule(scale), torch.randn(2, 3, 4, 6), fusible_ops=OPS)
