"""aten::acos: NaN outside [-1, 1]."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::acos"}


class SimpleAcosModule(torch.nn.Module):
    def forward(self, x):
        return torch.acos(x)


class InPlaceAcosModule(torch.nn.Module):
    def forward(self, x):
        return x.acos_()


class TestAcos(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAcosModule(), pointwise.between(-0.95, 0.95), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, ends_of_domain=lambda: torch.cat([pointwise.near(-1), pointwise.near(1)]))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAcosModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceAcosModule(), pointwise.between(-0.95, 0.95), fusible_ops=OPS)

    @utils.each(pointwise.FRACTIONS_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleAcosModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(-0.95, 0.95)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAcosModule(), x, fusible_ops=OPS)
