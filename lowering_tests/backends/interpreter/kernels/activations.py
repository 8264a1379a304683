"""Activation functions."""

import numpy as np
from scipy import special

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.kernels._elementwise import (
    Operand,
    compared,
    convert,
    operands,
    parametrized,
    register,
)
from lowering_tests.backends.interpreter.registry import kernel

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
GELU_SCALE, GELU_CUBIC = 2 * np.sqrt(2 / np.pi), 0.044715


def _gelu(x: Array, *, approximate: str) -> Array:
    if approximate == "none":
        return x * special.ndtr(x)
    if approximate == "tanh":
        # (1 + tanh(u)) / 2 as a sigmoid, which does not cancel.
        return x * special.expit(GELU_SCALE * (x + GELU_CUBIC * x**3))
    raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}")


def _elu(x: Array, alpha: float, scale: float, input_scale: float) -> Array:
    return scale * np.where(x > 0, x, alpha * np.expm1(x * input_scale))


def _softplus(x: Array, beta: float, threshold: float) -> Array:
    return np.where(x * beta > threshold, x, np.logaddexp(0, x * beta) / beta)


def _hardsigmoid(x: Array) -> Array:
    return np.clip(x + 3, 0, 6) / 6


def _glu(x: Array, dim: int) -> Array:
    values, gates = np.split(x, 2, dim)
    return values * special.expit(gates)


register(
    parametrized,
    {
        "gelu": _gelu,
        "elu": _elu,
        "selu": lambda x: _elu(x, _SELU_ALPHA, _SELU_SCALE, 1),
        "celu": lambda x, alpha: _elu(x, alpha, 1, 1 / alpha),
        "leaky_relu": lambda x, slope: np.where(x > 0, x, x * slope),
        "softplus": _softplus,
        "softshrink": lambda x, width: x - np.clip(x, -width, width),
        "silu": lambda x: x / (1 + np.exp(-x)) if np.iscomplexobj(x) else x * special.expit(x),
        "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
        "log_sigmoid": special.log_expit,
        "hardsigmoid": _hardsigmoid,
        "hardswish": lambda x: x * _hardsigmoid(x),
        "glu": _glu,
    },
)


@kernel("log_sigmoid_forward")
def log_sigmoid_forward(x: Array) -> tuple[Array, Array]:
    """The second result is what PyTorch's CPU kernel saves for the gradient."""
    return cast(special.log_expit(widen(x)), x.dtype), cast(np.exp(-abs(widen(x))), x.dtype)


@kernel("relu")
def relu(x: Array) -> Array:
    if x.dtype == bool:
        raise ValueError("relu does not take bools")
    return cast(np.maximum(widen(x), 0), x.dtype)


@kernel("hardtanh")
def hardtanh(x: Array, low: Operand, high: Operand) -> Array:
    """Unlike `clamp` it keeps an integer type, and converts the bounds to it."""
    return cast(np.clip(*operands(x.dtype, x, low, high)), x.dtype)


@kernel("relu6")
def relu6(x: Array) -> Array:
    return hardtanh(x, 0, 6)


@kernel("threshold")
def threshold(x: Array, limit: Operand, value: Operand) -> Array:
    return np.where(np.less_equal(*compared(x, limit)), convert(value, x.dtype), x)


@kernel("hardshrink")
def hardshrink(x: Array, width: Operand) -> Array:
    values, limit = operands(x.dtype, x, width)
    return cast(np.where(np.abs(values) <= limit, 0, values), x.dtype)


@kernel("_prelu_kernel")
def prelu_broadcast(x: Array, slopes: Array) -> Array:
    if slopes.dtype != x.dtype:
        raise ValueError(f"the weight is {slopes.dtype} and the input {x.dtype}")
    values = widen(x)
    return cast(np.where(values > 0, values, values * widen(slopes)), x.dtype)


@kernel("prelu")
def prelu(x: Array, weight: Array) -> Array:
    channels = x.shape[1] if x.ndim > 1 else 1
    if weight.ndim > 1 or weight.size not in (1, channels):
        raise ValueError(f"a weight of shape {weight.shape} does not fit {channels} channels")
    return prelu_broadcast(x, weight.reshape([weight.size] + [1] * (x.ndim - 2) if x.ndim > 1 else []))
