"""quantized::linear: x @ weight.T + bias with packed weights."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized

OPS = {"quantized::linear"}
pytestmark = _quantized.QUIET


class SimpleQuantizedLinearModule(torch.nn.Module):
    def __init__(self, output=(0.09, 131), **form):
        super().__init__()
        self.packed = _quantized.packed_linear(**form)
        self.scale, self.zero_point = output

    def forward(self, x):
        return torch.ops.quantized.linear(x, self.packed, self.scale, self.zero_point)


class TestQuantizedLinear(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedLinearModule(), _quantized.tensor(4, inputs.TAIL), ops=OPS, blocklisted=blocklisted
        )

    def test_output_saturates(self):
        _quantized.compare(SimpleQuantizedLinearModule((0.007, 120)), _quantized.tensor(4, inputs.TAIL), ops=OPS)

    @utils.each(_quantized.LINEAR_WEIGHTS)
    def test_weights(self, **form):
        _quantized.compare(SimpleQuantizedLinearModule(**form), _quantized.tensor(4, inputs.TAIL), ops=OPS)

    @utils.each(_quantized.images(2, 3, 2, inputs.TAIL))
    def test_batch_dimensions(self, x):
        _quantized.compare(SimpleQuantizedLinearModule(), x, ops=OPS)

    def test_eight_bit_weights(self):
        x = _quantized.tensor(4, inputs.TAIL, zero_point=50, span=(0, 127))
        _quantized.compare(SimpleQuantizedLinearModule(bits=8), x, ops=OPS)

    def test_long_sums_need_32_bits(self):
        _quantized.compare(SimpleQuantizedLinearModule((0.6, 128), features=2000), _quantized.tensor(2, 2000), ops=OPS)

    def test_rejects_wrong_features(self):
        _quantized.compare_error(SimpleQuantizedLinearModule(), _quantized.tensor(4, 5), ops=OPS)

    @utils.each(_quantized.LARGE_ROWS)
    def test_sizes(self, rows, features):
        _quantized.compare_traced(
            SimpleQuantizedLinearModule(output=(features**0.5 / 90, 120), features=features),
            _quantized.tensor(rows, features),
            ops=OPS,
        )
