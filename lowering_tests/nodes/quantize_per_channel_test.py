"""aten::quantize_per_channel: quantizes each slice along an axis with its own scale and zero point."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"aten::quantize_per_channel"}
pytestmark = _quantized.QUIET


class SimpleQuantizePerChannelModule(torch.nn.Module):
    def __init__(self, axis=0, dtype=torch.quint8, zero_points=(101, 0, 230)):
        super().__init__()
        self.axis, self.dtype = axis, dtype
        self.scales, self.zero_points = torch.tensor([0.031, 0.007, 0.11]).double(), torch.tensor(zero_points)

    def forward(self, x):
        return torch.quantize_per_channel(x, self.scales, self.zero_points, self.axis, self.dtype).dequantize()


class TestQuantizePerChannel(utils.LoweringTestCase):
    @utils.each(lowered_dequantize=None, blocklisted_dequantize={"dequantize"})
    def test_ordinary(self, blocklist):
        x = torch.randn(3, 19)
        utils.compare_tracing_methods(SimpleQuantizePerChannelModule(), x, fusible_ops=OPS, fusion_blocklist=blocklist)

    @utils.each(middle_axis=1, last_axis=2, qint8_saturates=(0, torch.qint8, (-100, 0, 120)))
    def test_settings(self, *settings):
        utils.compare_tracing_methods(
            SimpleQuantizePerChannelModule(*settings), torch.randn(3, 3, 3) * 3, fusible_ops=OPS
        )

    @utils.each(channels_last=lambda: inputs.channels_last(2, 3, 4, 5), empty=lambda: torch.randn(0, 3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleQuantizePerChannelModule(1), x, fusible_ops=OPS)

    def test_rejects_too_few_scales(self):
        utils.compare_tracing_methods_error(SimpleQuantizePerChannelModule(), torch.randn(4, 3), fusible_ops=OPS)
