"""aten::erf."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::erf"}


class SimpleErfModule(torch.nn.Module):
    def forward(self, x):
        return torch.erf(x)


class InPlaceErfModule(torch.nn.Module):
    def forward(self, x):
        return x.erf_()


class TestErf(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleErfModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, pointwise.SWEEP, near_zero=lambda: pointwise.near(0))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleErfModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceErfModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleErfModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleErfModule(), x, fusible_ops=OPS)
