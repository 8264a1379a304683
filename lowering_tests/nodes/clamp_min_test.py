"""aten::clamp_min: max(x, min), with a number or a tensor as the bound."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::clamp_min"}


class SimpleClampMinModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.clamp_min(x, self.scalar)


class TensorClampMinModule(torch.nn.Module):
    def forward(self, x, low):
        return torch.clamp_min(x, low)


class InPlaceClampMinModule(torch.nn.Module):
    def forward(self, x):
        return x.clamp_min_(0.3)


class TestClampMin(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleClampMinModule(0.3), pointwise.plain(), OPS)

    @utils.each(inputs.only(pointwise.UNARY, "nan", "infinity", "large", "strided", "empty", "zero_dim"))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleClampMinModule(-0.5), x, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS)
    def test_bound(self, x, low):
        utils.compare_tracing_methods(SimpleClampMinModule(low), x, fusible_ops=OPS)

    @utils.each(inputs.only(pointwise.ARITHMETIC, "broadcast", "nan", "int_with_float"))
    def test_tensor_bound(self, x, low):
        utils.compare_tracing_methods(TensorClampMinModule(), x, low, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceClampMinModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleClampMinModule(-0.5), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleClampMinModule(0.3), x, fusible_ops=OPS)
