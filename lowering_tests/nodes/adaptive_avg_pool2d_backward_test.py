"""aten::_adaptive_avg_pool2d_backward: shares each gradient out over its adaptive window."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pooling, _sizes

OPS = {"aten::_adaptive_avg_pool2d_backward"}


class SimpleAdaptiveAvgPool2dBackwardModule(torch.nn.Module):
    def forward(self, gradient, x):
        return torch.ops.aten._adaptive_avg_pool2d_backward(gradient, x)


class TestAdaptiveAvgPool2dBackward(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleAdaptiveAvgPool2dBackwardModule(), (torch.randn(2, 3, 4, 2), torch.randn(2, 3, 8, 6)), OPS
        )

    @utils.each(_pooling.output_sizes(2))
    def test_output(self, size):
        utils.compare_tracing_methods(
            SimpleAdaptiveAvgPool2dBackwardModule(),
            torch.randn(2, 3, *size),
            torch.randn(_pooling.shape(2)),
            fusible_ops=OPS,
        )

    @utils.each(_pooling.images(2))
    def test_gradient(self, gradient):
        utils.compare_tracing_methods(
            SimpleAdaptiveAvgPool2dBackwardModule(),
            gradient,
            torch.randn(*gradient.shape[:-2], 13, 17),
            fusible_ops=OPS,
        )

    def test_rejects_too_few_dimensions(self):
        utils.compare_tracing_methods_error(
            SimpleAdaptiveAvgPool2dBackwardModule(), torch.randn(4, 2), torch.randn(8, 6), fusible_ops=OPS
        )

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        utils.compare_traced(
            SimpleAdaptiveAvgPool2dBackwardModule(),
            torch.randn(*x.shape[:2], *_sizes.bins(x)).to(x),
            x,
            fusible_ops=OPS,
        )
