"""aten::sub: x - alpha * y."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::sub"}


class SimpleSubModule(torch.nn.Module):
    def __init__(self, alpha=1):
        super().__init__()
        self.alpha = alpha

    def forward(self, x, y):
        return torch.sub(x, y, alpha=self.alpha)


class ScalarSubModule(pointwise.WithScalar):
    def forward(self, x):
        return x - self.scalar


class ScalarOverloadSubModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten.sub.Scalar(x, 1.5, -3)


class InPlaceSubModule(torch.nn.Module):
    def forward(self, x, y):
        return x.sub_(y, alpha=2)


class TestSub(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleSubModule(), pointwise.plain_pair(), OPS)

    @utils.each(pointwise.ARITHMETIC, nearly_equal=lambda: (pointwise.near(1000), torch.full([18], 1000.0)))
    def test_inputs(self, x, y):
        utils.compare_tracing_methods(SimpleSubModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.SCALARS)
    def test_scalar(self, x, scalar):
        utils.compare_tracing_methods(ScalarSubModule(scalar), x, fusible_ops=OPS)

    @utils.each(pointwise.ALPHAS)
    def test_alpha(self, x, y, alpha):
        utils.compare_tracing_methods(SimpleSubModule(alpha), x, y, fusible_ops=OPS)

    def test_scalar_overload(self):
        utils.compare_tracing_methods(ScalarOverloadSubModule(), pointwise.plain(), fusible_ops=OPS)

    def test_float_alpha_for_integers(self):
        utils.compare_tracing_methods_error(
            SimpleSubModule(0.5), pointwise.whole(1, 3), pointwise.whole(1, 3), fusible_ops=OPS
        )

    def test_bool_is_rejected(self):
        utils.compare_tracing_methods_error(SimpleSubModule(), inputs.booleans(3), inputs.booleans(3), fusible_ops=OPS)

    @utils.each(pointwise.IN_PLACE)
    def test_in_place(self, x, y):
        utils.compare_tracing_methods(InPlaceSubModule(), x, y, fusible_ops=OPS)

    def test_shapes_that_do_not_broadcast(self):
        utils.compare_tracing_methods_error(SimpleSubModule(), torch.randn(3, 4), torch.randn(3), fusible_ops=OPS)

    @utils.each(inputs.OPERANDS)
    def test_operands(self, x, y):
        utils.compare_tracing_methods(SimpleSubModule(), x, y, fusible_ops=OPS)

    @utils.each(pointwise.PAIRED_ALPHAS)
    def test_paired(self, x, y, alpha):
        utils.compare_tracing_methods(SimpleSubModule(alpha), x, y, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn, millions=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleSubModule(), x, y, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.alike(torch.randn, torch.randn), *_sizes.FAST_PATHS))
    def test_sizes_with_alpha(self, x, y):
        utils.compare_traced(SimpleSubModule(-0.3), x, y, fusible_ops=OPS)
