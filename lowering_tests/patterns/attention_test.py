"""Attention written out, which backends replace with one kernel that has its own idea of scale and mask."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::matmul", "aten::mul", "aten::add", "aten::softmax"}


class AttentionModule(torch.nn.Module):
    def __init__(self, scale=8**-0.5, dim=-1, returns_weights=False):
        super().__init__()
        self.scale, self.dim, self.returns_weights = scale, dim, returns_weights

    def forward(self, query, key, value, mask):
        weights = torch.softmax(query @ key.transpose(-2, -1) * self.scale + mask, self.dim)
        return [weights @ value, weights] if self.returns_weights else [weights @ value]


class DividedScoresModule(torch.nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.dim = dim

    def forward(self, query, key, value):
        return (query @ key.transpose(-2, -1) / 2.0).softmax(self.dim) @ value


def heads():
    return [torch.randn(2, 2, 5, 8) for _ in range(3)]


class TestAttention(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        negative_scale={"scale": -0.7},
        large_scores={"scale": 30.0},
        softmax_over_queries={"dim": -2},
        weights_are_an_output={"returns_weights": True},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(AttentionModule(**settings), *heads(), torch.randn(2, 1, 1, 5), fusible_ops=OPS)

    @utils.each(causal=1, fully_masked_row_gives_nan=0)
    def test_infinite_mask(self, diagonal):
        utils.compare_tracing_methods(
            AttentionModule(), *heads(), torch.full((5, 5), -inputs.INF).triu(diagonal), fusible_ops=OPS
        )

    @utils.each(over_keys=3, over_queries=2, over_heads=1)
    def test_divided_scores(self, dim):
        tensors = [torch.randn(2, 2, 3, 4) for _ in range(3)]
        utils.compare_tracing_methods(DividedScoresModule(dim), *tensors, fusible_ops={"matmul", "div", "softmax"})
