"""Arithmetic with constants, which simplifiers merge or remove."""

import torch

from lowering_tests import inputs, utils

OPS = {"aten::add", "aten::mul", "aten::sub"}


class ScalarChainModule(torch.nn.Module):
    def __init__(self, shift, factor):
        super().__init__()
        self.shift, self.factor = shift, factor

    def forward(self, x):
        return (x + self.shift) * self.factor - self.shift


class TestScalarChain(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.compare_tracing_methods(ScalarChainModule(1.5, -3.0), torch.randn(3, 19), fusible_ops=OPS)

    def test_infinity_times_zero_is_nan(self):
        utils.compare_tracing_methods(ScalarChainModule(1.0, 0.0), inputs.planted(inputs.INF, 19), fusible_ops=OPS)

    def test_neutral_float_still_promotes(self):
        utils.compare_tracing_methods(ScalarChainModule(0, 1.0), torch.arange(-9, 10), fusible_ops=OPS)

    def test_uint8_wraps_before_it_promotes(self):
        utils.compare_tracing_methods(ScalarChainModule(200, 0.5), inputs.integers(torch.uint8, 3, 19), fusible_ops=OPS)
