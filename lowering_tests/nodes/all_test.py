"""aten::all: whether no element along dimensions is zero."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::all"}


class SimpleAllModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        return torch.all(x, self.dim, self.keepdim)


class WholeAllModule(torch.nn.Module):
    def forward(self, x):
        return torch.all(x)


def all_but_the_last(length):
    """One row that is true, and one that is false in its last element only."""
    return ~_shape.only_the_last(length).flip(0)


class TestAll(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: torch.tensor([[True, False, True], [False, False, False], [True, True, True]]),
        one_at_each_position=lambda: ~torch.eye(inputs.TAIL + 1, inputs.TAIL, dtype=torch.bool),
        non_finite=lambda: torch.tensor([[1.0, inputs.NAN], [-inputs.INF, 1.0], [1.0, -0.0]]),
        product_underflows=lambda: torch.tensor([[1e-30, -1e-30], [0.25, 0.5], [0.0, 1.0]]),
        no_bits_in_common=lambda: torch.tensor([[1, 2], [256, 2**32], [-3, 0]]),
        uint8_stays_uint8=lambda: torch.tensor([[128, 2], [0, 7]], dtype=torch.uint8),
        empty_rows=lambda: torch.zeros(2, 0),
        zero_dim=lambda: torch.tensor(2.0),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleAllModule(-1), x, fusible_ops=OPS)

    @utils.each(_shape.ONE_DIM, several_kept=([2, 0], True))
    def test_dims(self, dim, keepdim):
        x = torch.ones(3, 4, 5, dtype=torch.bool)
        x[0, 1, 2] = x[2, 3, 0] = False
        utils.compare_tracing_methods(SimpleAllModule(dim, keepdim), x, fusible_ops=OPS)

    @utils.each(true=lambda: torch.rand(3, inputs.TAIL) - 2, false=lambda: all_but_the_last(inputs.TAIL))
    def test_whole(self, x):
        utils.compare_tracing_methods(WholeAllModule(), x, fusible_ops=OPS)

    @utils.each(_shape.lengths(all_but_the_last))
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleAllModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(lambda *shape: ~_sizes.true_in_the_last(*shape)))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleAllModule(dim), x, fusible_ops=OPS)
