"""aten::unbind: every slice along a dimension, without that dimension."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _shape

OPS = {"aten::unbind"}


class SimpleUnbindModule(torch.nn.Module):
    def __init__(self, dim=0):
        super().__init__()
        self.dim = dim

    def forward(self, x):
        return torch.unbind(x, self.dim)


class UnpackedUnbindModule(torch.nn.Module):
    def forward(self, x):
        query, _, value = x.unbind(1)
        return value - query


class TestUnbind(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleUnbindModule(), torch.randn(3, 19), OPS)

    @utils.each(_shape.moved(2, 3, 4, 5))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleUnbindModule(1), x, fusible_ops=OPS)

    @utils.each(
        negative_dim=((2, 4, 3), -1),
        last_of_a_cube=((3, 3, 3), -1),
        second_to_last=((3, 3, 3), -2),
        one_slice=((3, 1, 2), 1),
        other_ones_stay=((1, 3, 1), 1),
        to_zero_dim=((3,), 0),
        empty_slices=((2, 0), 0),
    )
    def test_slices(self, shape, dim):
        utils.compare_tracing_methods(SimpleUnbindModule(dim), torch.randn(shape), fusible_ops=OPS)

    def test_unpacked(self):
        utils.compare_tracing_methods(UnpackedUnbindModule(), torch.randn(2, 3, 5), fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleUnbindModule(2), torch.randn(4, 3), fusible_ops=OPS)
