"""aten::copy: the source, broadcast and converted to the shape and type of the target."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::copy"}
PAIRS = {
    **inputs.only(inputs.BINARY, "ordinary", "strided", "empty", "zero_dim"),
    "non_finite": lambda: (pointwise.non_finite().roll(1), pointwise.non_finite()),
    "into_float16": lambda: (pointwise.plain().half(), pointwise.plain()),
    "broadcast": lambda: (torch.randn(2, 4, 4), torch.randn(4, 1)),
    "floats_into_integers": lambda: (pointwise.bits(3, TAIL), pointwise.plain()),
    "int64_past_2_53": lambda: (inputs.past(24, TAIL), inputs.past(53, TAIL)),
}


class SimpleCopyModule(torch.nn.Module):
    def forward(self, target, source):
        return target.copy_(source)


class FunctionalCopyModule(torch.nn.Module):
    def forward(self, target, source):
        return torch.ops.aten.copy(target, source)


class IntoViewCopyModule(torch.nn.Module):
    def forward(self, target, source):
        target[1:, ::2].copy_(source)
        return target


class TestCopy(utils.LoweringTestCase):
    @utils.each(PAIRS)
    def test_inputs(self, target, source):
        utils.compare_tracing_methods(SimpleCopyModule(), target, source, fusible_ops=OPS)

    @utils.each(inputs.without(PAIRS, "ordinary") | {"same_shape": pointwise.plain_pair})
    def test_functional(self, target, source):
        utils.compare_tracing_methods(FunctionalCopyModule(), target, source, fusible_ops=OPS)

    @utils.each(inputs.only(pointwise.CASTS, "float_to_bool", "narrowing_wraps", "int32_widens_exactly"))
    def test_cast(self, source, dtype):
        utils.compare_tracing_methods(
            SimpleCopyModule(), torch.ones(source.shape, dtype=dtype), source, fusible_ops=OPS
        )

    def test_into_a_view(self):
        utils.compare_tracing_methods(IntoViewCopyModule(), torch.randn(4, 5), torch.randn(3, 3), fusible_ops=OPS)

    def test_source_larger_than_target(self):
        utils.compare_tracing_methods_error(SimpleCopyModule(), torch.randn(4), torch.randn(3, 4), fusible_ops=OPS)

    @utils.each(inputs.operands(torch.randn, torch.randn, first_is_whole=True))
    def test_operands(self, target, source):
        utils.compare_tracing_methods(SimpleCopyModule(), target, source, fusible_ops=OPS)

    @utils.each(_sizes.elementwise(torch.randn, torch.randn, millions=True, first_is_whole=True))
    def test_sizes(self, x, y):
        utils.compare_traced(SimpleCopyModule(), x, y, fusible_ops=OPS)
