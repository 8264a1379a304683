"""aten::adaptive_max_pool3d: maxima and their places, in adaptive windows over the last three dimensions."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _pooling, _sizes, _spaces

OPS = {"aten::adaptive_max_pool3d"}


class SimpleAdaptiveMaxPool3dModule(torch.nn.Module):
    def __init__(self, output_size):
        super().__init__()
        self.output_size = output_size

    def forward(self, x):
        return torch.ops.aten.adaptive_max_pool3d(x, self.output_size)


class TestAdaptiveMaxPool3d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleAdaptiveMaxPool3dModule, OPS, **_spaces.adaptive_pool(3))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAdaptiveMaxPool3dModule((2, 3, 4)), torch.randn(2, 3, 4, 6, 12), OPS)

    @utils.each(_pooling.output_sizes(3))
    def test_output(self, size):
        utils.compare_tracing_methods(
            SimpleAdaptiveMaxPool3dModule(size), torch.randn(_pooling.shape(3)), fusible_ops=OPS
        )

    @utils.each(_pooling.max_images(3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAdaptiveMaxPool3dModule((3, 4, 5)), x, fusible_ops=OPS)

    def test_rejects_empty_axis(self):
        utils.compare_tracing_methods_error(
            SimpleAdaptiveMaxPool3dModule((3, 4, 5)), torch.randn(2, 3, 4, 4, 0), fusible_ops=OPS
        )

    @utils.each(_pooling.adaptive_blocks(3))
    def test_blocks(self, x, size):
        utils.compare_tracing_methods(SimpleAdaptiveMaxPool3dModule(size), x, fusible_ops=OPS)

    @utils.each(_sizes.images(3))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAdaptiveMaxPool3dModule(_sizes.bins(x)), x, fusible_ops=OPS)
