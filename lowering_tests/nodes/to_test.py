"""aten::to: converts to another type, or returns x itself."""

import torch

from lowering_tests import inputs, utils
from lowering_tests.nodes import _pointwise as pointwise
from lowering_tests.nodes import _sizes

OPS = {"aten::to"}


class SimpleToModule(pointwise.WithDtype):
    def forward(self, x):
        return x.to(self.dtype)


class OtherToModule(torch.nn.Module):
    def forward(self, x, other):
        return x.to(other)


class DeviceToModule(torch.nn.Module):
    def forward(self, x):
        return x.to("cpu", torch.int32), x.to("cpu", x.dtype, copy=True).add_(1)


class ChannelsLastToModule(torch.nn.Module):
    def forward(self, x):
        return x.to(torch.float64, memory_format=torch.channels_last)


class RoundTripToModule(pointwise.WithDtype):
    def forward(self, x):
        return x.to(self.dtype).to(x.dtype)


class ScaledToFloat8Module(pointwise.WithDtype):
    """As a model quantizes its activations. The clamp makes it saturate on every version of torch."""

    def forward(self, x, scale):
        return (x / scale).clamp(-448.0, 448.0).to(self.dtype).to(x.dtype)


class WrittenToModule(torch.nn.Module):
    def __init__(self, copy):
        super().__init__()
        self.copy = copy

    def forward(self, x):
        return x.to(x.dtype, copy=self.copy).add_(1)


class TestTo(utils.LoweringTestCase):
    @utils.each(pointwise.CASTS, same_type=lambda: (inputs.past(53, 19), torch.int64))
    def test_cast(self, x, dtype):
        utils.compare_tracing_methods(SimpleToModule(dtype), x, fusible_ops=OPS)

    def test_type_of_other(self):
        utils.compare_tracing_methods(OtherToModule(), pointwise.plain(), pointwise.whole(1, 2), fusible_ops=OPS)

    def test_device_and_type(self):
        utils.compare_tracing_methods(DeviceToModule(), pointwise.plain(), fusible_ops=OPS)

    def test_memory_format(self):
        utils.compare_tracing_methods(ChannelsLastToModule(), torch.randn(2, 3, 4, 5), fusible_ops=OPS)

    @utils.each(int32=torch.int32, bool=torch.bool)
    def test_round_trip_loses_digits(self, dtype):
        utils.compare_tracing_methods(RoundTripToModule(dtype), pointwise.plain(), fusible_ops=OPS)

    @utils.each(pointwise.FLOAT8_CASTS)
    def test_through_float8(self, x, dtype):
        utils.compare_tracing_methods(RoundTripToModule(dtype), x, fusible_ops=OPS)

    @utils.each(pointwise.FLOAT8_ENDS)
    def test_float8(self, x, dtype):
        utils.compare_tracing_methods(SimpleToModule(dtype), x, fusible_ops=OPS)

    @utils.each(e4m3fn=pointwise.E4M3, e5m2=pointwise.E5M2)
    def test_scaled_to_float8(self, dtype):
        utils.compare_tracing_methods(
            ScaledToFloat8Module(dtype), pointwise.plain(), torch.tensor(0.007), fusible_ops=OPS
        )

    @utils.each(reaches_x=False, spares_x_if_copied=True)
    def test_write_to_result(self, copy):
        utils.compare_tracing_methods(WrittenToModule(copy), pointwise.plain(), fusible_ops=OPS)

    @utils.each(_sizes.elementwise(_sizes.spread, millions=True))
    def test_sizes(self, x):
        utils.compare_traced(SimpleToModule(torch.bfloat16), x, fusible_ops=OPS)
