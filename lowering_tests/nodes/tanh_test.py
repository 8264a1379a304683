"""aten::tanh."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::tanh"}


class SimpleTanhModule(torch.nn.Module):
    def forward(self, x):
        return torch.tanh(x)


class InPlaceTanhModule(torch.nn.Module):
    def forward(self, x):
        return x.tanh_()


class TestTanh(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTanhModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, pointwise.SWEEP, near_zero=lambda: pointwise.near(0))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleTanhModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceTanhModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleTanhModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTanhModule(), x, fusible_ops=OPS)
