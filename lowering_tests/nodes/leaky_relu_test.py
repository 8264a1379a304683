"""aten::leaky_relu: x above 0, negative_slope * x below."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::leaky_relu"}


class SimpleLeakyReluModule(torch.nn.Module):
    def __init__(self, slope=0.01):
        super().__init__()
        self.slope = slope

    def forward(self, x):
        return F.leaky_relu(x, self.slope)


class InPlaceLeakyReluModule(torch.nn.Module):
    def forward(self, x):
        return F.leaky_relu(x, 0.2, inplace=True)


class TestLeakyRelu(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLeakyReluModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLeakyReluModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceLeakyReluModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(fraction=0.3, above_one=2.5, negative=-0.5, zero=0.0)
    def test_slope(self, slope):
        utils.compare_tracing_methods(SimpleLeakyReluModule(slope), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleLeakyReluModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleLeakyReluModule(), x, fusible_ops=OPS)
