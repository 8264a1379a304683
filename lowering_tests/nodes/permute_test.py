"""aten::permute: reorders the dimensions."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::permute"}


class SimplePermuteModule(torch.nn.Module):
    def __init__(self, dims):
        super().__init__()
        self.dims = dims

    def forward(self, x):
        return x.permute(self.dims)


class TestPermute(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimplePermuteModule((0, 2, 3, 1)), torch.randn(2, 3, 4, 19), OPS)

    @utils.each(_shape.moved(2, 3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimplePermuteModule((2, 0, 3, 1)), x, fusible_ops=OPS)

    @utils.each(
        negative=((2, 3, 4), (-1, 0, -2)),
        equal_sizes=((3, 3, 3), (1, 2, 0)),
        identity=((2, 3), (0, 1)),
        six=((2, 3, 1, 2, 4, 2), (5, 0, 3, 2, 1, 4)),
        empty=((2, 0, 3), (2, 0, 1)),
        zero_dim=((), ()),
    )
    def test_dims(self, shape, dims):
        utils.compare_tracing_methods(SimplePermuteModule(dims), torch.randn(shape), fusible_ops=OPS)

    def test_rejects_a_repeated_dim(self):
        utils.compare_tracing_methods_error(SimplePermuteModule((0, 1, 1)), torch.randn(2, 3, 4), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimplePermuteModule((1, 0)), x, fusible_ops=OPS)
