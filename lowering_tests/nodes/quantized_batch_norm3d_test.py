"""quantized::batch_norm3d: normalises each channel by given statistics."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::batch_norm3d"}
pytestmark = _quantized.QUIET

SHAPE = 2, 11, 2, 3, 5


class SimpleQuantizedBatchNorm3dModule(torch.nn.Module):
    def __init__(self, eps=1e-5, output=(0.07, 125)):
        super().__init__()
        self.weight, self.bias, self.mean = (torch.randn(SHAPE[1]) for _ in range(3))
        self.variance, self.eps = torch.rand(SHAPE[1]) * 3 + 0.3, eps
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.batch_norm3d(
            x, self.weight, self.bias, self.mean, self.variance, self.eps, self.scale, self.zero_point
        )


class TestQuantizedBatchNorm3d(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedBatchNorm3dModule(), _quantized.tensor(*SHAPE), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(eps={"eps": 2.0}, saturates={"output": (0.007, 120)})
    def test_settings(self, **settings):
        _quantized.compare(SimpleQuantizedBatchNorm3dModule(**settings), _quantized.tensor(*SHAPE), ops=OPS)

    @utils.each(inputs.without(_quantized.operands(*SHAPE), "only_positive"))
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedBatchNorm3dModule(output=(0.07, 60)), x, ops=OPS)

    def test_rejects_wrong_channels(self):
        _quantized.compare_error(SimpleQuantizedBatchNorm3dModule(), _quantized.tensor(2, 3, *SHAPE[2:]), ops=OPS)
