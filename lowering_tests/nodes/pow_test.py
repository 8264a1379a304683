"""aten::pow: with a tensor or a number as base or exponent."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import INF, NAN, TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::pow"}


class SimplePowModule(torch.nn.Module):
    def forward(self, x, y):
        return torch.pow(x, y)


class ScalarExponentPowModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.pow(x, self.scalar)


class ScalarBasePowModule(pointwise.WithScalar):
    def forward(self, x):
        return torch.pow(self.scalar, x)


class InPlacePowModule(torch.nn.Module):
    def forward(self, x, y):
        return x.pow_(y)


class TestPow(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimplePowModule(), (pointwise.between(0.5, 3), pointwise.between(-2, 2)), OPS)

    @utils.each(
        inputs.without(pointwise.BINARY, "magnitudes"),
        inputs.only(inputs.PROMOTION, "half_with_double", "zero_dim_double_does_not_widen"),
        negative_base=lambda: (torch.tensor([[-2.0], [-1.0], [-0.5]]), pointwise.whole(-3, 4, torch.float32)),
        one_and_zero_absorb_nan=lambda: pointwise.all_pairs(torch.tensor([NAN, 1.0, 0.0, INF])),
        integers=lambda: (pointwise.whole(-3, 3).unsqueeze(1), pointwise.whole(0, 5)),
        negative_integer_exponent=lambda: (torch.tensor([[-2], [-1], [1], [3]]), pointwise.whole(-3, -1)),
        int64_past_2_53=lambda: (torch.tensor([3, -7, 11]), torch.tensor([39, 21, 17])),
        uint8_wraps=lambda: (pointwise.whole(2, 7, torch.uint8), pointwise.whole(4, 9, torch.uint8)),
        int_with_float=lambda: (pointwise.whole(0, 5).unsqueeze(1), torch.tensor([0.5, -1.0, 2.5])),
    )
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimplePowModule(), x, y, fusible_ops=OPS)

    @utils.each(
        zero=0,
        one=1,
        square=2,
        cube=3.0,
        seventh=7,
        root=0.5,
        inverse_root=-0.5,
        reciprocal=-1,
        inverse_square=-2,
        fraction=1.7,
    )
    def test_exponent(self, exponent):
        utils.compare_tracing_methods(
            ScalarExponentPowModule(exponent),
            torch.cat([pointwise.whole(-4, 4) / 2, torch.randn(TAIL)]),
            fusible_ops=OPS,
        )

    @utils.each(
        non_finite=lambda: (pointwise.non_finite(), 3),
        zero_absorbs_nan=lambda: (pointwise.non_finite(), 0),
        int64_past_2_53=lambda: (inputs.past(28, TAIL), 2),
        integers_with_float=lambda: (pointwise.whole(0, 9), 2.0),
    )
    def test_scalar_exponent(self, x, exponent):
        utils.compare_tracing_methods(ScalarExponentPowModule(exponent), x, fusible_ops=OPS)

    @utils.each(
        fraction=lambda: (0.7, pointwise.plain()),
        negative=lambda: (-2.0, pointwise.whole(-6, 6) / 2),
        zero=lambda: (0.0, pointwise.whole(-2, 2) / 2),
        one_absorbs_nan=lambda: (1.0, pointwise.non_finite()),
        integers=lambda: (3, pointwise.whole(0, 39)),
    )
    def test_scalar_base(self, base, x):
        utils.compare_tracing_methods(ScalarBasePowModule(base), x, fusible_ops=OPS)

    def test_negative_power_of_integers(self):
        utils.compare_tracing_methods_error(ScalarExponentPowModule(-1), pointwise.whole(1, 3), fusible_ops=OPS)

    def test_in_place(self):
        utils.compare_tracing_methods(InPlacePowModule(), pointwise.between(0.5, 3), torch.randn(TAIL), fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimplePowModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.operands(inputs.uniform(0.5, 3), torch.randn))
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimplePowModule(), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(inputs.uniform(0.5, 3), inputs.uniform(-2, 2)))
    def test_sizes(self, x, y):
        utils.compare_traced(SimplePowModule(), x, y, fusible_ops=OPS)
