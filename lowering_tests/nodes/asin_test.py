"""aten::asin: NaN outside [-1, 1]."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::asin"}


class SimpleAsinModule(torch.nn.Module):
    def forward(self, x):
        return torch.asin(x)


class InPlaceAsinModule(torch.nn.Module):
    def forward(self, x):
        return x.asin_()


class TestAsin(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAsinModule(), pointwise.between(-0.95, 0.95), OPS)

    @utils.each(pointwise.UNARY_TO_FLOAT, ends_of_domain=lambda: torch.cat([pointwise.near(-1), pointwise.near(1)]))
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleAsinModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceAsinModule(), pointwise.between(-0.95, 0.95), fusible_ops=OPS)

    @utils.each(pointwise.FRACTIONS_PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleAsinModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(-0.95, 0.95)))
    def test_sizes(self, x):
        utils.compare_traced(SimpleAsinModule(), x, fusible_ops=OPS)
