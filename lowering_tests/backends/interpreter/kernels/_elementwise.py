"""What the elementwise kernels share: how operands are converted, and how results are stored."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from lowering_tests.backends.interpreter.dtypes import (
    BOOL,
    COMPLEX,
    INTEGER,
    Array,
    Scalar,
    cast,
    category,
    float_type,
    is_float,
    result_type,
    widen,
)
from lowering_tests.backends.interpreter.registry import Kernel, kernel

Operand = Array | Scalar
Formula = Callable[..., Any]


def is_reduced(dtype: np.dtype) -> bool:
    return is_float(dtype) and dtype.itemsize == 2


def convert(value: Operand, dtype: np.dtype) -> Array:
    """A new array of `dtype`, as PyTorch converts: it reaches the 16-bit floats through float32, rounding twice."""
    array = np.asarray(value)
    if category(array.dtype) == COMPLEX and category(dtype) not in (BOOL, COMPLEX):
        array = array.real
    return cast(cast(array, np.dtype(np.float32)) if is_reduced(dtype) else array, dtype)


def fitted(value: Operand, dtype: np.dtype) -> Array:
    """A scalar argument as `dtype`, which must be able to hold it. An unsigned type takes small negatives."""
    if category(dtype) == INTEGER:
        limits = np.iinfo(dtype)
        if not (limits.min or -limits.max) <= np.asarray(value).item().real <= limits.max:
            raise OverflowError(f"{value} cannot be converted to {dtype} without overflow")
    return convert(value, dtype)


def operands(dtype: np.dtype, *values: Operand) -> list[Array]:
    """`values` rounded to the op's type, as PyTorch does first, and then widened to compute with."""
    return [widen(convert(value, dtype)) for value in values]


def compared(x: Array, *limits: Operand) -> list[Array]:
    """`x` and an activation's limits, ready to compare. 16-bit floats are compared in float32."""
    return operands(np.dtype(np.float32) if is_reduced(x.dtype) else x.dtype, x, *limits)


def promoting(formula: Formula) -> Kernel:
    """A kernel whose result has its operands' common type."""

    def compute(*values: Operand) -> Array:
        dtype = result_type(*values)
        return cast(formula(*operands(dtype, *values)), dtype)

    return compute


def floating(formula: Formula) -> Kernel:
    """A kernel that takes integer operands to the default float."""

    def compute(*values: Operand) -> Array:
        dtype = float_type(result_type(*values))
        return cast(formula(*operands(dtype, *values)), dtype)

    return compute


def predicate(formula: Formula) -> Kernel:
    """A kernel that gives bools, from operands in their common type."""
    return lambda *values: np.asarray(formula(*operands(result_type(*values), *values)))


def parametrized(formula: Formula) -> Kernel:
    """A kernel of one float tensor, whose other arguments take no part in promotion."""

    def compute(x: Array, *args: Any, **kwargs: Any) -> Array:
        dtype = float_type(x.dtype)
        return cast(formula(*operands(dtype, x), *args, **kwargs), dtype)

    return compute


def register(make_kernel: Callable[[Formula], Kernel], formulas: Mapping[str, Formula]) -> None:
    """Registers one kernel for each formula, under all the space-separated op names of its key."""
    for names, formula in formulas.items():
        kernel(*names.split())(make_kernel(formula))


def allocate(shape: Sequence[int], dtype: np.dtype, memory_format: Any = None) -> Array:
    if memory_format in (torch.channels_last, torch.channels_last_3d):
        rank = 4 if memory_format == torch.channels_last else 5
        if len(shape) != rank:
            raise ValueError(f"{memory_format} needs {rank} dimensions, not {len(shape)}")
        return np.moveaxis(np.zeros([shape[0], *shape[2:], shape[1]], dtype), -1, 1)
    return np.zeros(shape, dtype)


def allocate_like(x: Array, dtype: np.dtype | None = None, memory_format: Any = None) -> Array:
    """Zeros of `x`'s shape, by default also in its order of dimensions."""
    if memory_format in (None, torch.preserve_format) and 0 not in x.strides:
        return np.zeros_like(x, dtype)
    return allocate(x.shape, dtype or x.dtype, memory_format)


def has_format(x: Array, memory_format: Any) -> bool:
    if memory_format in (torch.channels_last, torch.channels_last_3d):
        return x.ndim == (4 if memory_format == torch.channels_last else 5) and np.moveaxis(x, 1, -1).flags.c_contiguous
    return x.flags.c_contiguous


def filled(target: Array, values: Any) -> Array:
    target[...] = convert(values, target.dtype)
    return target
