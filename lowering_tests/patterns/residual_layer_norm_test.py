"""add, layer_norm: a transformer's skip connection, whose sum the next block reads too."""

import torch
import torch.nn.functional as F

from lowering_tests import utils

OPS = {"aten::add", "aten::layer_norm"}


class ResidualLayerNormModule(torch.nn.Module):
    def __init__(self, shape=(19,), eps=1e-5, returns_sum=False):
        super().__init__()
        self.weight, self.bias = (torch.nn.Parameter(torch.randn(shape)) for _ in range(2))
        self.shape, self.eps, self.returns_sum = list(shape), eps, returns_sum

    def forward(self, x, residual):
        total = x + residual
        result = F.layer_norm(total, self.shape, self.weight, self.bias, self.eps)
        return [result, total] if self.returns_sum else [result]


class TestResidualLayerNorm(utils.LoweringTestCase):
    @utils.each(
        ordinary={}, eps={"eps": 0.5}, two_dimensions={"shape": (3, 19)}, sum_is_an_output={"returns_sum": True}
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            ResidualLayerNormModule(**settings), torch.randn(2, 3, 19), torch.randn(2, 3, 19), fusible_ops=OPS
        )

    def test_large_mean(self):
        # The last row has no large mean, so that a half type, in which the others are noise, still proves something.
        residual = torch.randn(2, 3, 19) + torch.tensor([[1000], [1000], [0]])
        utils.compare_tracing_methods(ResidualLayerNormModule(), torch.randn(2, 3, 19), residual, fusible_ops=OPS)
