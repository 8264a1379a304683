"""aten::upsample_trilinear3d: linear interpolation over the last three dimensions."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _interpolation, _sizes, _spaces

OPS = {"aten::upsample_trilinear3d"}


class SimpleUpsampleTrilinear3dModule(torch.nn.Module):
    def __init__(self, size=None, scale=None, align_corners=False):
        super().__init__()
        self.size, self.scale, self.align_corners = size, scale, align_corners

    def forward(self, x):
        return F.interpolate(x, self.size, self.scale, "trilinear", self.align_corners)


class SizeAndScalesModule(torch.nn.Module):
    def forward(self, x):
        return [
            torch.ops.aten.upsample_trilinear3d(x, [4, 8, 16], align_corners, 1.45, 1.7, 2.35)
            for align_corners in (False, True)
        ]


class TestUpsampleTrilinear3d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleUpsampleTrilinear3dModule, OPS, **_spaces.filtered_resize(3))

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleUpsampleTrilinear3dModule(scale=2.0), torch.randn(_interpolation.shape(3)), OPS
        )

    @utils.each(_interpolation.filtered_resizes(3))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleUpsampleTrilinear3dModule(**settings), torch.randn(_interpolation.shape(3)), fusible_ops=OPS
        )

    @utils.each(_interpolation.filtered_images(3))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUpsampleTrilinear3dModule(scale=2.0), x, fusible_ops=OPS)

    def test_size_and_scales_together(self):
        utils.compare_tracing_methods(SizeAndScalesModule(), torch.randn(_interpolation.shape(3)), fusible_ops=OPS)

    def test_rejects_empty_output(self):
        utils.compare_tracing_methods_error(
            SimpleUpsampleTrilinear3dModule(scale=0.1), torch.randn(_interpolation.shape(3)), fusible_ops=OPS
        )

    @utils.each(_interpolation.blocks(3, aligns=True))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleUpsampleTrilinear3dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(3, least=1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleUpsampleTrilinear3dModule(scale=2.0), x, fusible_ops=OPS)
