"""aten::_upsample_bicubic2d_aa: a cubic filter with a = -0.5 that widens when the image shrinks."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _interpolation, _sizes, _spaces

OPS = {"aten::_upsample_bicubic2d_aa"}


class SimpleUpsampleBicubic2dAaModule(torch.nn.Module):
    def __init__(self, size=None, scale=None, align_corners=False):
        super().__init__()
        self.size, self.scale, self.align_corners = size, scale, align_corners

    def forward(self, x):
        return F.interpolate(x, self.size, self.scale, "bicubic", self.align_corners, antialias=True)


class SizeAndScalesModule(torch.nn.Module):
    def forward(self, x):
        return [
            torch.ops.aten._upsample_bicubic2d_aa(x, [8, 16], align_corners, 1.7, 2.35)
            for align_corners in (False, True)
        ]


class TestUpsampleBicubic2dAa(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleUpsampleBicubic2dAaModule, OPS, **_spaces.antialiased_resize())

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleUpsampleBicubic2dAaModule(scale=2.0), torch.randn(_interpolation.shape(2)), OPS
        )

    @utils.each(_interpolation.filtered_resizes(2))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleUpsampleBicubic2dAaModule(**settings), torch.randn(_interpolation.shape(2)), fusible_ops=OPS
        )

    @utils.each(_interpolation.filtered_images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUpsampleBicubic2dAaModule(scale=2.0), x, fusible_ops=OPS)

    def test_shrinks_many_times_over(self):
        utils.compare_tracing_methods(
            SimpleUpsampleBicubic2dAaModule((4, 3)), torch.randn(1, 2, 23, 37), fusible_ops=OPS
        )

    def test_size_and_scales_together(self):
        utils.compare_tracing_methods(SizeAndScalesModule(), torch.randn(_interpolation.shape(2)), fusible_ops=OPS)

    def test_rejects_empty_output(self):
        utils.compare_tracing_methods_error(
            SimpleUpsampleBicubic2dAaModule(scale=0.1), torch.randn(_interpolation.shape(2)), fusible_ops=OPS
        )

    @utils.each(_interpolation.blocks(2, aligns=True))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleUpsampleBicubic2dAaModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.without_float16(_sizes.images(2, least=1)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleUpsampleBicubic2dAaModule(scale=2.0), x, fusible_ops=OPS)
