"""aten::split: pieces of one size, and a shorter last piece if it does not divide."""

import torch

from lowering_tests import scan, utils
from lowering_tests.nodes import _shape, _sizes, _spaces

OPS = {"aten::split"}


class SimpleSplitModule(torch.nn.Module):
    def __init__(self, size, dim=0):
        super().__init__()
        self.size, self.dim = size, dim

    def forward(self, x):
        return torch.split(x, self.size, self.dim)


class TestSplit(utils.LoweringTestCase):
    scan_sizes = scan.Scan(SimpleSplitModule, OPS, x=_spaces.any_tensor(), dim=_spaces.dim, size=range(1, 7))

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSplitModule(2), torch.randn(6, 19), OPS)

    @utils.each(_shape.moved(3, 5, 4))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSplitModule(2, 1), x, fusible_ops=OPS)

    @utils.each(
        short_last=((7, 2), 3, 0),
        negative_dim=((8, 8, 8), 3, -2),
        single_elements=((2, 3), 1, 1),
        size_past_the_length=((3, 2), 5, 0),
        empty=((0, 3), 2, 0),
    )
    def test_pieces(self, shape, size, dim):
        utils.compare_tracing_methods(SimpleSplitModule(size, dim), torch.randn(shape), fusible_ops=OPS)

    def test_rejects_a_size_of_zero(self):
        utils.compare_tracing_methods_error(SimpleSplitModule(0), torch.randn(4, 3), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSplitModule(x.shape[1] - 1, 1), x, fusible_ops=OPS)
