"""aten::_foreach_mul: mul, for each tensor of a list."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _foreach
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::_foreach_mul"}


class SimpleForeachMulModule(torch.nn.Module):
    def forward(self, a, b, c, x, y, z):
        return torch._foreach_mul([a, b, c], [x, y, z])


class ScalarForeachMulModule(pointwise.WithScalar):
    def forward(self, a, b, c):
        return torch._foreach_mul([a, b, c], self.scalar)


class TensorForeachMulModule(torch.nn.Module):
    def forward(self, a, b, c, other):
        return torch._foreach_mul([a, b, c], other)


class InPlaceForeachMulModule(torch.nn.Module):
    def forward(self, a, b, c, x, y, z):
        torch._foreach_mul_([a, b, c], [x, y, z])
        return a, b, c


class TestForeachMul(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleForeachMulModule(), (*_foreach.parameters(), *_foreach.parameters()), OPS)

    @utils.each(_foreach.LISTS)
    def test_lists(self, *tensors):
        utils.compare_tracing_methods(SimpleForeachMulModule(), *tensors, *_foreach.like(tensors), fusible_ops=OPS)

    def test_promotes(self):
        tensors = *_foreach.narrower(_foreach.parameters()), *_foreach.parameters()
        utils.compare_tracing_methods(SimpleForeachMulModule(), *tensors, fusible_ops=OPS)

    @utils.each(inputs.integer_types(9))
    def test_integers(self, x):
        factors = torch.arange(-4, 5).abs().to(x.dtype)
        utils.compare_tracing_methods(
            SimpleForeachMulModule(),
            x,
            x[:5].clone(),
            x[:1].clone(),
            factors,
            factors[:5].clone(),
            factors[:1].clone(),
            fusible_ops=OPS,
        )

    def test_scalar(self):
        utils.compare_tracing_methods(ScalarForeachMulModule(-1.7), *_foreach.parameters(), fusible_ops=OPS)

    def test_one_tensor_for_all(self):
        utils.compare_tracing_methods(
            TensorForeachMulModule(), *_foreach.parameters(), torch.tensor(-1.7), fusible_ops=OPS
        )

    def test_in_place(self):
        # Trace records one `mul_` for each tensor, so no op is named.
        utils.compare_tracing_methods(InPlaceForeachMulModule(), *_foreach.parameters(), *_foreach.parameters())

    def test_long_tensors(self):
        utils.compare_traced(SimpleForeachMulModule(), *_foreach.long_ones(), *_foreach.long_ones(), fusible_ops=OPS)
