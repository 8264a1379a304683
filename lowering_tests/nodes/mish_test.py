"""aten::mish: x * tanh(softplus(x))."""

import torch
import torch.nn.functional as F

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::mish"}


class SimpleMishModule(torch.nn.Module):
    def forward(self, x):
        return F.mish(x)


class InPlaceMishModule(torch.nn.Module):
    def forward(self, x):
        return F.mish(x, inplace=True)


class TestMish(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleMishModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, pointwise.SWEEP, pointwise.NEGATIVE_TAIL)
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleMishModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceMishModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleMishModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleMishModule(), x, fusible_ops=OPS)
