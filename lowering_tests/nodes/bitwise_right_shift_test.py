"""aten::bitwise_right_shift: it keeps the sign, and so rounds down."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::bitwise_right_shift"}


class SimpleBitwiseRightShiftModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.bitwise_right_shift(x, y)


class ScalarBitwiseRightShiftModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.bitwise_right_shift(x, self.scalar)


class InPlaceBitwiseRightShiftModule(torch.nn.Module):
    def forward(self, x, y):
        return x.bitwise_right_shift_(y)


class TestBitwiseRightShift(utils.LoweringTestCase):
    @utils.each(pointwise.SHIFTS, inputs.operands(pointwise.bits, pointwise.shift_counts))
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleBitwiseRightShiftModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SHIFT_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarBitwiseRightShiftModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(
            InPlaceBitwiseRightShiftModule(), pointwise.bits(3, TAIL), pointwise.shift_counts(TAIL), fusible_ops=OPS
        )

    @utils.each(_sizes.elementwise(pointwise.bits, pointwise.shift_counts))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleBitwiseRightShiftModule(), x, y, fusible_ops=OPS)
