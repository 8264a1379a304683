"""Elementwise arithmetic on two or three operands."""

import numpy as np
from scipy import special

from lowering_tests.backends.interpreter.dtypes import (
    COMPLEX,
    FLOAT,
    Array,
    cast,
    category,
    float_type,
    is_float,
    result_type,
    widen,
)
from lowering_tests.backends.interpreter.kernels._elementwise import (
    Operand,
    floating,
    is_reduced,
    operands,
    promoting,
    register,
)
from lowering_tests.backends.interpreter.registry import kernel

_FLOAT32 = np.dtype(np.float32)


def _factor(value: Operand, dtype: np.dtype) -> Array:
    """An argument such as `alpha`, which takes no part in promotion."""
    if category(dtype) < FLOAT <= category(np.asarray(value).dtype):
        raise ValueError(f"{dtype} operands cannot be scaled by {value}")
    return widen(value) if is_float(dtype) else cast(value, dtype)


def _scaling_type(dtype: np.dtype, other: Operand) -> np.dtype:
    """PyTorch multiplies and divides 16-bit floats by a single number without rounding that number to 16 bits."""
    return _FLOAT32 if is_reduced(dtype) and np.size(other) == 1 else dtype


@kernel("add", "prims::add")
def add(x: Operand, other: Operand, alpha: Operand = 1) -> Array:
    dtype = result_type(x, other)
    a, b = operands(dtype, x, other)
    return cast(a + (b if alpha == 1 else _factor(alpha, dtype) * b), dtype)


@kernel("sub", "subtract", "prims::sub")
def sub(x: Operand, other: Operand, alpha: Operand = 1) -> Array:
    if any(np.asarray(operand).dtype == bool for operand in (x, other)):
        raise ValueError("bools cannot take part in a subtraction")
    return add(x, other, -np.asarray(alpha))


@kernel("rsub")
def rsub(x: Operand, other: Operand, alpha: Operand = 1) -> Array:
    return sub(other, x, alpha)


@kernel("mul", "multiply", "prims::mul")
def mul(x: Operand, other: Operand) -> Array:
    dtype = result_type(x, other)
    return cast(np.multiply(*operands(dtype, x), *operands(_scaling_type(dtype, other), other)), dtype)


def _divisor(dividend: Array, divisor: Array) -> Array:
    if category(divisor.dtype) < FLOAT and dividend.size and not divisor.all():
        raise ZeroDivisionError("integer division by zero")
    return divisor


@kernel("div", "divide", "true_divide")
def div(x: Operand, other: Operand, *, rounding_mode: str | None = None) -> Array:
    if rounding_mode not in (None, "trunc", "floor"):
        raise ValueError(f"rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")
    dtype = result_type(x, other) if rounding_mode else float_type(result_type(x, other))
    precision = _scaling_type(dtype, other)
    (a,), (b,) = operands(dtype, x), operands(precision, other)
    if rounding_mode is None:
        return cast(a / b, dtype)
    if rounding_mode == "floor":
        return cast(a // _divisor(a, b), dtype)
    if is_float(dtype):
        # The quotient is rounded before it is truncated: 1 / 0.1 gives 10.
        return cast(np.trunc(widen(cast(a / b, precision))), dtype)
    return cast((a - np.fmod(a, _divisor(a, b))) // b, dtype)


@kernel("floor_divide")
def floor_divide(x: Operand, other: Operand) -> Array:
    return div(x, other, rounding_mode="floor")


@kernel("prims::div")
def divide_in_type(x: Operand, other: Operand) -> Array:
    return div(x, other, rounding_mode="trunc" if category(result_type(x, other)) < FLOAT else None)


def _power(base: Array, exponent: Array) -> Array:
    if category(base.dtype) >= FLOAT:
        # `np.power` takes a shortcut for 0.5 that differs at negative infinity.
        return np.float_power(base, exponent)
    reciprocal = np.where(np.abs(base) == 1, np.where(exponent % 2, base, 1), 0).astype(base.dtype)
    return np.where(exponent < 0, reciprocal, np.power(base, np.maximum(exponent, 0)))


@kernel("pow.Tensor_Scalar")
def power_of_scalar_exponent(x: Array, exponent: Operand) -> Array:
    number = np.asarray(exponent).item()
    dtype = result_type(x, number)
    if category(dtype) < FLOAT and number < 0:
        raise ValueError("integers cannot be raised to a negative integer power")
    (base,) = operands(dtype, x)
    if number in (0.5, -0.5) and dtype != np.float16:
        return cast(np.sqrt(base) if number > 0 else 1 / np.sqrt(base), dtype)
    return cast(_power(base, *operands(dtype, number)), dtype)


@kernel("pow_.Scalar")
def power_in_place(x: Array, exponent: Operand) -> Array:
    """Has its own kernel because `pow.Scalar`, its twin by name, takes a scalar base."""
    np.copyto(x, power_of_scalar_exponent(x, exponent))
    return x


register(
    promoting,
    {
        "pow prims::pow": _power,
        "fmod prims::fmod": lambda a, b: np.fmod(a, _divisor(a, b)),
        "remainder prims::remainder": lambda a, b: np.remainder(a, _divisor(a, b)),
        "maximum prims::maximum": np.maximum,
        "minimum prims::minimum": np.minimum,
        "fmax prims::fmax": np.fmax,
        "fmin prims::fmin": np.fmin,
        "gcd prims::gcd": np.gcd,
        "lcm": np.lcm,
        "heaviside": lambda x, at_zero: np.where(x == 0, at_zero, x > 0),
    },
)
register(
    floating,
    {
        "atan2 arctan2 prims::atan2": np.arctan2,
        "hypot prims::hypot": np.hypot,
        "copysign": np.copysign,
        "logaddexp": np.logaddexp,
        "logaddexp2": np.logaddexp2,
        "xlogy special_xlogy": special.xlogy,
        "special_xlog1py": special.xlog1py,
        "igamma special_gammainc prims::igamma": special.gammainc,
        "igammac special_gammaincc prims::igammac": special.gammaincc,
        "special_zeta prims::zeta": special.zeta,
    },
)


@kernel("nextafter", "prims::nextafter")
def nextafter(x: Array, toward: Array) -> Array:
    dtype = result_type(x, toward)
    return np.nextafter(cast(x, dtype), cast(toward, dtype))


@kernel("addcmul")
def addcmul(x: Array, first: Array, second: Array, *, value: Operand) -> Array:
    dtype = result_type(x, first, second)
    a, b, c = operands(dtype, x, first, second)
    return cast(a + (widen(value) if is_float(dtype) else cast(value, dtype)) * b * c, dtype)


@kernel("addcdiv")
def addcdiv(x: Array, dividend: Array, divisor: Array, *, value: Operand) -> Array:
    return floating(lambda a, b, c: a + widen(value) * b / c)(x, dividend, divisor)


@kernel("lerp")
def lerp(start: Array, end: Array, weight: Operand) -> Array:
    if start.dtype != end.dtype and start.ndim and end.ndim:
        raise ValueError(f"cannot interpolate from {start.dtype} to {end.dtype}")
    dtype = result_type(start, end, weight)
    a, b = operands(dtype, start, end)
    share = widen(weight) if category(dtype) != COMPLEX else cast(weight, dtype)
    # From the nearer end, so that both ends are met exactly.
    return cast(np.where(np.abs(share) < 0.5, a + share * (b - a), b - (b - a) * (1 - share)), dtype)
