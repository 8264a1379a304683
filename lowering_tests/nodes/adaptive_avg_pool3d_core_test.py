"""aten::_adaptive_avg_pool3d: the Core ATen form of adaptive_avg_pool3d."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pooling, _sizes

OPS = {"aten::_adaptive_avg_pool3d"}


class SimpleAdaptiveAvgPool3dModule(torch.nn.Module):
    def __init__(self, output_size):
        super().__init__()
        self.output_size = output_size

    def forward(self, x):
        return torch.ops.aten._adaptive_avg_pool3d(x, self.output_size)


class TestAdaptiveAvgPool3d(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAdaptiveAvgPool3dModule((2, 3, 4)), torch.randn(2, 3, 4, 6, 12), OPS)

    @utils.each(_pooling.output_sizes(3))
    def test_output(self, size):
        utils.compare_tracing_methods(
            SimpleAdaptiveAvgPool3dModule(size), torch.randn(_pooling.shape(3)), fusible_ops=OPS
        )

    @utils.each(_pooling.images(3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool3dModule((3, 4, 5)), x, fusible_ops=OPS)

    def test_rejects_empty_axis(self):
        utils.compare_tracing_methods_error(
            SimpleAdaptiveAvgPool3dModule((3, 4, 5)), torch.randn(2, 3, 4, 4, 0), fusible_ops=OPS
        )

    @utils.each(_pooling.adaptive_blocks(3))
    def test_blocks(self, x, size):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool3dModule(size), x, fusible_ops=OPS)

    @utils.each(_sizes.images(3))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveAvgPool3dModule(_sizes.bins(x)), x, fusible_ops=OPS)

    @utils.each(_sizes.planes(3))
    def test_global_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveAvgPool3dModule((1, 1, 1)), x, fusible_ops=OPS)
