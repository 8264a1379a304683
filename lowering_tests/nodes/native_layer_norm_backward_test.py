"""aten::native_layer_norm_backward: the gradients of layer_norm's input, weight and bias."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _normalization

OPS = {"aten::native_layer_norm_backward"}


class SimpleNativeLayerNormBackwardModule(torch.nn.Module):
    def __init__(self, shape, output_mask=(True, True, True)):
        super().__init__()
        self.shape, self.output_mask = shape, output_mask
        self.wanted = [index for index in range(3) if output_mask[index]]

    def forward(self, gradient, x, mean, rstd, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None):
        gradients = list(
            torch.ops.aten.native_layer_norm_backward(
                gradient, x, self.shape, mean, rstd, weight, bias, self.output_mask
            )
        )
        return [gradients[index] for index in self.wanted]


def saved(x, shape):
    """A gradient, and what the forward pass keeps. The large eps tells saved statistics from recomputed ones."""
    _, mean, rstd = torch.native_layer_norm(x, shape, None, None, 0.3)
    return torch.randn_like(x), x, mean, rstd, *_normalization.affine(*shape)


class TestNativeLayerNormBackward(utils.LoweringTestCase):
    """Scripted, because tracing cannot record `output_mask`."""

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleNativeLayerNormBackwardModule((19,)), saved(torch.randn(2, 5, 19), (19,)), OPS, scripted=True
        )

    @utils.each(_normalization.TRAILING)
    def test_shape(self, shape, trailing):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormBackwardModule(trailing),
            *saved(torch.randn(shape), trailing),
            fusible_ops=OPS,
            scripted=True,
        )

    @utils.each(_normalization.OUTPUT_MASKS)
    def test_only(self, output_mask):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormBackwardModule((19,), output_mask),
            *saved(torch.randn(4, 19), (19,)),
            fusible_ops=OPS,
            scripted=True,
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormBackwardModule((19,), (True, False, False)),
            *saved(torch.randn(4, 19), (19,))[:4],
            fusible_ops=OPS,
            scripted=True,
        )

    @utils.each(
        inputs.only(_normalization.values(2, 5, 19), "nan", "large_mean", "transposed"),
        empty_batch=lambda: torch.randn(0, 19),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormBackwardModule((19,)), *saved(x, (19,)), fusible_ops=OPS, scripted=True
        )

    def test_infinite_gradient_reaches_the_bias(self):
        module = SimpleNativeLayerNormBackwardModule((19,), (False, False, True))
        gradient, *kept = saved(torch.randn(4, 19), (19,))
        utils.compare_tracing_methods(
            module, inputs.planted(inputs.INF, *gradient.shape), *kept, fusible_ops=OPS, scripted=True
        )

    def test_rejects_shape_that_is_not_trailing(self):
        utils.compare_tracing_methods_error(
            SimpleNativeLayerNormBackwardModule((4,)), *saved(torch.randn(4, 19), (19,)), fusible_ops=OPS
        )
