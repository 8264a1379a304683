"""aten::_adaptive_avg_pool2d: the Core ATen form of adaptive_avg_pool2d."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pooling, _sizes

OPS = {"aten::_adaptive_avg_pool2d"}


class SimpleAdaptiveAvgPool2dModule(torch.nn.Module):
    def __init__(self, output_size):
        super().__init__()
        self.output_size = output_size

    def forward(self, x):
        return torch.ops.aten._adaptive_avg_pool2d(x, self.output_size)


class TestAdaptiveAvgPool2d(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAdaptiveAvgPool2dModule((3, 4)), torch.randn(2, 3, 6, 12), OPS)

    @utils.each(_pooling.output_sizes(2))
    def test_output(self, size):
        utils.compare_tracing_methods(
            SimpleAdaptiveAvgPool2dModule(size), torch.randn(_pooling.shape(2)), fusible_ops=OPS
        )

    @utils.each(_pooling.images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool2dModule((4, 5)), x, fusible_ops=OPS)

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
