"""The layers of ViT-B/16, on an image of 224 by 224 pixels."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.layers._types import TYPES, compare

OPS = {"aten::conv2d", "aten::layer_norm", "aten::linear", "aten::scaled_dot_product_attention"}
TOKENS, HIDDEN, HEADS = 197, 768, 12


class Patches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.projection = torch.nn.Conv2d(3, HIDDEN, 16, stride=16)
        self.summary = torch.nn.Parameter(torch.randn(1, 1, HIDDEN))
        self.positions = torch.nn.Parameter(torch.randn(1, TOKENS, HIDDEN))

    def forward(self, image):
        return torch.cat([self.summary, self.projection(image).flatten(2).transpose(1, 2)], 1) + self.positions


def attention(projected):
    query, key, value = projected.view(1, TOKENS, 3, HEADS, HIDDEN // HEADS).permute(2, 0, 3, 1, 4).unbind()
    return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).reshape(1, TOKENS, HIDDEN)


def resized(positions):
    return F.interpolate(positions, size=(24, 24), mode="bicubic")


class TestVisionTransformer(utils.LoweringTestCase):
    @utils.each(TYPES)
    def test_patches(self, dtype):
        compare(dtype, Patches(), torch.randn(1, 3, 224, 224), ops={"aten::conv2d", "aten::add"})

    @utils.each(TYPES)
    def test_resized_positions(self, dtype):
        compare(dtype, resized, torch.randn(1, HIDDEN, 14, 14), ops={"aten::upsample_bicubic2d"})

    @utils.each(TYPES)
    def test_layer_norm(self, dtype):
        compare(dtype, torch.nn.LayerNorm(HIDDEN, 1e-6), torch.randn(2, TOKENS, HIDDEN) + 1, ops={"aten::layer_norm"})

    @utils.each(TYPES)
    def test_attention_on_one_projection(self, dtype):
        compare(dtype, attention, torch.randn(1, TOKENS, 3 * HIDDEN), ops={"aten::scaled_dot_product_attention"})

    @utils.each(TYPES)
    def test_feed_forward(self, dtype):
        layers = torch.nn.Linear(HIDDEN, 4 * HIDDEN), torch.nn.GELU(), torch.nn.Linear(4 * HIDDEN, HIDDEN)
        compare(dtype, torch.nn.Sequential(*layers), torch.randn(1, 65, HIDDEN), ops={"aten::linear", "aten::gelu"})
