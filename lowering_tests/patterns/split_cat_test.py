"""split, cat: the identity only with every part, in order, along the same dimension."""

import torch

from lowering_tests import utils

OPS = {"aten::split", "aten::cat"}


class SplitCatModule(torch.nn.Module):
    def __init__(self, order, dim):
        super().__init__()
        self.order, self.dim = order, dim

    def forward(self, x):
        parts = x.split(2, 1)
        return torch.cat([parts[self.order[0]], parts[self.order[1]]], self.dim)


class TestSplitCat(utils.LoweringTestCase):
    @utils.each(ordinary=((1, 0), 1), in_order=((0, 1), 1), one_part_twice=((0, 0), 1), other_dimension=((0, 1), 0))
    def test_parts(self, order, dim):
        utils.compare_tracing_methods(SplitCatModule(order, dim), torch.randn(4, 4, 3), fusible_ops=OPS)
