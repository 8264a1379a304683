"""aten::avg_pool2d: the mean of each window over the last two dimensions."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::avg_pool2d"}


class SimpleAvgPool2dModule(torch.nn.Module):
    def __init__(
        self, kernel_size, stride=(), padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None
    ):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def forward(self, x):
        return F.avg_pool2d(
            x,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class TestAvgPool2d(utils.LoweringTestCase):
    scan_windows = scan.Scan(SimpleAvgPool2dModule, OPS, **_spaces.average_pool(2))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAvgPool2dModule(2), torch.randn(_pooling.shape(2)), OPS)

    @utils.each(_pooling.average_settings(2))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleAvgPool2dModule(**settings), torch.randn(_pooling.shape(2)), fusible_ops=OPS
        )

    @utils.each(_pooling.averaged_images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAvgPool2dModule(**_pooling.USUAL), x, fusible_ops=OPS)

    @utils.each(_pooling.averaged_integers(2))
    def test_integers(self, x):
        utils.compare_tracing_methods(SimpleAvgPool2dModule(2), x, fusible_ops=OPS)

    def test_ceil_mode_overhang_is_not_counted(self):
        utils.compare_tracing_methods(
            SimpleAvgPool2dModule(3, 2, 1, ceil_mode=True), torch.arange(36.0).view(1, 1, 6, 6), fusible_ops=OPS
        )

    def test_kernel_past_unpadded_input(self):
        utils.compare_tracing_methods(
            SimpleAvgPool2dModule((4, 5), 1, (1, 2)), torch.randn(2, 3, 3, 2), fusible_ops=OPS
        )

    def test_whole_input(self):
        utils.compare_tracing_methods(SimpleAvgPool2dModule((5, 7)), torch.randn(2, 3, 5, 7), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16))
        utils.compare_tracing_methods(
            SimpleAvgPool2dModule(3, 2, 1), torch.randn(2, 3, 7, 9), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_kernel_past_input(self):
        utils.compare_tracing_methods_error(SimpleAvgPool2dModule((2, 9)), torch.randn(2, 3, 4, 6), fusible_ops=OPS)

    def test_rejects_zero_divisor(self):
        utils.compare_tracing_methods_error(
            SimpleAvgPool2dModule(2, divisor_override=0), torch.randn(2, 3, 4, 6), fusible_ops=OPS
        )

    def test_rejects_padding_past_half_the_kernel(self):
        utils.compare_tracing_methods_error(
            SimpleAvgPool2dModule(2, padding=2), torch.randn(_pooling.shape(2)), fusible_ops=OPS
        )

    @utils.each(_pooling.average_blocks(2))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleAvgPool2dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAvgPool2dModule(2, 2, 1), x, fusible_ops=OPS)

    @utils.each(_sizes.planes(2))
    def test_global_sizes(self, x):
        utils.compare_traced(SimpleAvgPool2dModule(tuple(x.shape[2:])), x, fusible_ops=OPS)
