"""aten::div: true division, or rounded toward zero or down."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::div"}
ROUNDED = inputs.only(
    pointwise.DIVISION,
    "broadcast",
    "nan",
    "boundaries",
    "signs",
    "uint8",
    "int32_past_2_24",
    "int64_past_2_53",
    "int_with_float",
    "inexact_multiples",
) | {"past_2_31": lambda: (torch.tensor([1e10, -3e12, 7e20]), torch.tensor([3.0]))}


class SimpleDivModule(torch.nn.Module):
    def __init__(self, mode=None):
        super().__init__()
        self.mode = mode

    def forward(self, x, y):
        return torch.div(x, y, rounding_mode=self.mode)


class ScalarDivModule(pointwise.WithScalar):
    def forward(self, x):
        return x / self.scalar


class ScalarOverloadDivModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.div.Scalar(x, -1.5)


class RoundedScalarDivModule(torch.nn.Module):
    def __init__(self, mode):
        super().__init__()
        self.mode = mode

    def forward(self, x):
        return torch.ops.aten.div.Scalar_mode(x, -2, rounding_mode=self.mode)


class InPlaceDivModule(torch.nn.Module):
    def forward(self, x, y):
        return x.div_(y)


class TestDiv(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleDivModule(), pointwise.uneven_division(), OPS)

    @utils.each(pointwise.ARITHMETIC, integers_by_zero=lambda: (pointwise.whole(-1, 1), torch.tensor([0])))
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleDivModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS, zero=lambda: (pointwise.whole(-1, 1, torch.float32), 0))
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarDivModule(scalar), x, fusible_ops=OPS)

    @utils.each(ROUNDED)
    def test_trunc(self, x, y):
        utils.compare_tracing_methods(SimpleDivModule("trunc"), x, y, fusible_ops=OPS)

    @utils.each(ROUNDED)
    def test_floor(self, x, y):
        utils.compare_tracing_methods(SimpleDivModule("floor"), x, y, fusible_ops=OPS)

    def test_scalar_overload(self):
        utils.compare_tracing_methods(ScalarOverloadDivModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(
        trunc_floats=("trunc", torch.float32),
        trunc_integers=("trunc", torch.int32),
        floor_floats=("floor", torch.float32),
        floor_integers=("floor", torch.int64),
    )
    def test_rounded_scalar(self, mode, dtype):
        utils.compare_tracing_methods(RoundedScalarDivModule(mode), pointwise.whole(-7, 7, dtype), fusible_ops=OPS)

    def test_unknown_rounding_mode(self):
        utils.compare_tracing_methods_error(SimpleDivModule("ceil"), *pointwise.plain_pair(), fusible_ops=OPS)

    @utils.each(pointwise.IN_PLACE)
    def test_in_place(self, x, y):
        utils.compare_tracing_methods(InPlaceDivModule(), x, y, fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleDivModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleDivModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.PAIRED_ROUNDING)
    def test_paired(self, x, y, mode):
        utils.compare_tracing_methods(SimpleDivModule(mode), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, inputs.uniform(0.5, 3), millions=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleDivModule(), x, y, fusible_ops=OPS)
