"""Faults of quantized ops."""

from dataclasses import replace
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.quantized_values import QuantizedArray

from ..model import Call, Effect
from .effects import round_half_away, when


def _with_weight(change: Any) -> Effect:
    return lambda call: call.run(y=replace(call.y, weight=change(call.y.weight)))


def _with_packed(**changes: Any) -> Effect:
    return lambda c: c.run(y=replace(c.y, **{name: change(getattr(c.y, name)) for name, change in changes.items()}))


def _first_channel_scale(weight: QuantizedArray) -> QuantizedArray:
    return weight if weight.axis is None else replace(weight, scale=np.full_like(weight.scale, weight.scale[0]))


def _result(change: Any) -> Effect:
    def effect(call: Call) -> Any:
        result = call.run()
        return replace(result, integers=np.asarray(change(result.integers, result)).astype(result.integers.dtype))

    return effect


def _wrapping(integers: Any, _: QuantizedArray) -> Any:
    """Stands for a lost clamp: what saturated at the top comes out at the bottom."""
    limits = np.iinfo(integers.dtype)
    return np.where(integers == limits.max, limits.min, integers)


def _relu_at_integer_zero(call: Call) -> Any:
    """Runs with a zero point of 0 in effect: nothing is cut off at the real zero."""
    result = call.run()
    lowered = np.where(result.integers == result.zero_point, max(result.zero_point - 3, 0), result.integers)
    return replace(result, integers=lowered.astype(result.integers.dtype))


def _halves_away(call: Call) -> Any:
    steps = call.x / np.float32(call.scale)
    return call.run(x=(round_half_away(steps) * call.scale).astype(np.float32))


_CONVOLUTIONS = "quantized::conv2d quantized::conv2d_relu quantized::conv3d quantized::conv3d_relu"
_WEIGHTED = f"{_CONVOLUTIONS} quantized::linear quantized::linear_relu"
_BINARY = "quantized::add quantized::add_relu quantized::mul"
_RELUS = "quantized::add_relu quantized::conv2d_relu quantized::conv3d_relu quantized::batch_norm3d_relu"

FAULTS: dict[str, Effect] = {
    "quantize_per_tensor: halves go away from zero": _halves_away,
    "quantize_per_tensor: truncates": lambda c: c.run(x=(np.trunc(c.x / c.scale) * c.scale).astype(np.float32)),
    f"quantize_per_tensor {_BINARY} {_WEIGHTED}: overflow wraps around": _result(_wrapping),
    "quantize_per_channel: uses the first zero point": lambda c: c.run(
        zero_points=np.full_like(c.zero_points, c.zero_points[0])
    ),
    "dequantize[quantized]: subtracts the zero point in 8 bits": when(
        lambda c: c.x.axis is None and c.x.integers.itemsize == 1,
        lambda c: ((c.x.integers - c.x.integers.dtype.type(c.x.zero_point)) * c.x.scale).astype(np.float32),
    ),
    f"{_BINARY}: both operands use the first's scale": when(
        lambda c: isinstance(c.y, QuantizedArray), lambda c: c.run(y=replace(c.y, scale=c.x.scale))
    ),
    f"{_BINARY}: both operands use the first's zero point": when(
        lambda c: isinstance(c.y, QuantizedArray), lambda c: c.run(y=replace(c.y, zero_point=c.x.zero_point))
    ),
    "quantized::cat: does not requantize": lambda c: c.run(
        x=[replace(each, scale=c.x[0].scale, zero_point=c.x[0].zero_point) for each in c.x]
    ),
    f"{_RELUS} relu[quantized]: cuts off at the integer 0": _relu_at_integer_zero,
    f"{_WEIGHTED} quantized::linear_dynamic: uses the first channel's scale": _with_weight(_first_channel_scale),
    f"{_WEIGHTED} quantized::linear_dynamic: assumes symmetric weights": _with_weight(
        lambda weight: replace(weight, zero_point=weight.zero_point * 0)
    ),
    f"{_WEIGHTED} quantized::linear_dynamic: drops the packed bias": _with_packed(bias=lambda _: None),
    f"{_CONVOLUTIONS}: uses only the first packed stride": _with_packed(stride=lambda old: [old[0]] * len(old)),
    f"{_CONVOLUTIONS}: uses only the first packed padding": _with_packed(padding=lambda old: [old[0]] * len(old)),
    f"{_CONVOLUTIONS}: drops the packed dilation": _with_packed(dilation=lambda old: [1] * len(old)),
    f"{_CONVOLUTIONS}: pads with the integer 0": lambda c: c.run(
        x=replace(c.x, integers=np.pad(c.x.integers, [(0, 0), (0, 0), *[(each, each) for each in c.y.padding]])),
        y=replace(c.y, padding=[0] * len(c.y.padding)),
    ),
    "avg_pool2d[quantized] avg_pool3d[quantized]: pads with the integer 0": lambda c: replace(
        c.run(x=replace(c.x, zero_point=0)), zero_point=c.x.zero_point
    ),
    "max_pool2d[quantized]: starts from the zero point": _result(lambda integers, q: integers.clip(q.zero_point)),
}
