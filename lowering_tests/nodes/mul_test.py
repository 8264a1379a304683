"""aten::mul."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::mul"}


class SimpleMulModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.mul(x, y)


class ScalarMulModule(pointwise.WithScalar):
    def forward(self, x):
        return x * self.scalar


class ScalarOverloadMulModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.mul.Scalar(x, -1.5)


class InPlaceMulModule(torch.nn.Module):
    def forward(self, x, y):
        return x.mul_(y)


class TestMul(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMulModule(), pointwise.plain_pair(), OPS)

    @utils.each(
        pointwise.ARITHMETIC,
        pointwise.BOOLS,
        mask_keeps_nan=lambda: (pointwise.non_finite(), torch.tensor([[False], [True]])),
    )
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleMulModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS, zero_keeps_nan=lambda: (pointwise.non_finite(), 0))
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarMulModule(scalar), x, fusible_ops=OPS)

    def test_scalar_overload(self):
        utils.compare_tracing_methods(ScalarOverloadMulModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(pointwise.IN_PLACE)
    def test_in_place(self, x, y):
        utils.compare_tracing_methods(InPlaceMulModule(), x, y, fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleMulModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleMulModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn, millions=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleMulModule(), x, y, fusible_ops=OPS)
