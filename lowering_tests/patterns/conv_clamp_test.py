"""conv2d, hardtanh: the bounds become the convolution's output range."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::conv2d", "aten::hardtanh"}


def conv_clamp(low=0.0, high=6.0):
    # With an odd number of channels, eager in bfloat16 can leak a NaN into the next pixel.
    return torch.nn.Sequential(torch.nn.Conv2d(4, 5, 2), torch.nn.Hardtanh(low, high))


class TestConvClamp(utils.LoweringTestCase):
    @utils.each(ordinary=(0.0, 6.0), negative_bounds=(-3.0, -0.5), not_relu6=(0.0, 2.5))
    def test_bounds(self, low, high):
        utils.compare_tracing_methods(conv_clamp(low, high), torch.randn(2, 4, 5, 6) * 8, fusible_ops=OPS)

    def test_nan(self):
        utils.compare_tracing_methods(conv_clamp(), inputs.planted(inputs.NAN, 2, 4, 5, 6), fusible_ops=OPS)
