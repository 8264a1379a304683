"""aten::grid_sampler: reads an image or a volume at the points of a grid."""

import torch
import torch.nn.functional as F

from lowering_tests import scan, utils
from lowering_tests.nodes import _sampling, _sizes, _spaces

OPS = {"aten::grid_sampler"}


class SimpleGridSamplerModule(torch.nn.Module):
    def __init__(self, mode="bilinear", padding="zeros", align_corners=False):
        super().__init__()
        self.mode, self.padding, self.align_corners = mode, padding, align_corners

    def forward(self, x, grid):
        return F.grid_sample(x, grid, self.mode, self.padding, self.align_corners)


class TestGridSampler(utils.LoweringTestCase):
    scan_modes = scan.Scan(
        SimpleGridSamplerModule,
        OPS,
        mode=list(_sampling.MODES),
        padding=list(_sampling.PADDINGS),
        align_corners=[False, True],
        x=scan.tensor((2, 3, 4, 6)),
        grid=scan.tensor((2, 9, 11, 2), values=scan.Fill("points", lambda shape, _: _sampling.grid(*shape[:-1]))),
    )
    scan_shapes = scan.Scan(
        SimpleGridSamplerModule,
        OPS,
        rank=[2, 2, 3],
        x=lambda rank: _spaces.image(rank, unbatched=False),
        grid=lambda x, rank: scan.tensor(
            (x.shape[0], *[_spaces.SIZE] * rank, rank), values=[scan.uniform(-1, 1), scan.uniform(-4, 4)]
        ),
        mode=list(_sampling.MODES),
        padding=list(_sampling.PADDINGS),
        align_corners=[False, True],
        dynamic=_spaces.sometimes({"x": (0,), "grid": (0,)}),
    )

    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleGridSamplerModule(), (torch.randn(2, 3, 4, 6), torch.rand(2, 5, 7, 2) * 2 - 1), OPS
        )

    @utils.each(_sampling.settings(*_sampling.MODES))
    def test_settings(self, *settings):
        utils.compare_tracing_methods(
            SimpleGridSamplerModule(*settings), torch.randn(2, 3, 4, 6), _sampling.grid(2, 9, 11), fusible_ops=OPS
        )

    @utils.each(_sampling.IMAGES_AND_GRIDS)
    def test_input(self, x, grid):
        utils.compare_tracing_methods(SimpleGridSamplerModule(), x, grid, fusible_ops=OPS)

    def test_nearest_rounds_half_to_even(self):
        utils.compare_tracing_methods(SimpleGridSamplerModule("nearest"), *_sampling.halfway(), fusible_ops=OPS)

    def test_square_grid_smaller_than_image(self):
        utils.compare_tracing_methods(
            SimpleGridSamplerModule("bicubic", "border"),
            torch.randn(1, 1, 4, 4),
            _sampling.grid(1, 3, 3),
            fusible_ops=OPS,
        )

    def test_one_pixel_has_nothing_to_reflect(self):
        utils.compare_tracing_methods(
            SimpleGridSamplerModule("bilinear", "reflection", True),
            torch.randn(2, 3, 1, 6),
            _sampling.grid(2, 5, 7),
            fusible_ops=OPS,
        )

    @utils.each(
        bilinear_zeros=("bilinear", "zeros", False),
        bilinear_border_align_corners=("bilinear", "border", True),
        bilinear_reflection=("bilinear", "reflection", False),
        nearest_zeros_align_corners=("nearest", "zeros", True),
        nearest_border=("nearest", "border", False),
        nearest_reflection_align_corners=("nearest", "reflection", True),
    )
    def test_volume(self, *settings):
        utils.compare_tracing_methods(
            SimpleGridSamplerModule(*settings), torch.randn(2, 2, 3, 4, 6), _sampling.grid(2, 4, 5, 7), fusible_ops=OPS
        )

    def test_rejects_bicubic_volume(self):
        utils.compare_tracing_methods_error(
            SimpleGridSamplerModule("bicubic"), torch.randn(1, 2, 3, 4, 6), _sampling.grid(1, 2, 3, 4), fusible_ops=OPS
        )

    def test_rejects_batches_that_differ(self):
        utils.compare_tracing_methods_error(
            SimpleGridSamplerModule(), torch.randn(2, 3, 4, 6), _sampling.grid(3, 5, 7), fusible_ops=OPS
        )

    @utils.each(_sizes.images(2, lambda x: [_sampling.grid(len(x), *x.shape[2:])]))
    def test_sizes(self, x, grid):
        utils.compare_traced(SimpleGridSamplerModule(), x, grid, fusible_ops=OPS)
