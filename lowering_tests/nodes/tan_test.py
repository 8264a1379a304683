"""aten::tan."""

import math

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::tan"}


class SimpleTanModule(torch.nn.Module):
    def forward(self, x):
        return torch.tan(x)


class TestTan(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleTanModule(), pointwise.between(-1.3, 1.3), OPS)

    @utils.each(
        pointwise.UNARY_TO_FLOAT,
        many_turns=lambda: pointwise.between(-3000, 3000),
        near_a_pole=lambda: math.pi / 2 + torch.tensor([-1e-2, -1e-3, 1e-3, 1e-2]),
    )
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleTanModule(), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleTanModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(-1.3, 1.3)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTanModule(), x, fusible_ops=OPS)
