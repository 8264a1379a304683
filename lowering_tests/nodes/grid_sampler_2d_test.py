"""aten::grid_sampler_2d: the Core ATen form of grid_sampler, for images."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _sampling, _sizes

OPS = {"aten::grid_sampler_2d"}


class SimpleGridSampler2dModule(torch.nn.Module):
    def __init__(self, mode="bilinear", padding="zeros", align_corners=False):
        super().__init__()
        self.mode, self.padding = _sampling.MODES.index(mode), _sampling.PADDINGS.index(padding)
        self.align_corners = align_corners

    def forward(self, x, grid):
        return torch.grid_sampler_2d(x, grid, self.mode, self.padding, self.align_corners)


class TestGridSampler2d(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleGridSampler2dModule(), (torch.randn(2, 3, 4, 6), torch.rand(2, 5, 7, 2) * 2 - 1), OPS
        )

    @utils.each(_sampling.settings(*_sampling.MODES))
    def test_settings(self, *settings):
        utils.compare_tracing_methods(
            SimpleGridSampler2dModule(*settings), torch.randn(2, 3, 4, 6), _sampling.grid(2, 9, 11), fusible_ops=OPS
        )

    @utils.each(_sampling.IMAGES_AND_GRIDS)
    def test_input(self, x, grid):
        utils.compare_tracing_methods(SimpleGridSampler2dModule(), x, grid, fusible_ops=OPS)

    def test_nearest_rounds_half_to_even(self):
        utils.compare_tracing_methods(SimpleGridSampler2dModule("nearest"), *_sampling.halfway(), fusible_ops=OPS)

    def test_rejects_batches_that_differ(self):
        utils.compare_tracing_methods_error(
            SimpleGridSampler2dModule(), torch.randn(2, 3, 4, 6), _sampling.grid(3, 5, 7), fusible_ops=OPS
        )

    @utils.each(_sizes.images(2, lambda x: [_sampling.grid(len(x), *x.shape[2:])]))
    def test_sizes(self, x, grid):
        utils.compare_traced(SimpleGridSampler2dModule(), x, grid, fusible_ops=OPS)
