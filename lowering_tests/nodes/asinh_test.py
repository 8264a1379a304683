"""aten::asinh: log(x + sqrt(x * x + 1)), a formula that cancels for negative x."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::asinh"}


class SimpleAsinhModule(torch.nn.Module):
    def forward(self, x):
        return torch.asinh(x)


class TestAsinh(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAsinhModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, negative=lambda: -torch.logspace(1, 6, TAIL))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAsinhModule(), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleAsinhModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAsinhModule(), x, fusible_ops=OPS)
