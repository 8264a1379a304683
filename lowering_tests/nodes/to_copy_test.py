"""aten::_to_copy: a copy in another type; what `to` becomes in Core ATen."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.inputs import TAIL
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::_to_copy"}


class SimpleToCopyModule(pointwise.WithDtype):
    def forward(self, x):
        return torch.ops.aten._to_copy(x, dtype=self.dtype)


class ChannelsLastToCopyModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten._to_copy(x, memory_format=torch.channels_last)


class WrittenToCopyModule(torch.nn.Module):
    def forward(self, x):
        return torch.ops.aten._to_copy(x).add_(1)


class TestToCopy(utils.LoweringTestCase):
    @utils.each(
        pointwise.CASTS,
        no_dtype=lambda: (inputs.past(53, TAIL), None),
        keeps_int8=lambda: (pointwise.extremes(torch.int8), None),
        keeps_float16=lambda: (pointwise.plain().half(), None),
    )
    def test_cast(self, x, dtype):
        utils.compare_tracing_methods(SimpleToCopyModule(dtype), x, fusible_ops=OPS)

    def test_memory_format(self):
        utils.compare_tracing_methods(ChannelsLastToCopyModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    def test_write_to_result_spares_x(self):
        utils.compare_tracing_methods(WrittenToCopyModule(), pointwise.plain(), fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleToCopyModule(torch.bfloat16), x, fusible_ops=OPS)
