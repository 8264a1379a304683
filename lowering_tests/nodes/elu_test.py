"""aten::elu: scale * x above 0, scale * alpha * expm1(input_scale * x) below."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::elu"}


class SimpleEluModule(torch.nn.Module):
    def __init__(self, alpha=1.0, scale=1.0, input_scale=1.0):
        super().__init__()
        self.alpha, self.scale, self.input_scale = alpha, scale, input_scale

    def forward(self, x):
        return torch.ops.aten.elu(x, self.alpha, self.scale, self.input_scale)


class InPlaceEluModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.elu_(x, 0.5, 1.7, 0.4)


class TestElu(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleEluModule(), pointwise.plain(), OPS)

    @utils.each(pointwise.UNARY, near_zero=lambda: -pointwise.near(0).abs())
    def test_input(self, x):
        utils.compare_tracing_methods(SimpleEluModule(), x, fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceEluModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(
        alpha={"alpha": 0.3},
        negative_alpha={"alpha": -2.0},
        scale={"scale": 1.7},
        input_scale={"input_scale": 0.4},
        negative_input_scale={"input_scale": -0.5},
        all={"alpha": 1.5, "scale": 0.6, "input_scale": 2.5},
    )
    def test_option(self, **options):
        utils.compare_tracing_methods(SimpleEluModule(**options), pointwise.plain(), fusible_ops=OPS)

    @utils.each(inputs.PERMUTED)
    def test_layout(self, x):
        utils.compare_tracing_methods(SimpleEluModule(), x, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread))
    def test_sizes(self, x):
        utils.compare_traced(SimpleEluModule(), x, fusible_ops=OPS)
