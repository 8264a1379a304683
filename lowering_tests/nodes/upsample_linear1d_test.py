"""aten::upsample_linear1d: linear interpolation over the last dimension."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _interpolation, _sizes, _spaces

OPS = {"aten::upsample_linear1d"}


class SimpleUpsampleLinear1dModule(torch.nn.Module):
    def __init__(self, size=None, scale=None, align_corners=False):
        super().__init__()
        self.size, self.scale, self.align_corners = size, scale, align_corners

    def forward(self, x):
        return F.interpolate(x, self.size, self.scale, "linear", self.align_corners)


class SizeAndScalesModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.upsample_linear1d(x, [16], False, 2.35)


class TestUpsampleLinear1d(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleUpsampleLinear1dModule, OPS, **_spaces.filtered_resize(1))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleUpsampleLinear1dModule(scale=2.0), torch.randn(_interpolation.shape(1)), OPS)

    @utils.each(_interpolation.filtered_resizes(1))
    def test_settings(self, **settings):
        utils.compare_tracing_methods(
            SimpleUpsampleLinear1dModule(**settings), torch.randn(_interpolation.shape(1)), fusible_ops=OPS
        )

    @utils.each(_interpolation.filtered_images(1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUpsampleLinear1dModule(scale=2.0), x, fusible_ops=OPS)

    def test_size_and_scales_together(self):
        utils.compare_tracing_methods(SizeAndScalesModule(), torch.randn(_interpolation.shape(1)), fusible_ops=OPS)

    def test_rejects_empty_output(self):
        utils.compare_tracing_methods_error(
            SimpleUpsampleLinear1dModule(scale=0.1), torch.randn(_interpolation.shape(1)), fusible_ops=OPS
        )

    @utils.each(_interpolation.blocks(1, aligns=True))
    def test_blocks(self, x, **settings):
        utils.compare_tracing_methods(SimpleUpsampleLinear1dModule(**settings), x, fusible_ops=OPS)

    @utils.each(_sizes.images(1, least=1))
    def test_sizes(self, x):
        utils.compare_traced(SimpleUpsampleLinear1dModule(scale=2.0), x, fusible_ops=OPS)
