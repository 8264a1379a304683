"""aten::any: whether some element along dimensions is not zero."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _shape, _sizes

OPS = {"aten::any"}


class SimpleAnyModule(torch.nn.Module):
    def __init__(self, dim, keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        return torch.any(x, self.dim, self.keepdim)


class SimpleAnyAllModule(torch.nn.Module):
    def forward(self, x):
        return torch.any(x)


class TestAny(utils.LoweringTestCase):
    @utils.each(
        ordinary=lambda: torch.tensor([[False, True, False], [False, False, False], [True, True, True]]),
        one_at_each_position=lambda: torch.eye(inputs.TAIL + 1, inputs.TAIL, dtype=torch.bool),
        transposed=lambda: torch.eye(3, 5, dtype=torch.bool).t(),
        non_finite=lambda: torch.tensor([[0.0, inputs.NAN], [-inputs.INF, 0.0], [0.0, -0.0]]),
        fractions=lambda: torch.tensor([[0.0, 0.25], [1e-30, 0.0], [0.0, 0.0]]),
        values_that_cancel=lambda: torch.tensor([[-3, 3], [0, -1], [0, 0]]),
        low_bits_all_zero=lambda: torch.tensor([[256, 0], [0, 2**32], [0, 0]]),
        uint8_stays_uint8=lambda: torch.tensor([[128, 128], [0, 7], [0, 0]], dtype=torch.uint8),
        count_of_256=lambda: torch.ones(2, 256, dtype=torch.bool),
        long_row=lambda: torch.arange(_shape.LONG) == torch.tensor([[_shape.LONG - 1], [-1]]),
        empty_rows=lambda: torch.zeros(2, 0),
        zero_dim=lambda: torch.tensor(2.0),
    )
    def test_rows(self, x):
        utils.compare_tracing_methods(SimpleAnyModule(-1), x, fusible_ops=OPS)

    @utils.each(
        _shape.ONE_DIM,
        several=([0, -1], False),
        several_kept=([2, 1], True),
        all_kept=([0, 1, 2], True),
        empty_list_means_none=((), False),
    )
    def test_dims(self, dim, keepdim):
        x = torch.zeros(3, 4, 5, dtype=torch.bool)
        x[0, 1, 2] = x[2, 3, 0] = True
        utils.compare_tracing_methods(SimpleAnyModule(dim, keepdim), x, fusible_ops=OPS)

    @utils.each(
        only_the_last=lambda: torch.arange(3 * inputs.TAIL).view(3, inputs.TAIL) == 3 * inputs.TAIL - 1,
        nothing=lambda: torch.zeros(3, inputs.TAIL),
        negative_fraction=lambda: torch.tensor([0.0, -0.25]),
        empty=lambda: torch.zeros(2, 0),
    )
    def test_all(self, x):
        utils.compare_tracing_methods(SimpleAnyAllModule(), x, fusible_ops=OPS)

    def test_rejects_a_dim_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleAnyModule(2), inputs.booleans(3, 4), fusible_ops=OPS)

    @utils.each(_shape.lengths(_shape.only_the_last))
    def test_length(self, x, dim):
        utils.compare_tracing_methods(SimpleAnyModule(dim), x, fusible_ops=OPS)

    @utils.each(_sizes.along_a_dim(_sizes.true_in_the_last))
    def test_sizes(self, x, dim):
        utils.compare_traced(SimpleAnyModule(dim), x, fusible_ops=OPS)
