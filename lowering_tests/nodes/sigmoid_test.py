"""aten::sigmoid."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::sigmoid"}


class SimpleSigmoidModule(torch.nn.Module):
    def forward(self, x):
        return torch.sigmoid(x)


class InPlaceSigmoidModule(torch.nn.Module):
    def forward(self, x):
        return x.sigmoid_()


class TestSigmoid(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSigmoidModule(), pointwise.plain(), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        pointwise.SWEEP,
        pointwise.NEGATIVE_TAIL,
        uint8=lambda: pointwise.extremes(torch.uint8),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleSigmoidModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceSigmoidModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleSigmoidModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleSigmoidModule(), x, fusible_ops=OPS)
