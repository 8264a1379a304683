"""aten::__rshift__: the operator x >> y, which keeps the sign."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::__rshift__"}


class SimpleRshiftModule(torch.nn.Module):
    def forward(self, x, y):
        return x >> y


class ScalarRshiftModule(pointwise.WithScalar):
    def forward(self, x):
        return x >> self.scalar


class InPlaceRshiftModule(torch.nn.Module):
    def forward(self, x, y):
        return x.__irshift__(y)


class TestRshift(utils.LoweringTestCase):
    @utils.each(pointwise.SHIFTS, inputs.operands(pointwise.bits, pointwise.shift_counts))
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleRshiftModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SHIFT_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarRshiftModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(
            InPlaceRshiftModule(), pointwise.bits(3, TAIL), pointwise.shift_counts(TAIL), fusible_ops=OPS
        )

    @utils.each(_sizes.elementwise(pointwise.bits, pointwise.shift_counts))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleRshiftModule(), x, y, fusible_ops=OPS)
