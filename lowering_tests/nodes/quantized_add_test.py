"""quantized::add: the sum of two quantized tensors, in a scale of its own."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"quantized::add"}
pytestmark = _quantized.QUIET


class SimpleQuantizedAddModule(torch.nn.Module):
    def __init__(self, scale=0.053, zero_point=122):
        super().__init__()
        self.scale, self.zero_point = scale, zero_point

    def forward(self, a, b):
        return torch.ops.quantized.add(a, b, self.scale, self.zero_point)


class ScalarModule(torch.nn.Module):
    def __init__(self, number):
        super().__init__()
        self.number = number

    def forward(self, x):
        return torch.ops.quantized.add(x, self.number)


class TestQuantizedAdd(utils.LoweringTestCase):
    @utils.each(_quantized.BOTH_ENDS)
    def test_ordinary(self, blocklisted):
        _quantized.compare(
            SimpleQuantizedAddModule(), *_quantized.pair(3, inputs.TAIL), ops=OPS, blocklisted=blocklisted
        )

    @utils.each(_quantized.PAIRS)
    def test_input(self, a, b):
        _quantized.compare(SimpleQuantizedAddModule(zero_point=20), a, b, ops=OPS)

    @utils.each(_quantized.OUTPUTS)
    def test_output(self, scale, zero_point):
        _quantized.compare(SimpleQuantizedAddModule(scale, zero_point), *_quantized.pair(3, 19), ops=OPS)

    def test_qint32_past_16_bits(self):
        a, b = (_quantized.tensor(19, scale=2**-10, dtype=torch.qint32, span=(-(2**20), 2**20)) for _ in range(2))
        _quantized.compare(SimpleQuantizedAddModule(2**-9, -5), a, b, ops=OPS)

    @utils.each(within_range=0.62, above_range=5.0, below_range=-7.0)
    def test_scalar_moves_the_zero_point(self, number):
        _quantized.compare(ScalarModule(number), _quantized.tensor(3, 19), ops=OPS)

    def test_quantized_inputs_and_output(self):
        a, b = _quantized.pair(5, 5)
        utils.compare_tracing_methods(SimpleQuantizedAddModule(), a.t(), b, fusible_ops=OPS)

    def test_rejects_mixed_types(self):
        _quantized.compare_error(SimpleQuantizedAddModule(), _quantized.tensor(4), _quantized.signed(4), ops=OPS)

    @utils.each(_sizes.MATRICES)
    def test_sizes(self, *shape):
        _quantized.compare_traced(SimpleQuantizedAddModule(), *_quantized.pair(*shape), ops=OPS)
