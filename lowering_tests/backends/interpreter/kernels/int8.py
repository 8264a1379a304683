"""The conversions that PT2E puts around float ops, and torchao in front of a weight."""

from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.kernels.quantized import along_axis
from lowering_tests.backends.interpreter.registry import kernel


@kernel("quantized_decomposed::quantize_per_tensor")
def quantize_per_tensor(x: Array, scale: Any, zero_point: Any, low: Any, high: Any, dtype: np.dtype) -> Array:
    inverse = (1 / np.asarray(scale)).astype(np.float32)
    return np.asarray(np.clip(np.rint(x.astype(np.float32) * inverse) + zero_point, low, high)).astype(dtype)


@kernel("quantized_decomposed::dequantize_per_tensor")
def dequantize_per_tensor(x: Array, scale: Any, zero_point: Any, *_: Any, out_dtype: np.dtype | None) -> Array:
    return np.asarray((x.astype(np.float64) - zero_point) * scale).astype(out_dtype or np.float32)


def _per_channel(x: Array, scales: Array, zero_points: Array | None, axis: int) -> list[Any]:
    parameters = scales, np.zeros(1) if zero_points is None else zero_points
    return [x, *(along_axis(each, axis % x.ndim, x.ndim) for each in parameters)]


@kernel("quantized_decomposed::quantize_per_channel")
def quantize_per_channel(x: Array, scales: Array, zero_points: Array, axis: int, *rest: Any) -> Array:
    return quantize_per_tensor(*_per_channel(x, scales, zero_points, axis), *rest)


@kernel("quantized_decomposed::dequantize_per_channel")
def dequantize_per_channel(
    x: Array, scales: Array, zero_points: Array | None, axis: int, *_: Any, out_dtype: np.dtype | None
) -> Array:
    return dequantize_per_tensor(*_per_channel(x, scales, zero_points, axis), out_dtype=out_dtype)


@kernel("torchao::dequantize_affine")
def dequantize_affine(x: Array, block: list[int], scale: Array, zero_point: Array | None, *settings: Any) -> Array:
    blocks = x.reshape([part for size, length in zip(x.shape, block, strict=True) for part in (size // length, length)])
    one_each = [size if axis % 2 == 0 else 1 for axis, size in enumerate(blocks.shape)]
    centred = blocks.astype(np.float64) - (0 if zero_point is None else zero_point.reshape(one_each))
    return cast((centred * widen(scale).reshape(one_each)).reshape(x.shape), settings[-1])


@kernel("quantized_decomposed::choose_qparams")
def choose_qparams(x: Array, low: int, high: int, eps: float, _dtype: np.dtype) -> list[Array]:
    """The range always holds 0, so that padding is exact."""
    smallest, largest = np.float32(min(x.min(), 0)), np.float32(max(x.max(), 0))
    scale = max((largest - smallest) / np.float32(high - low), np.float32(eps))
    zero_point = np.clip(low - np.rint(smallest / scale), low, high)
    return [np.array([scale], np.float64), np.array([zero_point], np.int64)]
