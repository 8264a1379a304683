"""aten::split_with_sizes: pieces of the listed sizes."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::split_with_sizes"}


class SimpleSplitWithSizesModule(torch.nn.Module):
    def __init__(self, sizes, dim=0):
        super().__init__()
        self.sizes, self.dim = sizes, dim

    def forward(self, x):
        return torch.split_with_sizes(x, self.sizes, self.dim)


class TestSplitWithSizes(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSplitWithSizesModule([2, 4]), torch.randn(6, 19), OPS)

    @utils.each(_shape.moved(3, 6, 4))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSplitWithSizesModule([1, 3, 2], 1), x, fusible_ops=OPS)

    @utils.each(
        negative_dim=((5, 5, 5), [4, 1], -2),
        one=((3, 2), [3], 0),
        an_empty_one=((5, 2), [2, 0, 3], 0),
        of_an_empty_tensor=((0, 3), [1, 2], 1),
    )
    def test_pieces(self, shape, sizes, dim):
        utils.compare_tracing_methods(SimpleSplitWithSizesModule(sizes, dim), torch.randn(shape), fusible_ops=OPS)

    @utils.each(too_little=[2, 3], too_much=[4, 3])
    def test_rejects(self, sizes):
        utils.compare_tracing_methods_error(SimpleSplitWithSizesModule(sizes), torch.randn(6, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSplitWithSizesModule([x.shape[0] - 1, 1]), x, fusible_ops=OPS)
