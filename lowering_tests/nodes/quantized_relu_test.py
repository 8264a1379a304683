"""aten::relu on a quantized tensor: cuts off at the zero point."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"aten::relu"}
pytestmark = _quantized.QUIET


class SimpleQuantizedReluModule(torch.nn.Module):
    def __init__(self, inplace=False):
        super().__init__()
        self.inplace = inplace

    def forward(self, x):
        return F.relu(x, self.inplace)


class TestQuantizedRelu(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedReluModule(), _quantized.tensor(3, inputs.TAIL), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(_quantized.operands(2, 3, 4, 5), zero_dim=_quantized.tensor)
    def test_input(self, x):
        _quantized.compare(SimpleQuantizedReluModule(), x, ops=OPS)

    def test_in_place_reaches_the_input(self):
        utils.compare_tracing_methods(
            SimpleQuantizedReluModule(inplace=True), _quantized.tensor(3, 19), fusible_ops=OPS
        )

    @utils.each(_sizes.MATRICES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedReluModule(), _quantized.tensor(*shape), ops=OPS)
