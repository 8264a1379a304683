"""To and from quantized tensors.

Unlike the float kernels these round to float32 where PyTorch does: a value near the middle of two steps must land on
the same one, or the next op in a chain starts a whole step off.
"""

from typing import Any

import numpy as np
import torch

from lowering_tests.backends.interpreter.dtypes import Array, widen
from lowering_tests.backends.interpreter.quantized_values import INTEGER_TYPES, QuantizedArray
from lowering_tests.backends.interpreter.registry import kernel

_SMALLEST_DYNAMIC_SCALE = float(np.float32(6.1e-5))


def along_axis(values: Any, axis: int | None, rank: int) -> Array:
    """Scales or zero points, shaped to broadcast against the tensor that they describe."""
    return np.asarray(values) if axis is None else np.reshape(values, (-1, *[1] * (rank - axis - 1)))


def from_steps(steps: Array, scale: Any, zero_point: Any, dtype: np.dtype, axis: int | None = None) -> QuantizedArray:
    """Rounds multiples of `scale` half to even, and saturates."""
    limits, offset = np.iinfo(dtype), along_axis(zero_point, axis, np.ndim(steps))
    # The zero points of embedding tables are floats, and go in before the rounding.
    rounded = np.rint(steps + offset) if offset.dtype.kind == "f" else np.rint(widen(steps)) + offset
    return QuantizedArray(np.asarray(np.clip(rounded, limits.min, limits.max)).astype(dtype), scale, zero_point, axis)


def quantize(x: Array, scale: Any, zero_point: Any, dtype: np.dtype, axis: int | None = None) -> QuantizedArray:
    inverse = 1 / along_axis(scale, axis, x.ndim).astype(np.float32)
    return from_steps(x.astype(np.float32) * inverse, scale, zero_point, dtype, axis)


def centred(x: QuantizedArray) -> Array:
    """The values in units of the scale, as float64, which holds sums of their products exactly."""
    return np.asarray(x.integers.astype(np.float64) - along_axis(x.zero_point, x.axis, len(x.shape)))


@kernel("dequantize", quantized=True)
def dequantize(x: Any) -> Any:
    if isinstance(x, list):
        return [dequantize(item) for item in x]
    scale = np.float32(x.scale) if x.axis is None else along_axis(x.scale, x.axis, len(x.shape))
    return np.asarray(centred(x) * scale).astype(np.float32)


@kernel("dequantize")
def dequantize_plain(x: Any) -> Any:
    return [dequantize_plain(item) for item in x] if isinstance(x, list) else x.astype(np.float32)


def _checked_type(x: Array, zero_points: Any, dtype: torch.dtype) -> np.dtype:
    if x.dtype != np.float32 or dtype not in INTEGER_TYPES:
        raise ValueError(f"cannot quantize {x.dtype} to {dtype}")
    limits = np.iinfo(INTEGER_TYPES[dtype])
    if np.any((zero_points < limits.min) | (zero_points > limits.max)):
        raise ValueError(f"a zero point of {zero_points} is outside the range of {dtype}")
    return INTEGER_TYPES[dtype]


@kernel("quantize_per_tensor")
def quantize_per_tensor(x: Array, scale: Any, zero_point: Any, dtype: torch.dtype) -> QuantizedArray:
    scale, zero_point = float(np.asarray(scale).item()), int(np.asarray(zero_point).item())
    return quantize(x, scale, zero_point, _checked_type(x, zero_point, dtype))


@kernel("quantize_per_tensor.tensors")
def quantize_each(tensors: list[Array], scales: Array, zero_points: Array, dtype: torch.dtype) -> list[QuantizedArray]:
    return [quantize_per_tensor(x, scales[index], zero_points[index], dtype) for index, x in enumerate(tensors)]


@kernel("_make_per_channel_quantized_tensor")
def make_per_channel(integers: Array, scales: Array, zero_points: Array, axis: int) -> QuantizedArray:
    if not 0 <= axis < integers.ndim or not scales.shape == zero_points.shape == (integers.shape[axis],):
        raise ValueError(f"axis {axis} of shape {integers.shape} needs one scale and one zero point per channel")
    types = (np.float64, np.int64) if zero_points.dtype.kind in "iu" else (np.float32, np.float32)
    return QuantizedArray(integers.copy(), scales.astype(types[0]), zero_points.astype(types[1]), axis)


@kernel("quantize_per_channel")
def quantize_per_channel(x: Array, scales: Array, zero_points: Array, axis: int, dtype: torch.dtype) -> QuantizedArray:
    form = make_per_channel(x, scales, zero_points, axis)
    integer_type = _checked_type(x, zero_points if zero_points.dtype.kind in "iu" else 0, dtype)
    return quantize(x, form.scale, form.zero_point, integer_type, axis)


def dynamic_parameters(x: Array, dtype: np.dtype, reduce_range: bool) -> tuple[float, int]:
    """The scale and zero point that spread `x`, and zero, over the type's range or over half of it."""
    first, last = (int(limit / (1 + reduce_range)) for limit in (np.iinfo(dtype).min, np.iinfo(dtype).max))
    low, high = float(x.min(initial=0)), float(x.max(initial=0))
    scale = (high - low) / (last - first)
    if np.isinf(1 / np.float32(scale)):
        return 0.1, first
    return max(scale, _SMALLEST_DYNAMIC_SCALE), round(first - low / scale)


@kernel("quantize_per_tensor_dynamic")
def quantize_dynamic(x: Array, dtype: Any, reduce_range: bool) -> Array | QuantizedArray:
    if dtype not in INTEGER_TYPES:
        return x.astype(dtype)
    return quantize_per_tensor(x, *dynamic_parameters(x, INTEGER_TYPES[dtype], reduce_range), dtype)


@kernel("_make_per_tensor_quantized_tensor")
def make_per_tensor(integers: Array, scale: float, zero_point: int) -> QuantizedArray:
    return QuantizedArray(integers.copy(), scale, zero_point)


kernel("int_repr", quantized=True)(lambda x: x.integers.copy())
kernel("q_scale", "q_per_channel_scales", quantized=True)(lambda x: x.scale)
kernel("q_zero_point", "q_per_channel_zero_points", quantized=True)(lambda x: x.zero_point)
kernel("q_per_channel_axis", quantized=True)(lambda x: x.axis)
