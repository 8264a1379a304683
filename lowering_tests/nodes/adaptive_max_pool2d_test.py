"""aten::adaptive_max_pool2d: maxima and their places, in adaptive windows over the last two dimensions."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::adaptive_max_pool2d"}


class SimpleAdaptiveMaxPool2dModule(torch.nn.Module):
    def __init__(self, output_size):
        super().__init__()
        self.output_size = output_size

    def forward(self, x):
        return torch.ops.aten.adaptive_max_pool2d(x, self.output_size)


class TestAdaptiveMaxPool2d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleAdaptiveMaxPool2dModule, OPS, **_spaces.adaptive_pool(2))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAdaptiveMaxPool2dModule((3, 4)), torch.randn(2, 3, 6, 12), OPS)

    @utils.each(_pooling.output_sizes(2))
    def test_output(self, size):
        utils.compare_tracing_methods(
            SimpleAdaptiveMaxPool2dModule(size), torch.randn(_pooling.shape(2)), fusible_ops=OPS
        )

    @utils.each(_pooling.max_images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAdaptiveMaxPool2dModule((4, 5)), x, fusible_ops=OPS)

    def test_rejects_empty_axis(self):
        utils.compare_tracing_methods_error(
            SimpleAdaptiveMaxPool2dModule((4, 5)), torch.randn(2, 3, 4, 0), fusible_ops=OPS
        )

    @utils.each(_pooling.adaptive_blocks(2))
    def test_blocks(self, x, size):
        utils.compare_tracing_methods(SimpleAdaptiveMaxPool2dModule(size), x, fusible_ops=OPS)

    @utils.each(_sizes.images(2))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveMaxPool2dModule(_sizes.bins(x)), x, fusible_ops=OPS)
