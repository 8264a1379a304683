"""aten::acosh: NaN below 1."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::acosh"}


class SimpleAcoshModule(torch.nn.Module):
    def forward(self, x):
        return torch.acosh(x)


class TestAcosh(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAcoshModule(), pointwise.between(1.1, 9), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, near_one=lambda: pointwise.near(1))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAcoshModule(), x, fusible_ops=OPS)

    @utils.each(pointwise.POSITIVE_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleAcoshModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(1.1, 9)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAcoshModule(), x, fusible_ops=OPS)
