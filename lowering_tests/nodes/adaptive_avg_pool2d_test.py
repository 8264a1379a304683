"""aten::adaptive_avg_pool2d: means over the last two dimensions, in windows that overlap if sizes do not divide."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::adaptive_avg_pool2d"}


class SimpleAdaptiveAvgPool2dModule(torch.nn.Module):
    def __init__(self, output_size):
        super().__init__()
        self.output_size = output_size

    def forward(self, x):
        return F.adaptive_avg_pool2d(x, self.output_size)


class TestAdaptiveAvgPool2d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleAdaptiveAvgPool2dModule, OPS, **_spaces.adaptive_pool(2))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAdaptiveAvgPool2dModule((3, 4)), torch.randn(2, 3, 6, 12), OPS)

    @utils.each(_pooling.output_sizes(2))
    def test_output(self, size):
        utils.compare_tracing_methods(
            SimpleAdaptiveAvgPool2dModule(size), torch.randn(_pooling.shape(2)), fusible_ops=OPS
        )

    @utils.each(_pooling.averaged_images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool2dModule((4, 5)), x, fusible_ops=OPS)

    @utils.each(
        square=((8, 8), (4, 4)),
        square_does_not_divide=((10, 10), (7, 7)),
        non_square_input=((6, 11), (3, 3)),
        non_square_output=((8, 8), (5, 2)),
        large_to_one=((33, 35), (1, 1)),
    )
    def test_shape(self, extent, size):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool2dModule(size), torch.randn(2, 3, *extent), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16))
        utils.compare_tracing_methods(
            SimpleAdaptiveAvgPool2dModule((1, 1)), torch.randn(2, 3, 7, 9), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_empty_axis(self):
        utils.compare_tracing_methods_error(
            SimpleAdaptiveAvgPool2dModule((4, 5)), torch.randn(2, 3, 4, 0), fusible_ops=OPS
        )

    @utils.each(_pooling.adaptive_blocks(2))
    def test_blocks(self, x, size):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool2dModule(size), x, fusible_ops=OPS)

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveAvgPool2dModule(_sizes.bins(x)), x, fusible_ops=OPS)

    @utils.each(_sizes.planes(2))
    def test_global_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveAvgPool2dModule((1, 1)), x, fusible_ops=OPS)
