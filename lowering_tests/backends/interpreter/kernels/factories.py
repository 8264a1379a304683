"""Ops that make a tensor from sizes and numbers. Memory that PyTorch leaves uninitialised holds zeros."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import DEFAULT_FLOAT, FLOAT, Array, cast, category, result_type, widen
from lowering_tests.backends.interpreter.kernels._elementwise import (
    Operand,
    allocate,
    allocate_like,
    convert,
    filled,
    fitted,
)
from lowering_tests.backends.interpreter.registry import kernel

Size = Sequence[int]
Type = np.dtype | None


def _number(value: Operand) -> Any:
    return np.asarray(value).item()


@kernel("empty", "zeros", "prims::empty")
def zeros(size: Size, *, dtype: Type, memory_format: Any = None, **_: Any) -> Array:
    return allocate(size, dtype or DEFAULT_FLOAT, memory_format)


@kernel("full", "prims::full")
def full(size: Size, value: Operand, *, dtype: Type, **_: Any) -> Array:
    dtype = dtype or result_type(_number(value))
    return filled(allocate(size, dtype), fitted(value, dtype))


@kernel("ones")
def ones(size: Size, *, dtype: Type) -> Array:
    return full(size, 1.0, dtype=dtype)


@kernel("empty_like", "zeros_like")
def zeros_like(x: Array, *, dtype: Type, memory_format: Any) -> Array:
    return allocate_like(x, dtype, memory_format)


@kernel("full_like", "prims::full_like")
def full_like(x: Array, value: Operand, *, dtype: Type, memory_format: Any = None, **_: Any) -> Array:
    return filled(allocate_like(x, dtype, memory_format), fitted(value, dtype or x.dtype))


@kernel("ones_like")
def ones_like(x: Array, *, dtype: Type, memory_format: Any) -> Array:
    return full_like(x, 1, dtype=dtype, memory_format=memory_format)


@kernel("new_empty", "new_zeros")
def new_zeros(x: Array, size: Size, *, dtype: Type) -> Array:
    return allocate(size, dtype or x.dtype)


@kernel("new_full")
def new_full(x: Array, size: Size, value: Operand, *, dtype: Type) -> Array:
    return full(size, value, dtype=dtype or x.dtype)


@kernel("new_ones")
def new_ones(x: Array, size: Size, *, dtype: Type) -> Array:
    return full(size, 1, dtype=dtype or x.dtype)


@kernel("empty_strided", "prims::empty_strided")
def empty_strided(size: Size, strides: Size, *, dtype: Type, **_: Any) -> Array:
    last = sum((length - 1) * step for length, step in zip(size, strides, strict=True))
    storage = np.zeros(last + 1 if all(size) else 0, dtype or DEFAULT_FLOAT)
    return np.ndarray(size, storage.dtype, storage.view(np.uint8), 0, [step * storage.itemsize for step in strides])


@kernel("new_empty_strided")
def new_empty_strided(x: Array, size: Size, strides: Size, *, dtype: Type) -> Array:
    return empty_strided(size, strides, dtype=dtype or x.dtype)


@kernel("prims::copy_strided")
def copy_strided(x: Array, strides: Size) -> Array:
    return filled(empty_strided(x.shape, strides, dtype=x.dtype), x)


@kernel("empty_permuted", "prims::empty_permuted")
def empty_permuted(size: Size, order: Size, *, dtype: Type, **_: Any) -> Array:
    return zeros([size[dim] for dim in order], dtype=dtype).transpose(np.argsort(order))


@kernel("scalar_tensor", "prims::scalar_tensor")
def scalar_tensor(value: Operand, *, dtype: Type) -> Array:
    return fitted(value, dtype or DEFAULT_FLOAT)


@kernel("tensor", "as_tensor")
def tensor(data: Any, *, dtype: Type, **_: Any) -> Array:
    """TorchScript's `torch.tensor`, of numbers that are only known at run time."""
    array = np.asarray(data)
    from_floats = array.dtype == np.float64 and not isinstance(data, np.ndarray)
    return convert(array, dtype or (DEFAULT_FLOAT if from_floats else array.dtype))


@kernel("arange.start", "arange.start_step")
def arange(start: Operand, end: Operand, step: Operand = 1, *, dtype: Type) -> Array:
    first, limit, stride = map(_number, (start, end, step))
    dtype = dtype or result_type(0, first, limit, stride)
    if dtype == np.int64:
        # Only for this type does PyTorch truncate the arguments before it counts the steps.
        first, limit, stride = int(first), int(limit), int(stride)
    if stride == 0 or (limit - first) * stride < 0:
        raise ValueError(f"steps of {stride} do not lead from {first} to {limit}")
    whole = all(isinstance(number, int) for number in (first, limit, stride))
    length = -((first - limit) // stride) if whole else math.ceil((limit - first) / stride)
    if category(dtype) < FLOAT:
        first, stride = int(first), int(stride)
    return convert(first + stride * np.arange(length), dtype)


@kernel("arange.default")
def arange_from_zero(end: Operand, *, dtype: Type) -> Array:
    return arange(0, end, dtype=dtype)


@kernel("prims::iota")
def iota(length: int, *, start: int, step: int, dtype: np.dtype, **_: Any) -> Array:
    return cast(start + step * np.arange(length), dtype)


@kernel("linspace")
def linspace(start: Operand, end: Operand, steps: int, *, dtype: Type) -> Array:
    dtype = dtype or result_type(0.0, _number(start), _number(end))
    first, last = (widen(convert(limit, dtype)) * 1.0 for limit in (start, end))
    index, step = np.arange(steps), (last - first) / max(steps - 1, 1)
    # Each half counts from its own end, which decides how integer results are truncated.
    return cast(np.where(index < max(steps // 2, 1), first + step * index, last - step * index[::-1]), dtype)


@kernel("logspace")
def logspace(start: Operand, end: Operand, steps: int, base: float, *, dtype: Type) -> Array:
    first, last = _number(start), _number(end)
    return cast(base ** np.linspace(first, last, steps), dtype or result_type(0.0, first, last))


@kernel("eye")
def eye(rows: int, columns: int | None = None, *, dtype: Type) -> Array:
    return np.eye(rows, columns, dtype=dtype or DEFAULT_FLOAT)
