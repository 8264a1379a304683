"""aten::relu: NaN stays NaN."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::relu"}


class SimpleReluModule(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


class InPlaceReluModule(torch.nn.Module):
    def forward(self, x):
        return x.relu_()


class TestRelu(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleReluModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.UNARY_INTEGERS)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReluModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceReluModule(), pointwise.plain(), fusible_ops=OPS)

    def test_in_place_strided(self):
        utils.compare_tracing_methods(InPlaceReluModule(), inputs.sliced(4, 5), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleReluModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReluModule(), x, fusible_ops=OPS)
