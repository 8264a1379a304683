"""aten::avg_pool3d: the mean of each window over the last three dimensions."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::avg_pool3d"}


class SimpleAvgPool3dModule(torch.nn.Module):
    def __init__(
        self, kernel_size, stride=(), padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None
    ):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.count_include_pad, self.divisor_override = ceil_mode, count_include_pad, divisor_override

    def forward(self, x):
        return F.avg_pool3d(
            x,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
        )


class TestAvgPool3d(utils.LoweringTestCase):
    scan_windows = scan.Scan(SimpleAvgPool3dModule, OPS, **_spaces.average_pool(3))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAvgPool3dModule(2), torch.randn(_pooling.shape(3)), OPS)

    @utils.each(_pooling.average_settings(3))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleAvgPool3dModule(**settings), torch.randn(_pooling.shape(3)), fusible_ops=OPS
        )

    @utils.each(_pooling.averaged_images(3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAvgPool3dModule(**_pooling.USUAL), x, fusible_ops=OPS)

    @utils.each(_pooling.averaged_integers(3))
    def test_integers(self, x):
        utils.compare_tracing_methods(SimpleAvgPool3dModule(2), x, fusible_ops=OPS)

    def test_rejects_padding_past_half_the_kernel(self):
        utils.compare_tracing_methods_error(
            SimpleAvgPool3dModule(2, padding=2), torch.randn(_pooling.shape(3)), fusible_ops=OPS
        )

    @utils.each(_pooling.average_blocks(3))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleAvgPool3dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.without_float16(_sizes.images(3)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAvgPool3dModule(2, 2, 1), x, fusible_ops=OPS)
