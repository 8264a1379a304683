"""aten::fill: one value in every element, in the type of x."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::fill"}


class SimpleFillModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.fill(x, self.scalar)


class InPlaceFillModule(pointwise.WithScalar):
    def forward(self, x):
        return x.fill_(self.scalar)


class TensorFillModule(torch.nn.Module):
    def forward(self, x, value):
        return x.fill_(value)


class TestFill(utils.LoweringTestCase):
    @utils.each(pointwise.FILLS)
    def test_value(self, x, value):
        # The tracer fails on the functional form: it records a full_like with arguments missing.
        utils.compare_tracing_methods(SimpleFillModule(value), x, fusible_ops=OPS, scripted=True)

    @utils.each(inputs.only(pointwise.FILLS, "ordinary", "over_non_finite", "strided"))
    def test_in_place(self, x, value):
        utils.compare_tracing_methods(InPlaceFillModule(value), x, fusible_ops=OPS)

    def test_tensor_value(self):
        utils.compare_tracing_methods(TensorFillModule(), pointwise.plain(), torch.tensor(7), fusible_ops=OPS)

    def test_value_with_dimensions(self):
        utils.compare_tracing_methods_error(TensorFillModule(), torch.randn(3), torch.randn(3), fusible_ops=OPS)
