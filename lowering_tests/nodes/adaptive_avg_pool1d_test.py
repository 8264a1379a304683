"""aten::adaptive_avg_pool1d: means over the last dimension, in windows that overlap if sizes do not divide."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::adaptive_avg_pool1d"}


class SimpleAdaptiveAvgPool1dModule(torch.nn.Module):
    def __init__(self, output_size):
        super().__init__()
        self.output_size = output_size

    def forward(self, x):
        return F.adaptive_avg_pool1d(x, self.output_size)


class TestAdaptiveAvgPool1d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleAdaptiveAvgPool1dModule, OPS, **_spaces.adaptive_pool(1))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAdaptiveAvgPool1dModule((4,)), torch.randn(2, 3, 12), OPS)

    @utils.each(_pooling.output_sizes(1))
    def test_output(self, size):
        utils.compare_tracing_methods(
            SimpleAdaptiveAvgPool1dModule(size), torch.randn(_pooling.shape(1)), fusible_ops=OPS
        )

    @utils.each(_pooling.averaged_images(1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool1dModule((5,)), x, fusible_ops=OPS)

    def test_rejects_empty_axis(self):
        utils.compare_tracing_methods_error(SimpleAdaptiveAvgPool1dModule((5,)), torch.randn(2, 3, 0), fusible_ops=OPS)

    @utils.each(_pooling.adaptive_blocks(1))
    def test_blocks(self, x, size):
        utils.compare_tracing_methods(SimpleAdaptiveAvgPool1dModule(size), x, fusible_ops=OPS)

    @utils.each(_sizes.images(1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveAvgPool1dModule(_sizes.bins(x)), x, fusible_ops=OPS)

    @utils.each(_sizes.planes(1))
    def test_global_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveAvgPool1dModule((1,)), x, fusible_ops=OPS)
