"""quantized::batch_norm3d_relu: normalises each channel by given statistics, cut off at the result's zero point."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::batch_norm3d_relu"}
pytestmark = _quantized.QUIET

SHAPE = 2, 11, 3, 2, 5


class SimpleQuantizedBatchNorm3dReluModule(torch.nn.Module):
    def __init__(self, eps=1e-5, output=(0.07, 70)):
        super().__init__()
        self.weight, self.bias, self.mean = (torch.randn(SHAPE[1]) for _ in range(3))
        self.variance, self.eps = torch.rand(SHAPE[1]) * 3 + 0.3, eps
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.batch_norm3d_relu(
            x, self.weight, self.bias, self.mean, self.variance, self.eps, self.scale, self.zero_point
        )


class TestQuantizedBatchNorm3dRelu(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedBatchNorm3dReluModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(eps={"eps": 2.0}, saturates={"output": (0.007, 120)})
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedBatchNorm3dReluModule(**settings), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(_quantized.images(*SHAPE))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedBatchNorm3dReluModule(), x, ops=OPS)
