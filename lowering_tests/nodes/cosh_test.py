"""aten::cosh."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::cosh"}


class SimpleCoshModule(torch.nn.Module):
    def forward(self, x):
        return torch.cosh(x)


class TestCosh(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleCoshModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, below_overflow=lambda: torch.linspace(-88, 88, TAIL))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleCoshModule(), x, fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleCoshModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleCoshModule(), x, fusible_ops=OPS)
