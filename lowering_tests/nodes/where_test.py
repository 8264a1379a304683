"""aten::where: x where the condition holds, else y; what is not chosen has no effect."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import INF, TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::where"}


class SimpleWhereModule(torch.nn.Module):
    def forward(self, condition, x, y):
        return torch.where(condition, x, y)


class ScalarWhereModule(torch.nn.Module):
    def __init__(self, other):
        super().__init__()
        self.other = other

    def forward(self, condition, x):
        return torch.where(condition, x, self.other), torch.where(condition, self.other, x)


class TwoScalarsWhereModule(torch.nn.Module):
    def __init__(self, chosen, other):
        super().__init__()
        self.chosen, self.other = chosen, other

    def forward(self, condition):
        return torch.where(condition, self.chosen, self.other)


class TestWhere(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleWhereModule(), (inputs.booleans(3, TAIL), *pointwise.plain_pair()), OPS)

    @utils.each(
        inputs.without(pointwise.BINARY, "boundaries"),
        inputs.PROMOTION,
        pointwise.BOOLS,
        inputs.only(inputs.BINARY_INTEGERS, "uint8", "int64_past_2_53"),
    )
    def test_values(self, x, y):
        condition = inputs.booleans(*torch.broadcast_shapes(x.shape, y.shape), 1).squeeze(-1)
        utils.compare_tracing_methods(SimpleWhereModule(), torch.stack([condition, ~condition]), x, y, fusible_ops=OPS)

    @utils.each(
        row=lambda: torch.tensor([True, False, False, True]),
        column=lambda: torch.tensor([[True], [False], [False], [True]]),
        transposed=lambda: torch.ones(4, 4, dtype=torch.bool).triu().t(),
        zero_dim=lambda: torch.tensor(False),
    )
    def test_condition(self, condition):
        utils.compare_tracing_methods(
            SimpleWhereModule(), condition, torch.randn(4, 4), torch.randn(4, 4), fusible_ops=OPS
        )

    @utils.each(
        inputs.only(pointwise.SCALARS, "float", "integers_with_int", "integers_with_float", "int_past_2_53"),
        infinity=lambda: (pointwise.plain(), -INF),
    )
    def test_scalar(self, x, other):
        utils.compare_tracing_methods(ScalarWhereModule(other), torch.arange(x.shape[-1]) % 2 == 0, x, fusible_ops=OPS)

    @utils.each(floats=(1.5, -2.0), ints=(3, -4))
    def test_two_scalars(self, chosen, other):
        utils.compare_tracing_methods(TwoScalarsWhereModule(chosen, other), inputs.booleans(TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(
            SimpleWhereModule(), inputs.booleans(3), torch.randn(3, 4), torch.randn(4), fusible_ops=OPS
        )

    def test_float_condition(self):
        utils.compare_tracing_methods_error(
            SimpleWhereModule(), torch.ones(3), torch.randn(3), torch.randn(3), fusible_ops=OPS
        )

    @utils.each(inputs.operands(inputs.booleans, torch.randn, torch.randn))
    def test_operands(self, condition, x, y):
        utils.compare_tracing_methods(SimpleWhereModule(), condition, x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.booleans, torch.randn, torch.randn, millions=True))
    def test_sizes(self, x, y, z):
        utils.compare_traced(SimpleWhereModule(), x, y, z, fusible_ops=OPS)
