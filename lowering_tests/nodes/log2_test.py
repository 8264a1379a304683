"""aten::log2."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::log2"}


class SimpleLog2Module(torch.nn.Module):
    def forward(self, x):
        return torch.log2(x)


class TestLog2(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleLog2Module(), pointwise.between(0.1, 9), OPS)

    @utils.each(pointwise.LOGARITHM, powers_of_two=lambda: 2.0 ** pointwise.whole(-20, 20))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleLog2Module(), x, fusible_ops=OPS)

    @utils.each(pointwise.POSITIVE_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleLog2Module(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleLog2Module(), x, fusible_ops=OPS)
