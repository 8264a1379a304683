"""quantized::conv2d_relu: a convolution with packed weights, cut off at the result's zero point."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::conv2d_relu"}
pytestmark = _quantized.QUIET

SHAPE = 2, 4, 7, 10


class SimpleQuantizedConv2dReluModule(torch.nn.Module):
    def __init__(self, output=(0.05, 70), **settings):
        super().__init__()
        self.packed = _quantized.packed_convolution(2, **settings)
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.conv2d_relu(x, self.packed, self.scale, self.zero_point)


class TestQuantizedConv2dRelu(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedConv2dReluModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(
        inputs.only(_quantized.convolutions(2), "weight_zero_points", "stride_and_padding", "dilation", "depthwise")
    )
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedConv2dReluModule(**settings), _quantized.tensor(*SHAPE), ops=OPS)

    def test_output_saturates(self):
        _quantized.compare(SimpleQuantizedConv2dReluModule((0.007, 120)), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(_quantized.images(*SHAPE))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedConv2dReluModule(), x, ops=OPS)

    @utils.each(_quantized.LARGE_IMAGES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedConv2dReluModule(), _quantized.tensor(*shape), ops=OPS)
