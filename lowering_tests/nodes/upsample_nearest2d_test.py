"""aten::upsample_nearest2d: output `i` copies input `floor(i / scale)` on each axis."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _interpolation, _sizes, _spaces

OPS = {"aten::upsample_nearest2d"}


class SimpleUpsampleNearest2dModule(torch.nn.Module):
    def __init__(self, size=None, scale=None):
        super().__init__()
        self.size, self.scale = size, scale

    def forward(self, x):
        return F.interpolate(x, self.size, self.scale, "nearest")


class SizeAndScalesModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.upsample_nearest2d(x, [8, 16], 1.7, 2.35)


class TestUpsampleNearest2d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleUpsampleNearest2dModule, OPS, **_spaces.nearest_resize(2))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleUpsampleNearest2dModule(scale=2.0), torch.randn(_interpolation.shape(2)), OPS)

    @utils.each(_interpolation.resizes(2))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleUpsampleNearest2dModule(**settings), torch.randn(_interpolation.shape(2)), fusible_ops=OPS
        )

    @utils.each(_interpolation.copied_images(2))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUpsampleNearest2dModule(scale=3.0), x, fusible_ops=OPS)

    @utils.each(
        one_scale=((5, 5), {"scale": 1.7}),
        whole_scales=((3, 4), {"scale": (4.0, 3.0)}),
        up_and_down=((3, 8), {"size": 6}),
        halved=((8, 6), {"scale": 0.5}),
        unchanged=((5, 7), {"size": (5, 7)}),
        large_output=((9, 11), {"scale": (7.31, 6.17)}),
    )
    def test_shape(self, extent, settings):
        utils.compare_tracing_methods(
            SimpleUpsampleNearest2dModule(**settings), torch.randn(1, 2, *extent), fusible_ops=OPS
        )

    def test_size_and_scales_together(self):
        utils.compare_tracing_methods(SizeAndScalesModule(), torch.randn(_interpolation.shape(2)), fusible_ops=OPS)

    def test_scale_too_small_to_add_a_row_copies_the_rows(self):
        utils.compare_tracing_methods(
            SimpleUpsampleNearest2dModule(scale=(1.25, 2.0)), torch.randn(1, 1, 2, 1), fusible_ops=OPS
        )

    def test_dynamic_shapes(self):
        shapes = utils.Shapes(min=(1, 3, 4, 5), max=(4, 3, 12, 16))
        utils.compare_tracing_methods(
            SimpleUpsampleNearest2dModule(scale=2.0), torch.randn(2, 3, 7, 9), fusible_ops=OPS, dynamic_shapes=shapes
        )

    def test_rejects_empty_output(self):
        utils.compare_tracing_methods_error(
            SimpleUpsampleNearest2dModule(scale=0.1), torch.randn(_interpolation.shape(2)), fusible_ops=OPS
        )

    @utils.each(_interpolation.blocks(2))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleUpsampleNearest2dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(2, least=1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleUpsampleNearest2dModule(scale=2.0), x, fusible_ops=OPS)
