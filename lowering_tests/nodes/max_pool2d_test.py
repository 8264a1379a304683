"""aten::max_pool2d: the largest element of each window over the last two dimensions."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::max_pool2d"}


class SimpleMaxPool2dModule(torch.nn.Module):
    def __init__(self, kernel_size, stride=(), padding=0, dilation=1, ceil_mode=False):
        super().__init__()
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.dilation, self.ceil_mode = dilation, ceil_mode

    def forward(self, x):
        return torch.max_pool2d(x, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode)


class TestMaxPool2d(utils.LoweringTestCase):
    scan_windows = scan.Scan(SimpleMaxPool2dModule, OPS, **_spaces.max_pool(2))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMaxPool2dModule(2), torch.randn(_pooling.shape(2)), OPS)

    @utils.each(_pooling.max_settings(2))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleMaxPool2dModule(**settings), torch.randn(_pooling.shape(2)), fusible_ops=OPS
        )

    @utils.each(inputs.without(_pooling.max_images(2), "ties"), _pooling.max_integers(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleMaxPool2dModule(**_pooling.USUAL), x, fusible_ops=OPS)

    def test_ceil_mode_lets_the_only_window_overhang(self):
        utils.compare_tracing_methods(
            SimpleMaxPool2dModule(3, 2, ceil_mode=True), torch.randn(1, 2, 5, 2), fusible_ops=OPS
        )

    def test_dynamic_shapes_down_to_one_overhanging_window(self):
        shapes = utils.Shapes(min=(1, 1, 1, 1), max=(1, 1, 5, 5))
        utils.compare_tracing_methods(
            SimpleMaxPool2dModule((1, 2), ceil_mode=True),
            torch.randn(1, 1, 3, 3),
            fusible_ops=OPS,
            dynamic_shapes=shapes,
        )

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16))
        utils.compare_tracing_methods(
            SimpleMaxPool2dModule(3, 2, 1, ceil_mode=True),
            torch.randn(2, 3, 7, 9),
            fusible_ops=OPS,
            dynamic_shapes=shapes,
        )

    def test_rejects_padding_past_half_the_kernel(self):
        utils.compare_tracing_methods_error(
            SimpleMaxPool2dModule(2, padding=2), torch.randn(_pooling.shape(2)), fusible_ops=OPS
        )

    @utils.each(_pooling.max_blocks(2))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleMaxPool2dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(2, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleMaxPool2dModule(3, 2, 1), x, fusible_ops=OPS)
