"""aten::_foreach_norm: the norm of each tensor of a list, as gradient clipping takes it."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _foreach

OPS = {"aten::_foreach_norm"}


class SimpleForeachNormModule(torch.nn.Module):
    def __init__(self, order=2.0, dtype=None):
        super().__init__()
        self.order, self.dtype = order, dtype

    def forward(self, a, b, c):
        return torch._foreach_norm([a, b, c], self.order, self.dtype)


class TestForeachNorm(utils.LoweringTestCase):
    def test_ordinary(self):
        utils.run_comparison_tests(SimpleForeachNormModule(), _foreach.parameters(), OPS)

    @utils.each(_foreach.LISTS)
    def test_lists(self, *tensors):
        utils.compare_tracing_methods(SimpleForeachNormModule(), *tensors, fusible_ops=OPS)

    def test_largest_is_infinite(self):
        tensors = _foreach.LISTS["non_finite"]()
        utils.compare_tracing_methods(SimpleForeachNormModule(inputs.INF), *tensors, fusible_ops=OPS)

    @utils.each(one=1.0, infinity=inputs.INF, three_as_double=(3.0, torch.float64))
    def test_order(self, *settings):
        utils.compare_tracing_methods(SimpleForeachNormModule(*settings), *_foreach.parameters(), fusible_ops=OPS)

    def test_long_tensors(self):
        utils.compare_traced(SimpleForeachNormModule(), *_foreach.long_ones(), fusible_ops=OPS)
