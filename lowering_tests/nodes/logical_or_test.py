"""aten::logical_or: any value but zero is true."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::logical_or"}


class SimpleLogicalOrModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.logical_or(x, y)


class InPlaceLogicalOrModule(torch.nn.Module):
    def forward(self, x, y):
        return x.logical_or_(y)


class TestLogicalOr(utils.LoweringTestCase):
    @utils.each(pointwise.LOGICAL)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleLogicalOrModule(), x, y, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(
            InPlaceLogicalOrModule(), inputs.ties(3, TAIL), inputs.ties(TAIL), fusible_ops=OPS
        )

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleLogicalOrModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(pointwise.LOGICAL_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleLogicalOrModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.booleans, inputs.booleans))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleLogicalOrModule(), x, y, fusible_ops=OPS)
