"""aten::bitwise_not: flips every bit of an integer, and negates a bool."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::bitwise_not"}


class SimpleBitwiseNotModule(torch.nn.Module):
    def forward(self, x):
        return torch.bitwise_not(x)


class InPlaceBitwiseNotModule(torch.nn.Module):
    def forward(self, x):
        return x.bitwise_not_()


class TestBitwiseNot(utils.LoweringTestCase):
    @utils.each(
        inputs.integer_types(TAIL),
        ordinary=lambda: pointwise.bits(3, TAIL),
        strided=lambda: pointwise.bits(5, 9)[:, 1::2].t(),
        empty=lambda: pointwise.bits(2, 0),
        zero_dim=lambda: torch.tensor(5),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleBitwiseNotModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceBitwiseNotModule(), pointwise.bits(3, TAIL), fusible_ops=OPS)

    @utils.each(inputs.permuted(pointwise.bits))
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleBitwiseNotModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(pointwise.bits))
    def test_sizes(self, x):
        utils.compare_traced(SimpleBitwiseNotModule(), x, fusible_ops=OPS)
