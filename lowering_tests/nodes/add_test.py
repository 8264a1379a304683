"""aten::add: x + alpha * y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::add"}


class SimpleAddModule(torch.nn.Module):
    def __init__(self, alpha=1):
        super().__init__()
        self.alpha = alpha

    def forward(self, x, y):
        return torch.add(x, y, alpha=self.alpha)


class ScalarAddModule(pointwise.WithScalar):
    def forward(self, x):
        return x + self.scalar


class ScalarOverloadAddModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.add.Scalar(x, 1.5, -3)


class InPlaceAddModule(torch.nn.Module):
    def forward(self, x, y):
        return x.add_(y, alpha=2)


class TestAdd(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAddModule(), pointwise.plain_pair(), OPS)

    @utils.each(
        pointwise.ARITHMETIC,
        pointwise.BOOLS,
        int32_wraps=lambda: pointwise.all_pairs(pointwise.extremes(torch.int32)),
        bool_with_float=lambda: (inputs.booleans(TAIL), torch.randn(TAIL)),
    )
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleAddModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS, bool_with_int=lambda: (inputs.booleans(TAIL), 2))
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarAddModule(scalar), x, fusible_ops=OPS)

    @utils.each(pointwise.ALPHAS)
    def test_alpha(self, x, y, alpha):
        utils.compare_tracing_methods(SimpleAddModule(alpha), x, y, fusible_ops=OPS)

    def test_scalar_overload(self):
        utils.compare_tracing_methods(ScalarOverloadAddModule(), pointwise.plain(), fusible_ops=OPS)

    def test_float_alpha_for_integers(self):
        utils.compare_tracing_methods_error(
            SimpleAddModule(0.5), pointwise.whole(1, 3), pointwise.whole(1, 3), fusible_ops=OPS
        )

    @utils.each(pointwise.IN_PLACE)
    def test_in_place(self, x, y):
        utils.compare_tracing_methods(InPlaceAddModule(), x, y, fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleAddModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    def test_dynamic_shapes(self):
        shapes = [utils.Shapes(min=(1, 2), max=(6, 19)), utils.Shapes(min=(2,), max=(19,))]
        utils.compare_tracing_methods(
            SimpleAddModule(), torch.randn(3, 5), torch.randn(5), fusible_ops=OPS, dynamic_shapes=shapes
        )

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleAddModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.PAIRED_ALPHAS)
    def test_paired(self, x, y, alpha):
        utils.compare_tracing_methods(SimpleAddModule(alpha), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn, millions=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleAddModule(), x, y, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.alike(torch.randn, torch.randn), *_sizes.FAST_PATHS))
    def test_sizes_with_alpha(self, x, y):
        utils.compare_traced(SimpleAddModule(-0.3), x, y, fusible_ops=OPS)
