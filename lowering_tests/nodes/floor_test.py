"""aten::floor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::floor"}


class SimpleFloorModule(torch.nn.Module):
    def forward(self, x):
        return torch.floor(x)


class InPlaceFloorModule(torch.nn.Module):
    def forward(self, x):
        return x.floor_()


class TestFloor(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleFloorModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.ROUNDING)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleFloorModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceFloorModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleFloorModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleFloorModule(), x, fusible_ops=OPS)
