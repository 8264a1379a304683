"""quantized::conv3d_relu: a convolution with packed weights, cut off at the result's zero point."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::conv3d_relu"}
pytestmark = _quantized.QUIET

SHAPE = 2, 4, 4, 5, 10


class SimpleQuantizedConv3dReluModule(torch.nn.Module):
    def __init__(self, output=(0.07, 70), **settings):
        super().__init__()
        self.packed = _quantized.packed_convolution(3, **settings)
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.conv3d_relu(x, self.packed, self.scale, self.zero_point)


class TestQuantizedConv3dRelu(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedConv3dReluModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(
        inputs.only(_quantized.convolutions(3), "weight_zero_points", "stride_and_padding", "dilation", "depthwise")
    )
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedConv3dReluModule(**settings), _quantized.tensor(*SHAPE), ops=OPS)

    def test_output_saturates(self):
        _quantized.compare(SimpleQuantizedConv3dReluModule((0.007, 120)), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(_quantized.images(*SHAPE))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedConv3dReluModule(), x, ops=OPS)
