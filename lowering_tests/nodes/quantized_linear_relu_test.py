"""quantized::linear_relu: x @ weight.T + bias with packed weights, cut off at the result's zero point."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::linear_relu"}
pytestmark = _quantized.QUIET


class SimpleQuantizedLinearReluModule(torch.nn.Module):
    def __init__(self, output=(0.06, 70), **form):
        super().__init__()
        self.packed = _quantized.packed_linear(**form)
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.linear_relu(x, self.packed, self.scale, self.zero_point)


class TestQuantizedLinearRelu(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedLinearReluModule(), _quantized.tensor(4, inputs.TAIL), ops=OPS, blocklisted=blocklisted
        )

    def test_output_saturates(self):
        _quantized.compare(SimpleQuantizedLinearReluModule((0.007, 120)), _quantized.tensor(4, inputs.TAIL), ops=OPS)

    def test_per_channel_weights(self):
        module = SimpleQuantizedLinearReluModule(per_channel=True, zero_point=9)
        _quantized.compare(module, _quantized.tensor(4, inputs.TAIL), ops=OPS)

    @utils.each(_quantized.images(2, 3, 2, inputs.TAIL))
    def test_batch_dimensions(self, x):
        _quantized.compare(SimpleQuantizedLinearReluModule(), x, ops=OPS)

    @utils.each(_quantized.LARGE_ROWS)
    def test_sizes(self, rows, features):
        _quantized.compare_traced(
            SimpleQuantizedLinearReluModule(output=(features**0.5 / 90, 120), features=features),
            _quantized.tensor(rows, features),
            ops=OPS,
        )
