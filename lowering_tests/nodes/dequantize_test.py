"""aten::dequantize: (integers - zero_point) * scale, as float32."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"aten::dequantize"}
pytestmark = _quantized.QUIET


class SimpleDequantizeModule(torch.nn.Module):
    def forward(self, x):
        return x.dequantize()


class QuantizeModule(torch.nn.Module):
    def forward(self, x):
        return torch.quantize_per_tensor(x, 0.031, 101, torch.quint8)


class TransposedDequantizeModule(torch.nn.Module):
    def forward(self, x):
        return x.t().dequantize()


class TestDequantize(utils.LoweringTestCase):
    @utils.each(lowered_quantize=False, blocklisted_quantize=True)
    def test_ordinary(self, blocklisted):
        module = torch.nn.Sequential(QuantizeModule(), SimpleDequantizeModule())
        blocklist = {"quantize_per_tensor"} if blocklisted else None
        utils.compare_tracing_methods(module, torch.randn(3, inputs.TAIL), fusible_ops=OPS, fusion_blocklist=blocklist)

    @utils.each(
        _quantized.operands(2, 3, 4, 5),
        qint32=lambda: _quantized.tensor(19, dtype=torch.qint32, span=(-(2**22), 2**22)),
        per_channel=lambda: _quantized.weight(4, 4, per_channel=True, zero_point=9, bits=8),
        sliced=lambda: _quantized.tensor(4, 9)[1:, 1::2],
        zero_dim=_quantized.tensor,
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleDequantizeModule(), x, fusible_ops=OPS)

    def test_view_inside_the_graph(self):
        utils.compare_tracing_methods(TransposedDequantizeModule(), _quantized.tensor(4, 9), fusible_ops=OPS)
