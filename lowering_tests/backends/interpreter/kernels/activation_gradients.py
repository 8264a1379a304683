"""Gradients of activation functions. At a kink, each takes the side that PyTorch takes."""

from typing import Any

import numpy as np
from scipy import special

from lowering_tests.backends.interpreter.dtypes import Array, Scalar, cast, result_type, widen
from lowering_tests.backends.interpreter.kernels._elementwise import Formula, compared, operands, register
from lowering_tests.backends.interpreter.kernels.activations import GELU_CUBIC, GELU_SCALE
from lowering_tests.backends.interpreter.registry import Kernel, kernel


def _backward(formula: Formula) -> Kernel:
    """A kernel of a gradient and one saved tensor, whose other arguments take no part in promotion."""

    def compute(gradient: Array, saved: Array, *args: Any, **kwargs: Any) -> Array:
        dtype = result_type(gradient, saved)
        return cast(formula(*operands(dtype, gradient, saved), *args, **kwargs), dtype)

    return compute


def _gated_slope(x: Array, gate: Array, gate_slope: Array | float) -> Array:
    """The derivative of `x * sigmoid(gate)`."""
    return special.expit(gate) * (1 + x * gate_slope * special.expit(-gate))


def _gelu(gradient: Array, x: Array, *, approximate: str) -> Array:
    if approximate == "tanh":
        gate, gate_slope = GELU_SCALE * (x + GELU_CUBIC * x**3), GELU_SCALE * (1 + 3 * GELU_CUBIC * x**2)
        return gradient * _gated_slope(x, gate, gate_slope)
    return gradient * (special.ndtr(x) + x * np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi))


def _mish(gradient: Array, x: Array) -> Array:
    softplus = np.logaddexp(0, x)
    return gradient * (np.tanh(softplus) + x * special.expit(x) / np.cosh(softplus) ** 2)


def _softplus(gradient: Array, x: Array, beta: float, threshold: float) -> Array:
    return np.where(x * beta > threshold, gradient, gradient * special.expit(x * beta))


def _leaky_relu(gradient: Array, x: Array, slope: Array | float, is_result: bool = False) -> Array:
    if is_result and slope < 0:
        raise ValueError("with a negative slope, the result does not tell the input's sign")
    return np.where(x > 0, gradient, gradient * slope)


register(
    _backward,
    {
        "gelu_backward": _gelu,
        "mish_backward": _mish,
        "softplus_backward": _softplus,
        "leaky_relu_backward": _leaky_relu,
        "silu_backward": lambda gradient, x: gradient * _gated_slope(x, x, 1),
        "log_sigmoid_backward": lambda gradient, x, _buffer: gradient * special.expit(-x),
        "hardsigmoid_backward": lambda gradient, x: np.where(abs(x) < 3, gradient / 6, 0),
        "hardswish_backward": lambda gradient, x: np.where(x <= -3, 0, gradient * np.where(x < 3, x / 3 + 0.5, 1)),
        "tanh_backward": lambda gradient, result: gradient * np.conj((1 - result) * (1 + result)),
        "sigmoid_backward": lambda gradient, result: gradient * np.conj(result * (1 - result)),
    },
)


def _blocked(gradient: Array, where: Array) -> Array:
    return np.where(where, np.zeros((), gradient.dtype), gradient)


@kernel("threshold_backward")
def threshold_backward(gradient: Array, x: Array, limit: Scalar) -> Array:
    return _blocked(gradient, np.less_equal(*compared(x, limit)))


@kernel("hardtanh_backward")
def hardtanh_backward(gradient: Array, x: Array, low: Scalar, high: Scalar) -> Array:
    values, lowest, highest = compared(x, low, high)
    return _blocked(gradient, (values <= lowest) | (values >= highest))


@kernel("hardshrink_backward", "softshrink_backward")
def shrink_backward(gradient: Array, x: Array, width: Scalar) -> Array:
    values, limit = operands(x.dtype, x, width)
    return _blocked(gradient, abs(values) <= limit)


@kernel("logit_backward")
def logit_backward(gradient: Array, x: Array, eps: float | None) -> Array:
    """Outside the domain it is NaN, or zero where `eps` clamps the input."""
    margin, outside = (0, np.nan) if eps is None or eps < 0 else (eps, 0)
    p, low, high = operands(x.dtype, x, margin, 1 - margin)
    return cast(np.where((p < low) | (p > high), outside, widen(gradient) / (p * (1 - p))), x.dtype)


@kernel("elu_backward")
def elu_backward(
    gradient: Array, alpha: float, scale: float, input_scale: float, is_result: bool, saved: Array
) -> Array:
    values = widen(saved)
    exponential = values + alpha * scale if is_result else alpha * scale * np.exp(values * input_scale)
    return cast(widen(gradient) * np.where(values <= 0, input_scale * exponential, scale), saved.dtype)


@kernel("glu_backward")
def glu_backward(gradient: Array, x: Array, dim: int) -> Array:
    values, gates = np.split(widen(x), 2, dim)
    at_values = widen(gradient) * special.expit(gates)
    return cast(np.concatenate([at_values, at_values * values * special.expit(-gates)], dim), x.dtype)


@kernel("_prelu_kernel_backward")
def prelu_backward(gradient: Array, x: Array, slopes: Array) -> tuple[Array, Array]:
    """The slopes' gradient has the result's shape. Autograd sums it afterwards."""
    dtype = x.dtype
    gradient, x, slopes = np.broadcast_arrays(*operands(dtype, gradient, x, slopes))
    return cast(_leaky_relu(gradient, x, slopes), dtype), cast(np.where(x > 0, 0, gradient * x), dtype)
