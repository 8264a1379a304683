"""aten::_upsample_nearest_exact2d: output `i` copies input `floor((i + 0.5) / scale)` on each axis."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _interpolation, _sizes, _spaces

OPS = {"aten::_upsample_nearest_exact2d"}


class SimpleUpsampleNearestExact2dModule(torch.nn.Module):
    def __init__(self, size=None, scale=None):
        super().__init__()
        self.size, self.scale = size, scale

    def forward(self, x):
        return F.interpolate(x, self.size, self.scale, "nearest-exact")


class SizeAndScalesModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten._upsample_nearest_exact2d(x, [8, 16], 1.7, 2.35)


class TestUpsampleNearestExact2d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleUpsampleNearestExact2dModule, OPS, **_spaces.nearest_resize(2, exact=True))

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleUpsampleNearestExact2dModule(scale=2.0), torch.randn(_interpolation.shape(2)), OPS
        )

    @utils.each(_interpolation.resizes(2))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleUpsampleNearestExact2dModule(**settings), torch.randn(_interpolation.shape(2)), fusible_ops=OPS
        )

    @utils.each(_interpolation.copied_images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUpsampleNearestExact2dModule(scale=3.0), x, fusible_ops=OPS)

    def test_halfway_takes_the_later_element(self):
        utils.compare_tracing_methods(
            SimpleUpsampleNearestExact2dModule(scale=0.5), torch.randn(1, 2, 6, 8), fusible_ops=OPS
        )

    def test_size_and_scales_together(self):
        utils.compare_tracing_methods(SizeAndScalesModule(), torch.randn(_interpolation.shape(2)), fusible_ops=OPS)

    def test_rejects_empty_output(self):
        utils.compare_tracing_methods_error(
            SimpleUpsampleNearestExact2dModule(scale=0.1), torch.randn(_interpolation.shape(2)), fusible_ops=OPS
        )

    @utils.each(_interpolation.blocks(2))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleUpsampleNearestExact2dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(2, least=1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleUpsampleNearestExact2dModule(scale=2.0), x, fusible_ops=OPS)
