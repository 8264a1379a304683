"""aten::addcdiv: input + value * dividend / divisor."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::addcdiv"}

divisors = inputs.uniform(0.25, 3)


class SimpleAddcdivModule(pointwise.WithScalar):
    def forward(self, x, dividend, divisor):
        return torch.addcdiv(x, dividend, divisor, value=self.scalar)


class TestAddcdiv(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(
            SimpleAddcdivModule(1.0), (torch.randn(3, 19), torch.randn(3, 19), divisors(3, 19)), OPS
        )

    @utils.each(
        inputs.operands(torch.randn, torch.randn, divisors),
        nan=lambda: (torch.randn(19), inputs.planted(inputs.NAN, 19), divisors(19)),
        infinity=lambda: (inputs.planted(inputs.INF, 19), torch.randn(19), divisors(19)),
        zero_divisor=lambda: (torch.randn(19), torch.randn(19), inputs.planted(0.0, 19)),
        empty=lambda: (torch.randn(0, 3), torch.randn(0, 3), divisors(3)),
        zero_dim=lambda: (torch.randn(()), torch.randn(()), divisors(1)[0]),
        half_with_float=lambda: (torch.randn(19).half(), torch.randn(19), divisors(19)),
    )
    def test_inputs(self, *tensors):
        utils.compare_tracing_methods(SimpleAddcdivModule(-0.3), *tensors, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn, inputs.uniform(0.5, 3)))
    def test_sizes(self, x, y, z):
        utils.compare_traced(SimpleAddcdivModule(1.0), x, y, z, fusible_ops=OPS)
