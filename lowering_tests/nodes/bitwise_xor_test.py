"""aten::bitwise_xor."""

import torch

from lowering_tests import utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::bitwise_xor"}


class SimpleBitwiseXorModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.bitwise_xor(x, y)


class ScalarBitwiseXorModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.bitwise_xor(x, self.scalar)


class InPlaceBitwiseXorModule(torch.nn.Module):
    def forward(self, x, y):
        return x.bitwise_xor_(y)


class TestBitwiseXor(utils.LoweringTestCase):
    @utils.each(pointwise.BITWISE)
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleBitwiseXorModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.BITWISE_SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarBitwiseXorModule(scalar), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(
            InPlaceBitwiseXorModule(), pointwise.bits(3, TAIL), pointwise.bits(TAIL), fusible_ops=OPS
        )

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(
            SimpleBitwiseXorModule(), pointwise.bits(3, 4), pointwise.bits(3), fusible_ops=OPS
        )

    @utils.each(pointwise.BITWISE_OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleBitwiseXorModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(pointwise.bits, pointwise.bits))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleBitwiseXorModule(), x, y, fusible_ops=OPS)
