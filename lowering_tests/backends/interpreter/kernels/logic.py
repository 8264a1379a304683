"""Comparisons, logical and bitwise ops, and ops that choose between elements."""

import numpy as np

from lowering_tests.backends.interpreter.dtypes import FLOAT, Array, cast, category, result_type, widen
from lowering_tests.backends.interpreter.kernels._elementwise import (
    Formula,
    Operand,
    convert,
    fitted,
    operands,
    predicate,
    promoting,
    register,
)
from lowering_tests.backends.interpreter.registry import Kernel, kernel

register(
    predicate,
    {
        "eq prims::eq": np.equal,
        "ne not_equal prims::ne": np.not_equal,
        "lt less prims::lt": np.less,
        "le less_equal prims::le": np.less_equal,
        "gt greater prims::gt": np.greater,
        "ge greater_equal prims::ge": np.greater_equal,
        "logical_and": np.logical_and,
        "logical_or": np.logical_or,
        "logical_xor": np.logical_xor,
        "logical_not": np.logical_not,
    },
)


def _bitwise(formula: Formula) -> Kernel:
    def compute(*values: Operand) -> Array:
        if category(dtype := result_type(*values)) >= FLOAT:
            raise ValueError(f"bitwise ops take integers and bools, not {dtype}")
        return promoting(formula)(*values)

    return compute


register(
    _bitwise,
    {
        "bitwise_and __and__ prims::bitwise_and": np.bitwise_and,
        "bitwise_or __or__ prims::bitwise_or": np.bitwise_or,
        "bitwise_xor __xor__ prims::bitwise_xor": np.bitwise_xor,
        "bitwise_not prims::bitwise_not": np.invert,
        "bitwise_left_shift __lshift__ prims::shift_left": np.left_shift,
        "bitwise_right_shift __rshift__ prims::shift_right_arithmetic": np.right_shift,
    },
)


@kernel("isclose")
def isclose(x: Array, other: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    return np.isclose(widen(x), widen(other), rtol, atol, equal_nan)


@kernel("where.self", "where.Scalar", "where.ScalarSelf", "where.ScalarOther", "prims::where")
def where(condition: Array, x: Operand, other: Operand) -> Array:
    if condition.dtype not in (bool, np.uint8):
        raise ValueError(f"a condition must be bool, not {condition.dtype}")
    dtype = result_type(x, other)
    return np.where(condition, convert(x, dtype), convert(other, dtype))


@kernel("masked_fill")
def masked_fill(x: Array, mask: Array, value: Operand) -> Array:
    if mask.dtype != bool:
        raise ValueError(f"a mask must be bool, not {mask.dtype}")
    if np.ndim(value):
        raise ValueError(f"the value must have no dimensions, not {np.ndim(value)}")
    return np.where(mask, fitted(value, x.dtype), x)


@kernel("clamp", "clip")
def clamp(x: Array, low: Operand | None, high: Operand | None) -> Array:
    bounds = [(limit, bound) for limit, bound in ((np.maximum, low), (np.minimum, high)) if bound is not None]
    if not bounds:
        raise ValueError("clamp needs a lower or an upper bound")
    dtype = result_type(x, *(bound for _, bound in bounds))
    (result,) = operands(dtype, x)
    for limit, bound in bounds:
        result = limit(result, *operands(dtype, bound))
    return cast(result, dtype)


@kernel("clamp_min")
def clamp_min(x: Array, low: Operand) -> Array:
    return clamp(x, low, None)


@kernel("clamp_max")
def clamp_max(x: Array, high: Operand) -> Array:
    return clamp(x, None, high)
