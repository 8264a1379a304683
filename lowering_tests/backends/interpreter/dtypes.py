"""PyTorch's types and promotion rules, in NumPy's terms."""

import functools
from typing import Any

import ml_dtypes
import numpy as np
import torch

Array = np.ndarray
Scalar = bool | int | float | complex

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
DEFAULT_FLOAT = np.dtype(np.float32)
BOOL, INTEGER, FLOAT, COMPLEX = range(4)

_NAMES = "bool uint8 int8 int16 int32 int64 float16 float32 float64 complex64 complex128"
_PROMOTABLE = {getattr(torch, name): np.dtype(name) for name in _NAMES.split()} | {torch.bfloat16: BFLOAT16}
FLOAT8 = {getattr(torch, name): np.dtype(getattr(ml_dtypes, name)) for name in ("float8_e4m3fn", "float8_e5m2")}
TO_NUMPY = _PROMOTABLE | FLOAT8
TO_TORCH = {numpy_type: torch_type for torch_type, numpy_type in TO_NUMPY.items()}
_PROMOTED = {
    (TO_NUMPY[one], TO_NUMPY[other]): TO_NUMPY[torch.promote_types(one, other)]
    for one in _PROMOTABLE
    for other in _PROMOTABLE
} | {(each, each): each for each in FLOAT8.values()}
_E4M3 = FLOAT8[torch.float8_e4m3fn]
_E4M3_MAX = torch.finfo(torch.float8_e4m3fn).max
# That type has no infinity. What is too large for it gives its largest number, and in older versions of torch NaN.
_E4M3_SATURATES = not torch.tensor(1000.0).to(torch.float8_e4m3fn).isnan()
_SCALAR_TYPES = {bool: np.dtype(bool), int: np.dtype(np.int64), float: DEFAULT_FLOAT, complex: np.dtype(np.complex64)}


def category(dtype: np.dtype) -> int:
    if dtype == BFLOAT16 or dtype in FLOAT8.values():
        return FLOAT
    return {"b": BOOL, "u": INTEGER, "i": INTEGER, "f": FLOAT, "c": COMPLEX}[dtype.kind]


def is_float(dtype: np.dtype) -> bool:
    return category(dtype) == FLOAT


def promote(*dtypes: np.dtype) -> np.dtype:
    return functools.reduce(lambda one, other: _PROMOTED[one, other], dtypes)


def result_type(*operands: Array | Scalar) -> np.dtype:
    """As `torch.result_type`: 0-d tensors, and then Python scalars, count only if they are of a higher category."""
    tensors = [operand for operand in operands if isinstance(operand, np.ndarray)]
    tiers = (
        [tensor.dtype for tensor in tensors if tensor.ndim],
        [tensor.dtype for tensor in tensors if not tensor.ndim],
        [_SCALAR_TYPES[type(operand)] for operand in operands if not isinstance(operand, np.ndarray)],
    )
    result, *weaker = (promote(*tier) for tier in tiers if tier)
    for dtype in weaker:
        if category(dtype) > category(result):
            both_inexact = is_float(result) and category(dtype) == COMPLEX
            result = promote(result, np.dtype(np.complex64)) if both_inexact else dtype
    return result


def float_type(dtype: np.dtype) -> np.dtype:
    """The result type of an op such as `sin`, which takes integers to the default float."""
    return dtype if category(dtype) >= FLOAT else DEFAULT_FLOAT


def widen(value: Array | Scalar) -> Array:
    """Floats as float64, in which kernels compute before they round once; other types unchanged."""
    array = np.asarray(value)
    return array.astype(np.float64) if is_float(array.dtype) else array


def cast(value: Any, dtype: np.dtype) -> Array:
    """A new array of `dtype`. Integers wrap, as they do in PyTorch."""
    array = np.asarray(value)
    if dtype in FLOAT8.values():
        array = array.astype(np.float32)
        array = np.clip(array, -_E4M3_MAX, _E4M3_MAX) if dtype == _E4M3 and _E4M3_SATURATES else array
    return np.asarray(array).astype(dtype)
