"""aten::max_pool1d: the largest element of each window over the last dimension."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::max_pool1d"}


class SimpleMaxPool1dModule(torch.nn.Module):
    def __init__(self, kernel_size, stride=(), padding=0, dilation=1, ceil_mode=False):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.dilation, self.ceil_mode = dilation, ceil_mode

    def forward(self, x):
        return torch.max_pool1d(x, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)


class TestMaxPool1d(utils.LoweringTestCase):
    scan_windows = scan.Scan(SimpleMaxPool1dModule, OPS, **_spaces.max_pool(1))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMaxPool1dModule(2), torch.randn(_pooling.shape(1)), OPS)

    @utils.each(_pooling.max_settings(1))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleMaxPool1dModule(**settings), torch.randn(_pooling.shape(1)), fusible_ops=OPS
        )

    @utils.each(inputs.without(_pooling.max_images(1), "ties"))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleMaxPool1dModule(**_pooling.USUAL), x, fusible_ops=OPS)

    def test_rejects_padding_past_half_the_kernel(self):
        utils.compare_tracing_methods_error(
            SimpleMaxPool1dModule(2, padding=2), torch.randn(_pooling.shape(1)), fusible_ops=OPS
        )

    @utils.each(_pooling.max_blocks(1))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleMaxPool1dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleMaxPool1dModule(3, 2, 1), x, fusible_ops=OPS)
