"""aten::native_layer_norm: layer_norm that also returns the mean and 1 / standard deviation."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _normalization, _sizes

OPS = {"aten::native_layer_norm"}


class SimpleNativeLayerNormModule(torch.nn.Module):
    def __init__(self, shape, eps=1e-5):
        super().__init__()
        self.shape, self.eps = shape, eps

    def forward(self, x, weight: torch.Tensor | None = None, bias: torch.Tensor | None = None):
        return torch.native_layer_norm(x, self.shape, weight, bias, self.eps)


class BiasOnlyModule(torch.nn.Module):
    def forward(self, x, bias):
        return torch.native_layer_norm(x, [19], None, bias, 1e-5)


class TestNativeLayerNorm(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleNativeLayerNormModule((19,)), (torch.randn(2, 5, 19), *_normalization.affine(19)), OPS
        )

    @utils.each(_normalization.TRAILING)
    def test_shape(self, shape, trailing):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormModule(trailing, eps=0.3),
            torch.randn(shape),
            *_normalization.affine(*trailing),
            fusible_ops=OPS,
        )

    def test_weight_only(self):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormModule((19,)), torch.randn(4, 19), torch.randn(19), fusible_ops=OPS
        )

    def test_no_weight_or_bias(self):
        utils.compare_tracing_methods(SimpleNativeLayerNormModule((19,)), torch.randn(4, 19), fusible_ops=OPS)

    def test_bias_only(self):
        utils.compare_tracing_methods(BiasOnlyModule(), torch.randn(4, 19), torch.randn(19), fusible_ops=OPS)

    @utils.each(
        _normalization.values(2, 5, 19), sliced=lambda: inputs.sliced(2, 5, 19), empty_batch=lambda: torch.randn(0, 19)
    )
    def test_input(self, x):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormModule((19,)), x, *_normalization.affine(19), fusible_ops=OPS
        )

    def test_infinite_bias(self):
        utils.compare_tracing_methods(
            SimpleNativeLayerNormModule((19,)), torch.randn(4, 19), *_normalization.infinite_bias(19), fusible_ops=OPS
        )

    def test_rejects_shape_that_is_not_trailing(self):
        utils.compare_tracing_methods_error(SimpleNativeLayerNormModule((5,)), torch.randn(2, 5, 19), fusible_ops=OPS)

    @utils.each(_normalization.ROW_BLOCKS)
    def test_blocks(self, x, affine, **settings):
        utils.compare_tracing_methods(SimpleNativeLayerNormModule(**settings), x, *affine, fusible_ops=OPS)

    @utils.each(
        _sizes.rows(lambda *shape: (_sizes.last_decides(*shape), *_normalization.affine(shape[1])), has_operands=True)
    )
    def test_sizes(self, x, weight, bias):
        utils.compare_traced(SimpleNativeLayerNormModule(x.shape[1:]), x, weight, bias, fusible_ops=OPS)
