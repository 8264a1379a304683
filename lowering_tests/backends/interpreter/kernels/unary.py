"""Elementwise functions of one tensor."""

from typing import Any

import numpy as np
from scipy import special

from lowering_tests.backends.interpreter.dtypes import COMPLEX, FLOAT, Array, cast, category, is_float, widen
from lowering_tests.backends.interpreter.kernels._elementwise import (
    Formula,
    convert,
    floating,
    is_reduced,
    parametrized,
    predicate,
    promoting,
    register,
)
from lowering_tests.backends.interpreter.registry import Kernel, kernel


def _log_gamma(x: Array) -> Array:
    return np.where(np.isinf(x), np.inf, special.gammaln(x))


def _logit(x: Array, eps: float | None = None) -> Array:
    if eps is not None and eps >= 0:
        x = np.where(x < eps, eps, np.where(x > 1 - eps, 1 - eps, x))
    return special.logit(x)


register(
    floating,
    {
        "acos arccos prims::acos": np.arccos,
        "acosh arccosh prims::acosh": np.arccosh,
        "asin arcsin prims::asin": np.arcsin,
        "asinh arcsinh prims::asinh": np.arcsinh,
        "atan arctan prims::atan": np.arctan,
        "atanh arctanh prims::atanh": np.arctanh,
        "cos prims::cos": np.cos,
        "cosh prims::cosh": np.cosh,
        "sin prims::sin": np.sin,
        "sinh prims::sinh": np.sinh,
        "tan prims::tan": np.tan,
        "tanh prims::tanh": np.tanh,
        "sinc special_sinc": np.sinc,
        "deg2rad": np.deg2rad,
        "rad2deg": np.rad2deg,
        "exp prims::exp": np.exp,
        "exp2 special_exp2 prims::exp2": np.exp2,
        "expm1 special_expm1 prims::expm1": np.expm1,
        "log prims::log": np.log,
        "log2 prims::log2": np.log2,
        "log10 prims::log10": np.log10,
        "log1p special_log1p prims::log1p": np.log1p,
        "sqrt prims::sqrt": np.sqrt,
        "rsqrt prims::rsqrt": lambda x: 1 / np.sqrt(x),
        "prims::cbrt": np.cbrt,
        "reciprocal prims::reciprocal": np.reciprocal,
        "sigmoid special_expit": lambda x: special.expit(x) if is_float(x.dtype) else 1 / (1 + np.exp(-x)),
        "erf special_erf prims::erf": special.erf,
        "erfc special_erfc prims::erfc": special.erfc,
        "erfinv special_erfinv prims::erf_inv": special.erfinv,
        "special_erfcx prims::erfcx": special.erfcx,
        "special_ndtr": special.ndtr,
        "special_ndtri prims::ndtri": special.ndtri,
        "special_log_ndtr": special.log_ndtr,
        "special_entr": special.entr,
        "lgamma special_gammaln prims::lgamma": _log_gamma,
        "digamma special_digamma special_psi prims::digamma": special.digamma,
        "i0 special_i0 prims::bessel_i0": special.i0,
        "special_i0e prims::bessel_i0e": special.i0e,
        "special_i1 prims::bessel_i1": special.i1,
        "special_i1e prims::bessel_i1e": special.i1e,
        "special_bessel_j0 prims::bessel_j0": special.j0,
        "special_bessel_j1 prims::bessel_j1": special.j1,
    },
)
register(parametrized, {"logit special_logit": _logit})


def _sign(x: Array) -> Array:
    """Unlike NumPy's, 0 for NaN."""
    return np.sign(x) if category(x.dtype) == COMPLEX else (x > 0).astype(np.int8) - (x < 0)


register(
    promoting,
    {
        "neg negative prims::neg": np.negative,
        "sign sgn prims::sign": _sign,
        "frac": lambda x: x - np.trunc(x),
        "conj_physical _conj_physical prims::conj_physical": np.conj,
    },
)
register(
    predicate,
    {
        "isnan": np.isnan,
        "isinf": np.isinf,
        "isposinf": np.isposinf,
        "isneginf": np.isneginf,
        "isfinite prims::isfinite": np.isfinite,
        "signbit prims::signbit": np.signbit,
    },
)


def _rounding(formula: Formula) -> Kernel:
    """Integers are whole already, and a float might not hold them."""
    return lambda x: cast(formula(widen(x)), x.dtype) if is_float(x.dtype) else x.copy("K")


register(
    _rounding,
    {
        "ceil prims::ceil": np.ceil,
        "floor prims::floor": np.floor,
        "trunc fix prims::trunc": np.trunc,
        "round prims::round": np.rint,
    },
)


@kernel("round.decimals")
def round_decimals(x: Array, *, decimals: int) -> Array:
    if not is_float(x.dtype):
        return x.copy("K")
    # Which side of a tie the scaled value falls on depends on the precision that it is scaled in.
    precision = np.dtype(np.float32) if is_reduced(x.dtype) else x.dtype
    values, scale = cast(x, precision), cast(10.0 ** abs(decimals), precision)
    return cast(np.rint(values * scale) / scale if decimals >= 0 else np.rint(values / scale) * scale, x.dtype)


@kernel("abs", "absolute", "prims::abs")
def absolute(x: Array) -> Array:
    return np.abs(x)


@kernel("square")
def square(x: Array) -> Array:
    return cast(x, np.dtype(np.int64)) if x.dtype == bool else cast(np.square(widen(x)), x.dtype)


@kernel("angle")
def angle(x: Array) -> Array:
    if category(x.dtype) == COMPLEX:
        return np.angle(x)
    return floating(lambda real: np.where(np.isnan(real), real, np.pi * (real < 0)))(x)


@kernel("nan_to_num")
def nan_to_num(x: Array, nan: float | None, posinf: float | None, neginf: float | None) -> Array:
    if category(x.dtype) < FLOAT:
        return x.copy("K")
    largest = float(np.nextafter(convert(np.inf, x.real.dtype), convert(0, x.real.dtype)))
    limits: dict[str, Any] = {
        "posinf": largest if posinf is None else posinf,
        "neginf": -largest if neginf is None else neginf,
    }
    return cast(np.nan_to_num(widen(x), nan=nan or 0.0, **limits), x.dtype)


@kernel("frexp.Tensor", "prims::frexp")
def frexp(x: Array) -> tuple[Array, Array]:
    mantissa, exponent = np.frexp(widen(x))
    return cast(mantissa, x.dtype), cast(exponent, np.dtype(np.int32))
