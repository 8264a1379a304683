"""aten::unfold: sliding windows along a dimension, with each window's elements in a new last one."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::unfold"}


class SimpleUnfoldModule(torch.nn.Module):
    def __init__(self, dim, size, step):
        super().__init__()
        self.dim, self.size, self.step = dim, size, step

    def forward(self, x):
        return x.unfold(self.dim, self.size, self.step)


class TestUnfold(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleUnfoldModule(1, 4, 3), torch.randn(3, 19), OPS)

    @utils.each(_shape.moved(2, 3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUnfoldModule(2, 2, 1), x, fusible_ops=OPS)

    @utils.each(
        first_dim=(0, 2, 1),
        negative_dim_with_a_rest=(-2, 3, 3),
        gaps=(1, 2, 5),
        one_window=(2, 5, 2),
        empty_windows=(1, 0, 3),
    )
    def test_windows(self, dim, size, step):
        utils.compare_tracing_methods(SimpleUnfoldModule(dim, size, step), torch.randn(3, 8, 5), fusible_ops=OPS)

    def test_empty_batch(self):
        utils.compare_tracing_methods(SimpleUnfoldModule(1, 2, 1), torch.randn(0, 5), fusible_ops=OPS)

    def test_rejects_a_window_that_is_too_long(self):
        utils.compare_tracing_methods_error(SimpleUnfoldModule(1, 4, 1), torch.randn(5, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleUnfoldModule(1, 2, 1), x, fusible_ops=OPS)
