"""The layers of Stable Diffusion 1.5's U-Net, with its channels and small planes."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.layers._types import TYPES, compare

OPS = {"aten::conv2d", "aten::group_norm", "aten::scaled_dot_product_attention"}


class Upsampling(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.shortcut = torch.nn.Conv2d(960, 320, 1)

    def forward(self, x, skip):
        return self.shortcut(torch.cat([F.interpolate(x, scale_factor=2.0), skip], 1))


def time_embedding(steps):
    angles = steps.float().unsqueeze(1) * torch.exp(torch.arange(160, dtype=torch.float32) * (-9.21034 / 160))
    return torch.cat([angles.cos(), angles.sin()], 1).to(steps.dtype)


class TestUnet(utils.LoweringTestCase):
    @utils.each(TYPES)
    def test_time_embedding(self, dtype):
        compare(dtype, time_embedding, torch.tensor([1.0, 500.0, 992.0]), ops={"aten::cos", "aten::sin"})

    @utils.each(TYPES)
    def test_group_norm_and_silu(self, dtype):
        layers = torch.nn.Sequential(torch.nn.GroupNorm(32, 320), torch.nn.SiLU())
        compare(dtype, layers, torch.randn(1, 320, 64, 64) + 1, ops={"aten::group_norm", "aten::silu"})

    @utils.each(TYPES)
    def test_convolution(self, dtype):
        compare(dtype, torch.nn.Conv2d(320, 320, 3, padding=1), torch.randn(1, 320, 16, 16), ops={"aten::conv2d"})

    @utils.each(TYPES)
    def test_downsampling_in_channels_last(self, dtype):
        x = torch.randn(1, 8, 8, 1280).movedim(3, 1)
        compare(dtype, torch.nn.Conv2d(1280, 1280, 3, stride=2, padding=1), x, ops={"aten::conv2d"})

    @utils.each(TYPES)
    def test_upsampling_with_a_skip(self, dtype):
        x, skip = torch.randn(1, 640, 16, 16), torch.randn(1, 320, 32, 32)
        compare(dtype, Upsampling(), x, skip, ops={"aten::upsample_nearest2d", "aten::cat", "aten::conv2d"})

    @utils.each(TYPES)
    def test_attention_to_the_prompt(self, dtype):
        tensors = (torch.randn(1, 8, count, 40) for count in (4096, 77, 77))
        compare(dtype, F.scaled_dot_product_attention, *tensors, ops={"aten::scaled_dot_product_attention"})
