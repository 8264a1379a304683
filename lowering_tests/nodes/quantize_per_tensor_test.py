"""aten::quantize_per_tensor: round(x / scale) + zero_point, saturated."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _quantized, _sizes

OPS = {"aten::quantize_per_tensor"}
pytestmark = _quantized.QUIET


class SimpleQuantizePerTensorModule(torch.nn.Module):
    def __init__(self, scale=0.031, zero_point=101, dtype=torch.quint8):
        super().__init__()
        self.scale, self.zero_point, self.dtype = scale, zero_point, dtype

    def forward(self, x):
        return torch.quantize_per_tensor(x, self.scale, self.zero_point, self.dtype).dequantize()


class IntegersModule(SimpleQuantizePerTensorModule):
    """Integers are compared exactly, where a quantized result may be one step off."""

    def forward(self, x):
        return torch.quantize_per_tensor(x, self.scale, self.zero_point, self.dtype).int_repr()


class TensorParametersModule(torch.nn.Module):
    def forward(self, x, scale, zero_point):
        return torch.quantize_per_tensor(x, scale, zero_point, torch.quint8)


class TestQuantizePerTensor(utils.LoweringTestCase):
    @utils.each(lowered_dequantize=None, blocklisted_dequantize={"dequantize"})
    def test_ordinary(self, blocklist):
        x = torch.randn(3, inputs.TAIL)
        utils.compare_tracing_methods(SimpleQuantizePerTensorModule(), x, fusible_ops=OPS, fusion_blocklist=blocklist)

    @utils.each(inputs.DEGENERATE, inputs.layouts(2, 3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleQuantizePerTensorModule(), x, fusible_ops=OPS)

    @utils.each(quint8=(200, torch.quint8), qint8=(-19, torch.qint8))
    def test_saturates(self, zero_point, dtype):
        x = torch.linspace(-20, 20, inputs.TAIL)
        utils.compare_tracing_methods(SimpleQuantizePerTensorModule(0.05, zero_point, dtype), x, fusible_ops=OPS)

    def test_qint32_past_16_bits(self):
        module = SimpleQuantizePerTensorModule(1e-5, 70000, torch.qint32)
        utils.compare_tracing_methods(module, torch.randn(inputs.TAIL), fusible_ops=OPS)

    # The zero point is even: with an odd one, PyTorch's own kernels disagree on ties.
    @utils.each(to_nearest=0.3, ties_to_even=0.5)
    def test_rounds(self, fraction):
        x = torch.arange(-33, 34) * 0.25 + torch.tensor([[fraction], [-fraction]]) * 0.25
        utils.compare_tracing_methods(IntegersModule(0.25, 100), x, fusible_ops=OPS)

    def test_scale_and_zero_point_as_tensors(self):
        tensors = torch.randn(3, 19), torch.tensor(0.043), torch.tensor(77)
        utils.compare_tracing_methods(TensorParametersModule(), *tensors, fusible_ops=OPS)

    def test_rejects_zero_point_out_of_range(self):
        utils.compare_tracing_methods_error(
            SimpleQuantizePerTensorModule(zero_point=256), torch.randn(4), fusible_ops=OPS
        )

    @utils.each(_sizes.without_float16(_sizes.alike(torch.randn)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleQuantizePerTensorModule(), x, fusible_ops=OPS)
