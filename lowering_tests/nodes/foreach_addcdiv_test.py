"""aten::_foreach_addcdiv: input + value * dividend / divisor for each tensor of a list, as in Adam's step."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _foreach
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::_foreach_addcdiv"}

divisors = inputs.uniform(0.25, 3)


class SimpleForeachAddcdivModule(pointwise.WithScalar):
    def forward(self, a, b, c, p, q, r, x, y, z):
        return torch._foreach_addcdiv([a, b, c], [p, q, r], [x, y, z], self.scalar)


class InPlaceForeachAddcdivModule(torch.nn.Module):
    def forward(self, a, b, c, p, q, r, x, y, z):
        torch._foreach_addcdiv_([a, b, c], [p, q, r], [x, y, z], -0.3)
        return a, b, c


def operands(tensors):
    return *tensors, *_foreach.like(tensors), *_foreach.like(tensors, divisors)


class TestForeachAddcdiv(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleForeachAddcdivModule(1.0), operands(_foreach.parameters()), OPS)

    @utils.each(_foreach.LISTS)
    def test_lists(self, *tensors):
        utils.compare_tracing_methods(SimpleForeachAddcdivModule(-0.3), *operands(tensors), fusible_ops=OPS)

    def test_promotes(self):
        tensors = operands(_foreach.parameters())
        utils.compare_tracing_methods(
            SimpleForeachAddcdivModule(-0.3), *_foreach.narrower(tensors[:3]), *tensors[3:], fusible_ops=OPS
        )

    def test_in_place(self):
        # Trace records one `addcdiv_` for each tensor, so no op is named.
        utils.compare_tracing_methods(InPlaceForeachAddcdivModule(), *operands(_foreach.parameters()))

    def test_long_tensors(self):
        utils.compare_traced(SimpleForeachAddcdivModule(1.0), *operands(_foreach.long_ones()), fusible_ops=OPS)
