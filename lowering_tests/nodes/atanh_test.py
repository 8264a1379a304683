"""aten::atanh: infinite at -1 and 1, and NaN beyond."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::atanh"}


class SimpleAtanhModule(torch.nn.Module):
    def forward(self, x):
        return torch.atanh(x)


class TestAtanh(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAtanhModule(), pointwise.between(-0.95, 0.95), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, ends_of_domain=lambda: torch.cat([pointwise.near(-1), pointwise.near(1)]))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAtanhModule(), x, fusible_ops=OPS)

    @utils.each(pointwise.FRACTIONS_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleAtanhModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(-0.95, 0.95)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAtanhModule(), x, fusible_ops=OPS)
