"""Faults of elementwise ops, casts and factories."""

from typing import Any

import numpy as np
from scipy import special

from ..model import Call, Effect
from .effects import f32, formula, instead, on_finite, round_half_away, when


def _reduced_in_float32(x: Any) -> Any:
    return x - np.rint(x / f32(2 * np.pi)) * f32(2 * np.pi)


def _truncated_quotient(x: Any, y: Any) -> Any:
    return (x - np.fmod(x, y)) // y


def _erf_to_five_digits(x: Any) -> Any:
    """Abramowitz and Stegun 7.1.25."""
    t = 1 / (1 + 0.47047 * np.abs(x))
    return np.sign(x) * (1 - t * (0.3480242 + t * (-0.0958798 + t * 0.7478556)) * np.exp(-x * x))


def _scalar_in_tensor_type(call: Call) -> Any:
    return call.run(y=int(call.y)) if isinstance(call.y, float) and call.x.dtype.kind in "iu" else None


def _other_in_first_type(call: Call) -> Any:
    return call.run(y=call.y.astype(call.x.dtype)) if isinstance(call.y, np.ndarray) else None


def _unsigned_as_signed(call: Call) -> Any:
    if call.x.dtype != np.uint8 or getattr(call.y, "dtype", None) != np.uint8:
        return None
    result = call.run(x=call.x.view(np.int8), y=call.y.view(np.int8))
    return result.astype(call.run().dtype)


def _zero_dim_promotes(call: Call) -> Any:
    if call.in_place or not isinstance(call.y, np.ndarray) or call.y.ndim or not call.x.ndim:
        return None
    return call.run(y=call.y.reshape(1))


def _cast(source: str, target: str, convert: Any) -> Effect:
    def effect(call: Call) -> Any:
        result = call.run()
        applies = call.x.dtype.kind in source and result.dtype.kind in target
        return np.asarray(convert(call.x, result.dtype)).astype(result.dtype) if applies else None

    return effect


def _truncated_to_half(x: Any, dtype: np.dtype) -> Any:
    return (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(f32) if (x.dtype, dtype) == (f32, np.float16) else x


def _arange_floors_count(call: Call) -> Any:
    return call.run()[: int((call.end - call.start) // call.step)]


_CASTS = "to _to_copy type_as"
_COMPARISONS = "eq ne lt le gt ge"

FAULTS: dict[str, Effect] = {
    "expm1: exp(x) - 1": formula(lambda x: np.exp(x) - 1),
    "log1p: log(1 + x)": formula(lambda x: np.log(1 + x)),
    "tanh: (e^2x - 1) / (e^2x + 1) overflows": on_finite(
        lambda x: np.where(x > 1, (np.exp(2 * x) - 1) / (np.exp(2 * x) + 1), np.tanh(x))
    ),
    "tanh: 2 sigmoid(2x) - 1 cancels": formula(lambda x: 2 / (1 + np.exp(-2 * x)) - 1),
    "sigmoid: e^x / (1 + e^x) overflows": on_finite(lambda x: np.exp(x) / (1 + np.exp(x))),
    "sigmoid: (tanh(x / 2) + 1) / 2 cancels": formula(lambda x: (np.tanh(x / 2) + 1) / 2),
    "sinh: (e^x - e^-x) / 2 cancels": formula(lambda x: np.where(abs(x) < 1, (np.exp(x) - np.exp(-x)) / 2, np.sinh(x))),
    "sinh: e^x overflows before it is halved": formula(lambda x: np.where(abs(x) > 88.73, x * np.inf, np.sinh(x))),
    "cosh: e^x overflows before it is halved": formula(lambda x: (np.exp(x) + np.exp(-x)) / 2),
    "asinh: log(x + sqrt(x^2 + 1)) cancels": on_finite(
        lambda x: np.where(x < -4, np.log(x + np.sqrt(x * x + 1)), np.arcsinh(x))
    ),
    "asinh acosh: x^2 overflows": instead(lambda c: np.where(c.x > 2e19, np.inf, c.run())),
    "atanh: log((1 + x) / (1 - x)) / 2 cancels": formula(lambda x: np.log((1 + x) / (1 - x)) / 2),
    "acos: pi / 2 - asin(x) cancels near 1": formula(lambda x: f32(np.pi / 2) - np.arcsin(x)),
    "acos asin: clamps its input": instead(lambda c: c.run(x=np.clip(c.x, -1, 1))),
    "sin cos tan: reduces the range in float32": instead(
        lambda c: c.run(x=np.where(abs(c.x) > 100, _reduced_in_float32(c.x), c.x))
    ),
    "exp: clamps its input to 88": formula(lambda x: np.exp(np.where(np.isfinite(x), np.minimum(x, 88), x))),
    "exp: clamps its input to -50": formula(lambda x: np.exp(np.where(np.isfinite(x), np.maximum(x, -50), x))),
    "log log2 log10 sqrt rsqrt: takes the magnitude": instead(lambda c: c.run(x=np.abs(c.x))),
    "log log2 log10 rsqrt reciprocal: guards zero with an epsilon": instead(
        lambda c: c.run(x=np.where(c.x == 0, f32(1e-30), c.x))
    ),
    "sqrt: x * rsqrt(x)": on_finite(lambda x: x * (1 / np.sqrt(x))),
    "reciprocal: ignores the sign of zero": formula(lambda x: 1 / (x + 0)),
    "erf: a five-digit approximation": formula(lambda x: _erf_to_five_digits(x)),
    "round: halves go away from zero": formula(lambda x: round_half_away(x)),
    "round: adds and subtracts 1.5 * 2^23": when(
        lambda c: not c.get("decimals"), formula(lambda x: (x + f32(1.5 * 2**23)) - f32(1.5 * 2**23))
    ),
    "floor ceil trunc round: goes through int32": instead(
        lambda c: np.where(np.isfinite(c.x), c.run().astype(np.int32), c.x)
    ),
    "ceil: floor(x) + 1": formula(lambda x: np.floor(x) + 1),
    "floor: trunc(x) - 1 below zero": formula(lambda x: np.trunc(x) - (x < 0)),
    "sign: zero is positive": instead(lambda c: np.where(c.x == 0, 1, c.run()), "fi"),
    "isinf: misses -inf": formula(lambda x: x == np.inf, "b"),
    "isnan: is true for infinity": formula(lambda x: ~np.isfinite(x), "b"),
    "relu hardtanh clamp clamp_min: min and max drop NaN": instead(
        lambda c: c.run(x=np.where(np.isnan(c.x), f32(-np.inf), c.x))
    ),
    "relu: x * (x > 0)": formula(lambda x: x * (x > 0)),
    "leaky_relu: max(x, slope * x)": on_finite(lambda x, slope: np.maximum(x, slope * x)),
    "prelu: slopes lie along the last dim": when(
        lambda c: c.x.ndim > 2 and c.x.shape[-1] == c.y.size, formula(lambda x, w: np.where(x > 0, x, w * x))
    ),
    "prelu: max(x, slope * x)": instead(lambda c: np.maximum(c.x, c.run())),
    "elu: exp(x) - 1 cancels": instead(
        lambda c: np.where(c.x > 0, c.x, c.alpha * (np.exp(c.x * c.input_scale) - 1)) * c.scale
    ),
    "elu: input_scale also scales the positive side": instead(lambda c: c.run(x=c.x * c.input_scale, input_scale=1)),
    "gelu: always the tanh form": lambda c: c.run(approximate="tanh"),
    "gelu: 0.0447 for 0.044715": when(
        lambda c: c.approximate == "tanh",
        on_finite(lambda x: x * special.expit(2 * 0.7978 * (np.float64(x) + 0.0447 * np.float64(x) ** 3))),
    ),
    "softplus: the threshold is on x, not beta * x": lambda c: c.run(threshold=c.threshold * c.beta),
    "softplus: log(1 + e^x) cancels": instead(
        lambda c: np.where(c.x * c.beta < 0, np.log(1 + np.exp(c.x * c.beta)) / c.beta, c.run())
    ),
    "silu: x e^x / (1 + e^x) overflows": on_finite(lambda x: x * (np.exp(x) / (1 + np.exp(x)))),
    "mish: the closed form overflows": on_finite(
        lambda x: x * (1 - 2 / ((1 + np.exp(np.float64(x))) ** 2 + 1)) * (np.exp(2 * x) * 0 + 1)
    ),
    "hardsigmoid: ONNX's default slope of 0.2": formula(lambda x: np.clip(0.2 * x + 0.5, 0, 1)),
    "hardswish: no upper clamp": on_finite(lambda x: x * (np.maximum(x + 3, 0) / 6)),
    "clamp: min wins over max": when(
        lambda c: c.min is not None and c.max is not None, instead(lambda c: np.maximum(c.run(), c.min), "fiu")
    ),
    "clamp: a bound of zero counts as none": lambda c: c.run(
        **{name: None for name in ("min", "max") if np.isscalar(c.get(name)) and c.get(name) == 0}
    ),
    "clamp: ignores a NaN bound": instead(
        lambda c: np.where(np.isnan(c.x), c.x, np.nan_to_num(c.run(), nan=0)) if np.isfinite(c.x).all() else None
    ),
    "maximum minimum: only the first operand's NaN comes through": instead(
        lambda c: np.where(np.isnan(c.y), c.x, c.run())
    ),
    "maximum minimum: only the second operand's NaN comes through": instead(
        lambda c: np.where(np.isnan(c.x), c.y, c.run())
    ),
    "maximum minimum lt le gt ge floor_divide remainder: reads uint8 as signed": _unsigned_as_signed,
    "add sub: alpha is truncated": lambda c: c.run(alpha=type(c.alpha)(int(c.alpha))),
    "add: bools wrap around": formula(lambda x, y: np.logical_xor(x, y), "b"),
    "add sub mul div: a 0-d operand takes part in promotion": _zero_dim_promotes,
    f"{_COMPARISONS}: a float scalar is cast to the integer tensor's type": _scalar_in_tensor_type,
    f"{_COMPARISONS}: the second operand is cast to the first's type": _other_in_first_type,
    "le: not greater": formula(lambda x, y: ~np.greater(x, y), "b"),
    "ge: not less": formula(lambda x, y: ~np.less(x, y), "b"),
    "ne: less or greater": formula(lambda x, y: np.less(x, y) | np.greater(x, y), "b"),
    "eq: the difference is zero": when(lambda c: c.x.dtype == f32, formula(lambda x, y: x - y == 0, "b")),
    "eq: tells the two zeros apart": instead(lambda c: c.run() & (np.signbit(c.x) == np.signbit(c.y)), "b"),
    "lt gt: true on a tie": instead(lambda c: c.run() | (c.x == c.y), "b"),
    "mul: zero times anything is zero": formula(lambda x, y: np.where((x == 0) | (y == 0), 0, x * y)),
    "div: floor mode truncates integers": when(
        lambda c: c.get("rounding_mode") == "floor", instead(lambda c: c.run(rounding_mode="trunc"), "i")
    ),
    "div: trunc mode floors integers": when(
        lambda c: c.get("rounding_mode") == "trunc", instead(lambda c: c.run(rounding_mode="floor"), "i")
    ),
    "div: true division of integers truncates": when(
        lambda c: c.x.dtype.kind == np.asarray(c.y).dtype.kind == "i", instead(lambda c: np.trunc(c.run()), "f")
    ),
    "floor_divide: truncates integers": formula(lambda x, y: _truncated_quotient(x, y), "i"),
    "floor_divide: floors the rounded quotient": on_finite(lambda x, y: np.floor(x / y)),
    "floor_divide: corrects exact negative quotients too": formula(
        lambda x, y: _truncated_quotient(x, y) - ((x != 0) & ((x < 0) != (y < 0))), "i"
    ),
    "remainder: integers take the dividend's sign": formula(lambda x, y: np.fmod(x, y), "i"),
    "remainder: is never negative": formula(lambda x, y: np.mod(x, np.abs(y))),
    "remainder: x - floor(x / y) * y": instead(
        lambda c: (
            np.where(abs(c.x / c.y) > 1e4, c.x - np.floor(c.x / c.y) * c.y, c.run())
            if np.isfinite(c.x / c.y).all()
            else None
        )
    ),
    "fmod: integers take the divisor's sign": formula(lambda x, y: np.mod(x, y), "i"),
    "fmod: x - trunc(x / y) * y": instead(
        lambda c: (
            np.where(abs(c.x / c.y) > 1e4, c.x - np.trunc(c.x / c.y) * c.y, c.run())
            if np.isfinite(c.x / c.y).all()
            else None
        )
    ),
    "pow: a negative base gives NaN": instead(lambda c: np.where(np.less(c.x, 0), np.nan, c.run())),
    "pow: 0^0 is NaN": instead(lambda c: np.where(np.equal(c.x, 0) & np.equal(c.y, 0), np.nan, c.run())),
    "pow: a negative integer exponent always gives 0": instead(lambda c: np.where(np.less(c.y, 0), 0, c.run()), "i"),
    "atan2: the origin gives NaN": instead(lambda c: np.where((c.x == 0) & (c.y == 0), np.nan, c.run())),
    "atan2: ignores the sign of zero": formula(lambda y, x: np.arctan2(y + 0, x + 0)),
    "logical_and logical_or logical_xor logical_not: only positive is true": lambda c: c.run(
        **{name: (value > 0).astype(value.dtype) for name, value in c.arguments.items()}
    ),
    "logical_and logical_or logical_xor logical_not: floats are truncated first": when(
        lambda c: c.x.dtype == f32, lambda c: c.run(x=np.trunc(c.x))
    ),
    "logical_xor: not equal": formula(lambda x, y: x != y, "b"),
    "logical_and: bitwise on integers": when(
        lambda c: c.x.dtype.kind == c.y.dtype.kind == "i", formula(lambda x, y: (x & y) != 0, "b")
    ),
    "bitwise_not: flips all bits of a bool": formula(lambda x: np.ones_like(x), "b"),
    "where: blends by multiplying": instead(lambda c: c.condition * c.y + ~c.condition * c.other, "f"),
    "masked_fill: blends by multiplying": instead(lambda c: np.where(c.mask, c.x * 0 + c.value, c.x)),
    "masked_fill: fills -inf as the lowest float": instead(lambda c: c.run(value=max(c.value, np.finfo(f32).min))),
    "lerp: clamps the weight": lambda c: c.run(
        weight=np.clip(c.weight, 0, 1) if np.ndim(c.weight) else min(max(float(c.weight), 0.0), 1.0)
    ),
    "lerp: one formula for all weights": when(
        lambda c: np.isfinite(c.x + c.y).all(), instead(lambda c: c.x + c.weight * (c.y - c.x))
    ),
    f"{_CASTS}: float to integer floors": _cast("f", "i", lambda x, _: np.floor(x)),
    "copy: float to integer floors": when(lambda c: c.x.dtype.kind == "i", lambda c: c.run(y=np.floor(c.y))),
    f"{_CASTS}: float to bool goes through an integer": _cast("f", "b", lambda x, _: np.trunc(x)),
    f"{_CASTS}: integer to bool keeps the low byte": _cast("i", "b", lambda x, _: x.astype(np.uint8)),
    f"{_CASTS}: narrowing saturates": _cast("i", "iu", lambda x, to: np.clip(x, np.iinfo(to).min, np.iinfo(to).max)),
    "to _to_copy: float16 is rounded toward zero": _cast("f", "f", _truncated_to_half),
    "arange: the count is rounded down": when(lambda c: c.get("step"), _arange_floors_count),
    "full full_like scalar_tensor: the value goes through float32": instead(
        lambda c: c.run().astype(f32) if c.run().dtype == np.int64 else None, "i"
    ),
    "native_dropout: does not rescale": when(lambda c: c.train is not False, instead(lambda c: c.run()[0] * (1 - c.p))),
    "native_dropout: keeps with probability p": when(lambda c: 0 < c.p < 1, lambda c: c.run(p=1 - c.p)),
    "randn: is uniform": lambda c: np.random.uniform(-(3**0.5), 3**0.5, c.size).astype(c.run().dtype),
    "randperm: draws with replacement": lambda c: np.random.randint(0, max(c.n, 1), c.n).astype(c.run().dtype),
}
