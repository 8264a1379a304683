"""aten::addmm: beta * bias + alpha * (a @ b)."""

import torch

from lowering_tests import inputs, scan, utils
from lowering_tests.nodes import _matmul, _sizes, _spaces

OPS = {"aten::addmm"}


class SimpleAddmmModule(torch.nn.Module):
    def __init__(self, alpha=1, beta=1):
        super().__init__()
        self.alpha, self.beta = alpha, beta

    def forward(self, bias, a, b):
        return torch.addmm(bias, a, b, alpha=self.alpha, beta=self.beta)


class InPlaceModule(torch.nn.Module):
    def forward(self, bias, a, b):
        return bias.addmm_(a, b, alpha=0.5, beta=-2.0)


def factors():
    return torch.randn(5, 7), torch.randn(7, 4)


class TestAddmm(utils.LoweringTestCase):
    scan_shapes = scan.Scan(SimpleAddmmModule, OPS, **_spaces.scaled_product())

    def test_ordinary(self):
        utils.run_comparison_tests(SimpleAddmmModule(), (torch.randn(5, 4), *factors()), OPS)

    @utils.each(_matmul.SCALES)
    def test_scale(self, **scales):
        utils.compare_tracing_methods(SimpleAddmmModule(**scales), torch.randn(5, 4), *factors(), fusible_ops=OPS)

    @utils.each(row=((4,),), column=((5, 1),), scalar=((),))
    def test_bias_broadcasts(self, shape):
        utils.compare_tracing_methods(
            SimpleAddmmModule(alpha=0.5, beta=3.0), torch.randn(shape), *factors(), fusible_ops=OPS
        )

    @utils.each(inputs.only(inputs.floats(5, 4), "nan", "infinity", "transposed"))
    def test_bias(self, bias):
        utils.compare_tracing_methods(SimpleAddmmModule(beta=-0.5), bias, *factors(), fusible_ops=OPS)

    @utils.each(nan=inputs.NAN, infinity=inputs.INF)
    def test_zero_beta_ignores_bias(self, value):
        utils.compare_tracing_methods(
            SimpleAddmmModule(alpha=2.0, beta=0), torch.full((5, 4), value), *factors(), fusible_ops=OPS
        )

    @utils.each(_matmul.factors())
    def test_factors(self, a, b):
        utils.compare_tracing_methods(SimpleAddmmModule(beta=0.5), torch.randn(4), a, b, fusible_ops=OPS)

    @utils.each(inputs.only(_matmul.integer_factors(), "int8_wraps", "int64_past_2_53"))
    def test_integers(self, a, b):
        utils.compare_tracing_methods(
            SimpleAddmmModule(alpha=2, beta=-3), torch.arange(4, dtype=a.dtype), a, b, fusible_ops=OPS
        )

    def test_in_place(self):
        utils.compare_tracing_methods(InPlaceModule(), torch.randn(5, 4), *factors(), fusible_ops=OPS)

    def test_rejects_bias_that_cannot_broadcast(self):
        utils.compare_tracing_methods_error(SimpleAddmmModule(), torch.randn(5, 3), *factors(), fusible_ops=OPS)

    def test_rejects_bias_larger_than_product(self):
        utils.compare_tracing_methods_error(SimpleAddmmModule(), torch.randn(2, 5, 4), *factors(), fusible_ops=OPS)

    @utils.each(_matmul.blocks())
    def test_blocks(self, a, b):
        utils.compare_tracing_methods(
            SimpleAddmmModule(alpha=0.5, beta=-2.0), torch.randn(b.size(-1)), a, b, fusible_ops=OPS
        )

    @utils.each(_matmul.PAIRED_SCALES)
    def test_paired(self, shape, **scales):
        utils.compare_tracing_methods(SimpleAddmmModule(**scales), torch.randn(shape), *factors(), fusible_ops=OPS)

    @utils.each(_sizes.products(has_bias=True))
    def test_sizes(self, a, b, bias):
        utils.compare_traced(SimpleAddmmModule(), bias, a, b, fusible_ops=OPS)

    @utils.each(inputs.only(_sizes.products(has_bias=True), *_sizes.FAST_PATHS))
    def test_sizes_with_scales(self, a, b, bias):
        utils.compare_traced(SimpleAddmmModule(alpha=-0.3, beta=2.7), bias, a, b, fusible_ops=OPS)
