"""aten::upsample_nearest1d: output `i` copies input `floor(i / scale)` on each axis."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _interpolation, _sizes, _spaces

OPS = {"aten::upsample_nearest1d"}


class SimpleUpsampleNearest1dModule(torch.nn.Module):
    def __init__(self, size=None, scale=None):
        super().__init__()
        self.size, self.scale = size, scale

    def forward(self, x):
        return F.interpolate(x, self.size, self.scale, "nearest")


class SizeAndScalesModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.upsample_nearest1d(x, [16], 2.35)


class TestUpsampleNearest1d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleUpsampleNearest1dModule, OPS, **_spaces.nearest_resize(1))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleUpsampleNearest1dModule(scale=2.0), torch.randn(_interpolation.shape(1)), OPS)

    @utils.each(_interpolation.resizes(1))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleUpsampleNearest1dModule(**settings), torch.randn(_interpolation.shape(1)), fusible_ops=OPS
        )

    @utils.each(_interpolation.copied_images(1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUpsampleNearest1dModule(scale=3.0), x, fusible_ops=OPS)

    def test_size_and_scales_together(self):
        utils.compare_tracing_methods(SizeAndScalesModule(), torch.randn(_interpolation.shape(1)), fusible_ops=OPS)

    def test_rejects_empty_output(self):
        utils.compare_tracing_methods_error(
            SimpleUpsampleNearest1dModule(scale=0.1), torch.randn(_interpolation.shape(1)), fusible_ops=OPS
        )

    @utils.each(_interpolation.blocks(1))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleUpsampleNearest1dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(1, least=1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleUpsampleNearest1dModule(scale=2.0), x, fusible_ops=OPS)
