"""Ops on quantized tensors that have no packed weights. Each is its float kernel with a rule for the result's steps."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, Scalar
from lowering_tests.backends.interpreter.kernels.quantized import centred, dequantize, from_steps, quantize
from lowering_tests.backends.interpreter.quantized_values import QuantizedArray
from lowering_tests.backends.interpreter.registry import KERNELS, Kernel, kernel
from lowering_tests.errors import Unsupported

_FLOAT_FAMILIES = (
    "activations copies indexing interpolation logic normalization ordering padding pooling rearranging reductions "
    "scalars softmax unary views"
)
for _family in _FLOAT_FAMILIES.split():
    import_module(f"{__package__}.{_family}")

_KEEP_CHANNELS = "alias clone contiguous detach lift_fresh lift_fresh_copy"
_SELECT = (
    "_unsafe_view as_strided channel_shuffle chunk expand expand_as flatten flip index index_select movedim narrow "
    "permute pixel_shuffle pixel_unshuffle repeat reshape select slice split split_with_sizes squeeze t transpose "
    "unbind unflatten unfold unsqueeze view max_pool1d max_pool2d max_pool3d reflection_pad1d reflection_pad2d "
    "upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact2d _upsample_nearest_exact3d"
)
_AVERAGE = (
    "avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d "
    "_adaptive_avg_pool2d _adaptive_avg_pool3d mean upsample_bilinear2d"
)
_KEEP_STEPS = "clamp constant_pad_nd gelu hardtanh leaky_relu masked_fill pad relu6 threshold"
_ASK_SHAPE = "size sym_size numel sym_numel _shape_as_tensor"


def _float_kernels(names: str) -> Iterator[tuple[str, Kernel]]:
    wanted = {f"aten::{name}" for name in names.split()}
    return ((name, function) for name, function in KERNELS.items() if name.partition(".")[0] in wanted)


def _per_tensor(x: QuantizedArray) -> QuantizedArray:
    if x.axis is not None:
        raise Unsupported("the Interpreter has this op for per-tensor quantization only")
    return x


def _on_integers(function: Kernel, x: QuantizedArray, *args: Any, **kwargs: Any) -> Any:
    result = function(x.integers, *args, **kwargs)
    if isinstance(result, list):
        return [replace(x, integers=part) for part in result]
    return replace(x, integers=np.asarray(result))


def _selecting(function: Kernel, x: QuantizedArray, *args: Any, **kwargs: Any) -> Any:
    return _on_integers(function, _per_tensor(x), *args, **kwargs)


def _averaging(function: Kernel, x: QuantizedArray, *args: Any, **kwargs: Any) -> QuantizedArray:
    return from_steps(function(centred(_per_tensor(x)), *args, **kwargs), x.scale, x.zero_point, x.integers.dtype)


def _keeping_steps(function: Kernel, x: QuantizedArray, *args: Any, **kwargs: Any) -> QuantizedArray:
    return quantize(function(dequantize(_per_tensor(x)), *args, **kwargs), x.scale, x.zero_point, x.integers.dtype)


def _asking(function: Kernel, x: QuantizedArray, *args: Any) -> Any:
    return function(x.integers, *args)


def _comparing(function: Kernel, *operands: Any) -> Array:
    return function(*map(_real, operands))


def _real(value: Any) -> Any:
    return dequantize(value) if isinstance(value, QuantizedArray) else value


def _rescaling(function: Kernel, x: QuantizedArray, *args: Any) -> QuantizedArray:
    """For the ops whose last two arguments are the result's scale and zero point."""
    *settings, scale, zero_point = args
    return quantize(np.asarray(function(dequantize(x), *map(_real, settings))), scale, zero_point, x.integers.dtype)


def _squashing(low: int, function: Kernel, x: QuantizedArray) -> QuantizedArray:
    """The result spreads [low, 1) over the whole type."""
    limits = np.iinfo(x.integers.dtype)
    scale = (1 - low) / 2**limits.bits
    return _rescaling(function, x, scale, limits.min - round(low / scale))


_RULES: dict[str, Callable[..., Any]] = {
    _KEEP_CHANNELS: _on_integers,
    _SELECT: _selecting,
    _AVERAGE: _averaging,
    _KEEP_STEPS: _keeping_steps,
    _ASK_SHAPE: _asking,
    "eq ne lt le gt ge": _comparing,
    "sigmoid hardsigmoid": functools.partial(_squashing, 0),
    "tanh": functools.partial(_squashing, -1),
}
for _names, _rule in _RULES.items():
    for _name, _function in _float_kernels(_names):
        kernel(_name, quantized=True)(functools.partial(_rule, _function))


@kernel("relu", quantized=True)
def relu(x: QuantizedArray) -> QuantizedArray:
    return replace(x, integers=np.asarray(np.maximum(_per_tensor(x).integers, x.zero_point)))


def with_relu_twin(name: str, function: Kernel) -> None:
    """Registers `quantized::add.Scalar`, say, and `quantized::add_relu.Scalar`."""
    op, dot, overload = name.partition(".")
    kernel(f"quantized::{name}", quantized=True)(function)
    kernel(f"quantized::{op}_relu{dot}{overload}", quantized=True)(lambda *args: relu(function(*args)))


@kernel("dropout", quantized=True)
def dropout(x: QuantizedArray, probability: float, train: bool) -> QuantizedArray:
    if train and probability:
        raise Unsupported("the Interpreter has no dropout in training on quantized tensors")
    return x


def _binary(function: Kernel, a: QuantizedArray, b: QuantizedArray, scale: float, zero_point: int) -> QuantizedArray:
    if a.integers.dtype != b.integers.dtype:
        raise ValueError(f"cannot combine quantized {a.integers.dtype} and {b.integers.dtype}")
    return _rescaling(function, _per_tensor(a), _per_tensor(b), scale, zero_point)


def _add_scalar(x: QuantizedArray, number: Scalar | Array) -> QuantizedArray:
    """Moves the zero point. If that leaves the type's range, it stays at the end and the steps grow."""
    limits, shift = np.iinfo(x.integers.dtype), round(np.asarray(number).item() / x.scale)
    moved = x.zero_point - shift
    stretch = (max(limits.max, moved) - min(limits.min, moved)) / (limits.max - limits.min)
    zero_point = min(max(moved, limits.min), limits.max)
    return from_steps((centred(x) + shift) / stretch, stretch * x.scale, zero_point, x.integers.dtype)


def _mul_scalar(x: QuantizedArray, number: Scalar | Array) -> QuantizedArray:
    """Changes the scale, and mirrors the integers for a negative number."""
    limits, factor = np.iinfo(x.integers.dtype), np.asarray(number).item()
    if factor == 0:
        return QuantizedArray(np.zeros_like(x.integers), 1.0, 0)
    zero_point = x.zero_point if factor > 0 else limits.max + limits.min - x.zero_point
    return from_steps(centred(x) * np.sign(factor), abs(factor) * x.scale, zero_point, x.integers.dtype)


def _joined(
    join: Kernel, parts: list[QuantizedArray], dim: int, scale: float | None = None, zero_point: int | None = None
) -> QuantizedArray:
    first = _per_tensor(parts[0])
    if any(part.integers.dtype != first.integers.dtype for part in parts):
        raise ValueError("quantized tensors must be of one type to be joined")
    scale, zero_point = first.scale if scale is None else scale, first.zero_point if zero_point is None else zero_point
    return quantize(join(dequantize(parts), dim), scale, zero_point, first.integers.dtype)


def _batch_norm(x: Array, weight: Array, bias: Array, mean: Array, variance: Array, eps: float) -> Array:
    return KERNELS["aten::batch_norm"](x, weight, bias, mean, variance, False, 0.0, eps, False)


def _instance_norm(x: Array, weight: Array | None, bias: Array | None, eps: float) -> Array:
    return KERNELS["aten::group_norm"](x, x.shape[1], weight, bias, eps)


def _leaky_relu(x: QuantizedArray, slope: float, _inplace: bool, scale: float, zero_point: int) -> QuantizedArray:
    return _rescaling(KERNELS["aten::leaky_relu"], x, slope, scale, zero_point)


def _elu(x: QuantizedArray, scale: float, zero_point: int, alpha: float, gain: float, input_gain: float) -> Any:
    return _rescaling(KERNELS["aten::elu"], x, alpha, gain, input_gain, scale, zero_point)


def _relu6(x: QuantizedArray, inplace: bool) -> QuantizedArray:
    result = _keeping_steps(KERNELS["aten::relu6"], x)
    if inplace:
        x[...] = result
    return x if inplace else result


for _name, _ufunc, _with_scalar in (("add", np.add, _add_scalar), ("mul", np.multiply, _mul_scalar)):
    with_relu_twin(f"{_name}.default", functools.partial(_binary, _ufunc))
    with_relu_twin(f"{_name}.Scalar", _with_scalar)
    with_relu_twin(f"{_name}_scalar", _with_scalar)
with_relu_twin("cat", functools.partial(_joined, KERNELS["aten::cat"]))
for _name in ("batch_norm", "batch_norm1d", "batch_norm2d", "batch_norm3d"):
    with_relu_twin(_name, functools.partial(_rescaling, _batch_norm))
for _name in ("layer_norm", "group_norm", "hardswish", "sigmoid", "prelu"):
    kernel(f"quantized::{_name}", quantized=True)(functools.partial(_rescaling, KERNELS[f"aten::{_name}"]))
for _name in ("clamp", "threshold"):
    kernel(f"quantized::{_name}", quantized=True)(functools.partial(_keeping_steps, KERNELS[f"aten::{_name}"]))
for _name in ("max_pool1d", "max_pool2d", "max_pool3d"):
    _pool = functools.partial(_selecting, KERNELS[f"aten::{_name}"])
    kernel(f"quantized::{_name}", f"quantized_{_name}", quantized=True)(_pool)

kernel("cat", "concat", quantized=True)(functools.partial(_joined, KERNELS["aten::cat"]))
kernel("stack", quantized=True)(functools.partial(_joined, KERNELS["aten::stack"]))
kernel("quantized_batch_norm", quantized=True)(functools.partial(_rescaling, _batch_norm))
kernel("quantized::instance_norm", quantized=True)(functools.partial(_rescaling, _instance_norm))
kernel("quantized::matmul", quantized=True)(functools.partial(_binary, np.matmul))
kernel("quantized::softmax", quantized=True)(
    functools.partial(_rescaling, lambda x, dim: KERNELS["aten::_softmax"](x, dim, False))
)
kernel("quantized::leaky_relu", quantized=True)(_leaky_relu)
kernel("quantized::elu", quantized=True)(_elu)
kernel("quantized::relu6", quantized=True)(_relu6)
