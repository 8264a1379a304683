"""aten::avg_pool2d_backward: shares each gradient out over its window."""

import torch
import torch.nn.functional as F

from lowering_tests import utils
from lowering_tests.nodes import _pooling, _sizes

OPS = {"aten::avg_pool2d_backward"}


class SimpleAvgPool2dBackwardModule(torch.nn.Module):
    def __init__(
        self, kernel_size, stride=(), padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None
    ):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def forward(self, gradient, x):
        return torch.ops.aten.avg_pool2d_backward(
            gradient,
            x,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class TestAvgPool2dBackward(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleAvgPool2dBackwardModule(2, 2), (torch.randn(2, 3, 4, 5), torch.randn(2, 3, 8, 10)), OPS
        )

    @utils.each(_pooling.average_settings(2))
    def test_settings(self, **settings):
        x = torch.randn(_pooling.shape(2))
        utils.compare_tracing_methods(
            SimpleAvgPool2dBackwardModule(**settings), torch.randn_like(F.avg_pool2d(x, **settings)), x, fusible_ops=OPS
        )

    @utils.each(_pooling.images(2))
    def test_gradient(self, gradient):
        utils.compare_tracing_methods(
            SimpleAvgPool2dBackwardModule(**_pooling.USUAL),
            gradient,
            torch.randn(*gradient.shape[:-2], 17, 24),
            fusible_ops=OPS,
        )

    def test_rejects_wrong_gradient_shape(self):
        utils.compare_tracing_methods_error(
            SimpleAvgPool2dBackwardModule(2, 2), torch.randn(2, 3, 4, 4), torch.randn(2, 3, 8, 10), fusible_ops=OPS
        )

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        utils.compare_traced(
            SimpleAvgPool2dBackwardModule(2, 2),
            torch.randn_like(torch.nn.functional.avg_pool2d(x, 2)),
            x,
            fusible_ops=OPS,
        )
