"""aten::type_as: converts x to another tensor's type."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::type_as"}


class SimpleTypeAsModule(torch.nn.Module):
    def forward(self, x, other):
        return x.type_as(other)


class TestTypeAs(utils.LoweringTestCase):
    @utils.each(
        inputs.without(pointwise.CASTS, "float_to_uint8", "to_bfloat16", "int64_to_float64", "bool_to_float"),
        same_type=lambda: (inputs.past(53, 19), torch.int64),
    )
    def test_cast(self, x, dtype):
        utils.compare_tracing_methods(SimpleTypeAsModule(), x, torch.ones(2, dtype=dtype), fusible_ops=OPS)

    @utils.each(_sizes.alike(torch.randn))
    def test_sizes(self, x):
        utils.compare_traced(SimpleTypeAsModule(), x, torch.ones(2).half(), fusible_ops=OPS)
