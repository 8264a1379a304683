"""linear, gelu: the activation runs inside the matmul kernel, which often has only one of its two forms."""

import torch
import torch.nn.functional as F

from lowering_tests import utils

OPS = {"aten::linear", "aten::gelu"}


class LinearGeluModule(torch.nn.Module):
    def __init__(self, approximate="none", bias=True, returns_linear=False):
        super().__init__()
        self.linear, self.approximate, self.returns_linear = torch.nn.Linear(8, 19, bias), approximate, returns_linear

    def forward(self, x):
        hidden = self.linear(x)
        result = F.gelu(hidden, approximate=self.approximate)
        return [result, hidden] if self.returns_linear else [result]


class TestLinearGelu(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        tanh={"approximate": "tanh"},
        no_bias={"bias": False},
        intermediate_is_an_output={"returns_linear": True},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(LinearGeluModule(**settings), torch.randn(2, 3, 8) * 3, fusible_ops=OPS)
