"""aten::__iand__: the operator x &= y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::__iand__"}


class SimpleIandModule(torch.nn.Module):
    def forward(self, x, y):
        return x.__iand__(y)


class ScalarIandModule(pointwise.WithScalar):
    def forward(self, x):
        x &= self.scalar
        return x


class TestIand(utils.LoweringTestCase):
    @utils.each(
        inputs.only(pointwise.BITWISE, "ordinary", "uint8", "all_64_bits", "strided", "empty", "zero_dim"),
        bool_broadcast=lambda: (inputs.booleans(3, TAIL), inputs.booleans(TAIL)),
    )
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleIandModule(), x, y, fusible_ops=OPS)

    def test_scalar(self):
        utils.compare_tracing_methods(ScalarIandModule(-6), pointwise.bits(TAIL), fusible_ops=OPS)

    def test_target_cannot_grow(self):
        utils.compare_tracing_methods_error(
            SimpleIandModule(), pointwise.bits(4), pointwise.bits(3, 4), fusible_ops=OPS
        )

    @utils.each(inputs.operands(pointwise.bits, pointwise.bits, first_is_whole=True))
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleIandModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(pointwise.bits, pointwise.bits, first_is_whole=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleIandModule(), x, y, fusible_ops=OPS)
