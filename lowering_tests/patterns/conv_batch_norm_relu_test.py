"""conv2d, batch_norm, relu: backends fold the norm into the weights and the relu into the kernel."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.patterns._layers import trained_batch_norm

OPS = {"aten::conv2d", "aten::batch_norm", "aten::relu"}


class ConvBatchNormReluModule(torch.nn.Module):
    def __init__(self, norm=None, returns_conv=False, **conv):
        super().__init__()
        self.conv, self.norm = torch.nn.Conv2d(4, 6, 3, **conv), norm or trained_batch_norm(6)
        self.returns_conv = returns_conv

    def forward(self, x):
        convolved = self.conv(x)
        result = torch.relu(self.norm(convolved))
        return [result, convolved] if self.returns_conv else [result]


class TestConvBatchNormRelu(utils.LoweringTestCase):
    @utils.each(
        ordinary={},
        grouped_without_bias={"groups": 2, "bias": False, "padding": (1, 2)},
        negative_scale=lambda: {"norm": trained_batch_norm(6, -2, 1)},
        large_eps=lambda: {"norm": trained_batch_norm(6, eps=0.7)},
        batch_statistics=lambda: {"norm": torch.nn.BatchNorm2d(6, track_running_stats=False)},
        intermediate_is_an_output={"returns_conv": True},
    )
    def test_settings(self, **settings):
        utils.compare_tracing_methods(ConvBatchNormReluModule(**settings), torch.randn(2, 4, 6, 7), fusible_ops=OPS)

    def test_nan(self):
        utils.compare_tracing_methods(
            ConvBatchNormReluModule(), inputs.planted(inputs.NAN, 2, 4, 6, 7), fusible_ops=OPS
        )
