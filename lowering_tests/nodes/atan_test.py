"""aten::atan."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::atan"}


class SimpleAtanModule(torch.nn.Module):
    def forward(self, x):
        return torch.atan(x)


class InPlaceAtanModule(torch.nn.Module):
    def forward(self, x):
        return x.atan_()


class TestAtan(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAtanModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, pointwise.SWEEP)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAtanModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceAtanModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleAtanModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAtanModule(), x, fusible_ops=OPS)
