"""quantize, dequantize, linear: the form in which quantized models are exported, and become integer kernels."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.nodes import _quantized

OPS = {"aten::quantize_per_tensor", "aten::dequantize", "aten::linear"}
pytestmark = _quantized.QUIET


class FakeQuantizedLinearModule(torch.nn.Module):
    def __init__(self, scale=0.031, zero_point=128, **weight_form):
        super().__init__()
        self.scale, self.zero_point = scale, zero_point
        self.weight, self.bias = _quantized.weight(5, 8, **weight_form), torch.randn(5)

    def forward(self, x):
        rounded = torch.quantize_per_tensor(x, self.scale, self.zero_point, torch.quint8).dequantize()
        return F.linear(rounded, self.weight.dequantize(), self.bias)


class TestFakeQuantizedLinear(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        per_channel={"per_channel": True, "zero_point": 9},
        round_trip_saturates={"scale": 0.004, "zero_point": 30},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(FakeQuantizedLinearModule(**settings), torch.randn(3, 8), fusible_ops=OPS)
