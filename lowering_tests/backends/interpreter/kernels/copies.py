"""Casts, copies and fills."""

from typing import Any

import numpy as np
import torch

from lowering_tests.backends.interpreter.dtypes import Array
from lowering_tests.backends.interpreter.kernels._elementwise import Operand, allocate_like, filled, fitted, has_format
from lowering_tests.backends.interpreter.registry import kernel


@kernel("alias", "detach", "lift_fresh", "positive", "resolve_conj", "resolve_neg", "prims::view_of")
def alias(x: Array) -> Array:
    return x.view()


@kernel("_to_copy", "clone", "lift_fresh_copy", "alias_copy", "detach_copy", "prims::clone", "prims::device_put")
def to_copy(x: Operand, *, dtype: np.dtype | None = None, memory_format: Any = None) -> Array:
    return filled(allocate_like(np.asarray(x), dtype, memory_format), x)


@kernel("prims::convert_element_type")
def convert_element_type(x: Array, dtype: np.dtype) -> Array:
    return to_copy(x, dtype=dtype)


@kernel("to.dtype", "to.device", "to.dtype_layout", "to.prim_Device", "to.prim_dtype")
def to(x: Array, dtype: np.dtype | None = None, copy: bool = False, memory_format: Any = None) -> Array:
    """The input itself where nothing has to change, so that later writes reach it."""
    keeps_format = memory_format in (None, torch.preserve_format) or has_format(x, memory_format)
    if keeps_format and not copy and (dtype is None or dtype == x.dtype):
        return x
    return to_copy(x, dtype=dtype, memory_format=memory_format)


@kernel("to.other", "type_as")
def to_type_of(x: Array, other: Array, copy: bool = False, memory_format: Any = None) -> Array:
    return to(x, other.dtype, copy, memory_format)


@kernel("contiguous")
def contiguous(x: Array, *, memory_format: Any) -> Array:
    return x if has_format(x, memory_format) else to_copy(x, memory_format=memory_format)


@kernel("copy_", "prims::copy_to")
def copy_into(target: Array, source: Operand) -> Array:
    # NumPy's assignment alone would also take a source with extra leading dimensions.
    return filled(target, np.broadcast_to(source, target.shape))


@kernel("copy")
def copy(x: Array, source: Operand) -> Array:
    return copy_into(allocate_like(x), source)


@kernel("fill", "prims::fill")
def fill(x: Array, value: Operand) -> Array:
    if np.ndim(value):
        raise ValueError(f"the value must have no dimensions, not {np.ndim(value)}")
    return filled(allocate_like(x), value if isinstance(value, np.ndarray) else fitted(value, x.dtype))


@kernel("zero")
def zero(x: Array) -> Array:
    return allocate_like(x)
