"""aten::reciprocal: infinite at 0, with the sign of that zero."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::reciprocal"}


class SimpleReciprocalModule(torch.nn.Module):
    def forward(self, x):
        return torch.reciprocal(x)


class InPlaceReciprocalModule(torch.nn.Module):
    def forward(self, x):
        return x.reciprocal_()


class TestReciprocal(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleReciprocalModule(), pointwise.between(0.1, 9), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, all_magnitudes=lambda: torch.logspace(-37, 37, TAIL))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleReciprocalModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceReciprocalModule(), pointwise.between(0.1, 9), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleReciprocalModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleReciprocalModule(), x, fusible_ops=OPS)
