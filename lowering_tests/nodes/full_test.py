"""aten::full: without a dtype, the value decides the type."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise

OPS = {"aten::full"}


class SimpleFullModule(torch.nn.Module):
    def __init__(self, value, dtype=None):
        super().__init__()
        self.value, self.dtype = value, dtype

    def forward(self, x):
        return torch.full(x.size(), self.value, dtype=self.dtype)


class TestFull(utils.LoweringTestCase):
    @utils.each(inputs.without(pointwise.FILLS, "over_non_finite", "strided"))
    def test_value(self, x, value):
        utils.compare_tracing_methods(SimpleFullModule(value, x.dtype), x, fusible_ops=OPS)

    @utils.each(float=2.0, int=-3)
    def test_inferred_type(self, value):
        utils.compare_tracing_methods(SimpleFullModule(value), torch.randn(3, 5), fusible_ops=OPS)

    def test_value_out_of_range(self):
        utils.compare_tracing_methods_error(SimpleFullModule(300, torch.uint8), torch.randn(3), fusible_ops=OPS)
