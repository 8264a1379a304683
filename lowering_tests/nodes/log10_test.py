"""aten::log10."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::log10"}


class SimpleLog10Module(torch.nn.Module):
    def forward(self, x):
        return torch.log10(x)


class TestLog10(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLog10Module(), pointwise.between(0.1, 9), OPS)

    @utils.each(pointwise.LOGARITHM)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLog10Module(), x, fusible_ops=OPS)

    @utils.each(pointwise.POSITIVE_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleLog10Module(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleLog10Module(), x, fusible_ops=OPS)
