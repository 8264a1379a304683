"""aten::__and__: the operator x & y."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::__and__"}


class SimpleAndModule(torch.nn.Module):
    def forward(self, x, y):
        return x & y


class ScalarAndModule(pointwise.WithScalar):
    def forward(self, x):
        return x & self.scalar


class TestAnd(utils.LoweringTestCase):
    @utils.each(pointwise.BITWISE)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleAndModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.BITWISE_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarAndModule(scalar), x, fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleAndModule(), pointwise.bits(3, 4), pointwise.bits(3), fusible_ops=OPS)

    @utils.each(pointwise.BITWISE_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleAndModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(pointwise.bits, pointwise.bits))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleAndModule(), x, y, fusible_ops=OPS)
