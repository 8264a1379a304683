"""aten::logical_not: true only for zero."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::logical_not"}


class SimpleLogicalNotModule(torch.nn.Module):
    def forward(self, x):
        return torch.logical_not(x)


class InPlaceLogicalNotModule(torch.nn.Module):
    def forward(self, x):
        return x.logical_not_()


class TestLogicalNot(utils.LoweringTestCase):
    @utils.each(
        pointwise.TRUTH,
        inputs.DEGENERATE,
        ordinary=lambda: inputs.booleans(3, TAIL),
        strided=lambda: inputs.booleans(5, 9)[:, 1::2].t(),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLogicalNotModule(), x, fusible_ops=OPS)

    def test_in_place_keeps_its_type(self):
        utils.compare_tracing_methods(InPlaceLogicalNotModule(), inputs.ties(3, TAIL), fusible_ops=OPS)

    @utils.each(inputs.permuted(inputs.booleans))
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleLogicalNotModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.booleans))
    def test_sizes(self, x):
        utils.compare_traced(SimpleLogicalNotModule(), x, fusible_ops=OPS)
