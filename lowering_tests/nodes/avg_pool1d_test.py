"""aten::avg_pool1d: the mean of each window over the last dimension."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::avg_pool1d"}


class SimpleAvgPool1dModule(torch.nn.Module):
    def __init__(self, kernel_size, stride=(), padding=0, ceil_mode=False, count_include_pad=True):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad

    def forward(self, x):
        return F.avg_pool1d(x, self.kernel_size, self.stride, self.padding, self.ceil_mode, self.count_include_pad)


class TestAvgPool1d(utils.LoweringTestCase):
    scan_windows = scan.Scan(SimpleAvgPool1dModule, OPS, **_spaces.average_pool(1))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAvgPool1dModule(2), torch.randn(_pooling.shape(1)), OPS)

    @utils.each(_pooling.average_settings(1))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleAvgPool1dModule(**settings), torch.randn(_pooling.shape(1)), fusible_ops=OPS
        )

    @utils.each(_pooling.averaged_images(1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAvgPool1dModule(**_pooling.USUAL), x, fusible_ops=OPS)

    @utils.each(_pooling.averaged_integers(1))
    def test_integers(self, x):
        utils.compare_tracing_methods(SimpleAvgPool1dModule(2), x, fusible_ops=OPS)

    def test_rejects_padding_past_half_the_kernel(self):
        utils.compare_tracing_methods_error(
            SimpleAvgPool1dModule(2, padding=2), torch.randn(_pooling.shape(1)), fusible_ops=OPS
        )

    @utils.each(_pooling.average_blocks(1))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleAvgPool1dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAvgPool1dModule(2, 2, 1), x, fusible_ops=OPS)

    @utils.each(_sizes.planes(1))
    def test_global_sizes(self, x):
        utils.compare_traced(SimpleAvgPool1dModule(tuple(x.shape[2:])), x, fusible_ops=OPS)
