"""aten::__lshift__: the operator x << y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::__lshift__"}


class SimpleLshiftModule(torch.nn.Module):
    def forward(self, x, y):
        return x << y


class ScalarLshiftModule(pointwise.WithScalar):
    def forward(self, x):
        return x << self.scalar


class InPlaceLshiftModule(torch.nn.Module):
    def forward(self, x, y):
        return x.__ilshift__(y)


class TestLshift(utils.LoweringTestCase):
    @utils.each(pointwise.SHIFTS, inputs.operands(pointwise.bits, pointwise.shift_counts))
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleLshiftModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SHIFT_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarLshiftModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(
            InPlaceLshiftModule(), pointwise.bits(3, TAIL), pointwise.shift_counts(TAIL), fusible_ops=OPS
        )

    @utils.each(_sizes.elementwise(pointwise.bits, pointwise.shift_counts))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleLshiftModule(), x, y, fusible_ops=OPS)
