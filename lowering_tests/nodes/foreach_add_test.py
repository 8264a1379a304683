"""aten::_foreach_add: add, for each tensor of a list."""

import torch

from lowering_tests import utils
from lowering_tests.nodes import _foreach
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::_foreach_add"}


class SimpleForeachAddModule(torch.nn.Module):
    def __init__(self, alpha=1.0):
        super().__init__()
        self.alpha = alpha

    def forward(self, a, b, c, x, y, z):
        return torch._foreach_add([a, b, c], [x, y, z], alpha=self.alpha)


class ScalarForeachAddModule(pointwise.WithScalar):
    def forward(self, a, b, c):
        return torch._foreach_add([a, b, c], self.scalar)


class TensorForeachAddModule(torch.nn.Module):
    def forward(self, a, b, c, other):
        return torch._foreach_add([a, b, c], other, alpha=2.5)


class InPlaceForeachAddModule(torch.nn.Module):
    def forward(self, a, b, c, x, y, z):
        torch._foreach_add_([a, b, c], [x, y, z], alpha=-0.3)
        return a, b, c


class TestForeachAdd(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleForeachAddModule(), (*_foreach.parameters(), *_foreach.parameters()), OPS)

    @utils.each(_foreach.LISTS)
    def test_lists(self, *tensors):
        utils.compare_tracing_methods(SimpleForeachAddModule(-0.3), *tensors, *_foreach.like(tensors), fusible_ops=OPS)

    def test_promotes(self):
        tensors = *_foreach.narrower(_foreach.parameters()), *_foreach.parameters()
        utils.compare_tracing_methods(SimpleForeachAddModule(), *tensors, fusible_ops=OPS)

    def test_scalar(self):
        utils.compare_tracing_methods(ScalarForeachAddModule(-1.7), *_foreach.parameters(), fusible_ops=OPS)

    def test_one_tensor_for_all(self):
        utils.compare_tracing_methods(
            TensorForeachAddModule(), *_foreach.parameters(), torch.tensor(-1.7), fusible_ops=OPS
        )

    def test_in_place(self):
        # Trace records one `add_` for each tensor, so no op is named.
        utils.compare_tracing_methods(InPlaceForeachAddModule(), *_foreach.parameters(), *_foreach.parameters())

    def test_long_tensors(self):
        utils.compare_traced(SimpleForeachAddModule(), *_foreach.long_ones(), *_foreach.long_ones(), fusible_ops=OPS)
