"""Ops between tensors and Python numbers: values, sizes, and export's run-time assertions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, Scalar
from lowering_tests.backends.interpreter.kernels._elementwise import Operand, has_format
from lowering_tests.backends.interpreter.registry import kernel


@kernel("item", "_local_scalar_dense", "ScalarImplicit", "prims::item")
def item(x: Operand) -> Any:
    return np.asarray(x).item()


@kernel("Int", "IntImplicit")
def to_int(x: Operand) -> int:
    return int(item(x))


@kernel("Float", "FloatImplicit")
def to_float(x: Operand) -> float:
    return float(item(x))


@kernel("Bool", "is_nonzero")
def to_bool(x: Operand) -> bool:
    return bool(item(x))


@kernel("prim::NumToTensor")
def number_to_tensor(number: Scalar) -> Array:
    return np.array(number)


@kernel("_shape_as_tensor")
def shape_as_tensor(x: Array) -> Array:
    return np.array(x.shape, np.int64)


@kernel("sym_size", "size")
def size(x: Array, dim: int | None = None) -> int | list[int]:
    return list(x.shape) if dim is None else x.shape[dim]


@kernel("sym_numel", "numel")
def numel(x: Array) -> int:
    return x.size


@kernel("sym_stride", "stride")
def stride(x: Array, dim: int | None = None) -> int | list[int]:
    strides = [step // x.itemsize for step in x.strides]
    return strides if dim is None else strides[dim]


@kernel("sym_storage_offset", "storage_offset")
def storage_offset(x: Array) -> int:
    storage: Any = x
    # `np.lib.stride_tricks` puts an object that is no array between a view and its base.
    while isinstance(base := getattr(storage, "base", None), np.ndarray) or hasattr(base, "base"):
        storage = base
    return (x.ctypes.data - storage.ctypes.data) // x.itemsize


@kernel("sym_is_contiguous", "is_contiguous")
def is_contiguous(x: Array, memory_format: Any = None) -> bool:
    return has_format(x, memory_format)


@kernel("_assert_scalar", "_assert_async")
def assert_true(condition: Operand, message: str = "a run-time assertion failed") -> None:
    if not item(condition):
        raise ValueError(message)


@kernel("sym_constrain_range", "sym_constrain_range_for_size")
def constrain_range(value: Operand, *, min: int | None, max: int | None) -> None:
    if (min is not None and item(value) < min) or (max is not None and item(value) > max):
        raise ValueError(f"{value} is outside the range from {min} to {max}")


@kernel("_assert_tensor_metadata")
def assert_metadata(x: Array, shape: Sequence[int] | None, _strides: Any, dtype: np.dtype | None) -> None:
    """Strides are not checked, since the kernels need not store a result as PyTorch does."""
    if (shape is not None and tuple(shape) != x.shape) or (dtype is not None and dtype != x.dtype):
        raise ValueError(f"expected shape {shape} and type {dtype}, not {x.shape} and {x.dtype}")
