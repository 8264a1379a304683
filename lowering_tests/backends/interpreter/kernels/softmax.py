"""Softmax, its logarithm, and their gradients."""

import numpy as np

from lowering_tests.backends.interpreter.dtypes import DEFAULT_FLOAT, Array, cast, is_float, widen
from lowering_tests.backends.interpreter.kernels.axes import axes_of
from lowering_tests.backends.interpreter.registry import kernel


def _log_probabilities(x: Array, dim: int) -> Array:
    if not is_float(x.dtype):
        raise ValueError(f"softmax needs floats, not {x.dtype}")
    axes, values = axes_of(dim, x.ndim), widen(x)
    shifted = values - values.max(axes, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))


@kernel("softmax", "special_softmax")
def softmax(x: Array, dim: int, dtype: np.dtype | None) -> Array:
    x = x if dtype is None else cast(x, dtype)
    return cast(np.exp(_log_probabilities(x, dim)), x.dtype)


@kernel("log_softmax", "special_log_softmax")
def log_softmax(x: Array, dim: int, dtype: np.dtype | None) -> Array:
    x = x if dtype is None else cast(x, dtype)
    return cast(_log_probabilities(x, dim), x.dtype)


@kernel("_softmax")
def core_softmax(x: Array, dim: int, half_to_float: bool) -> Array:
    return softmax(x, dim, DEFAULT_FLOAT if half_to_float else None)


@kernel("_log_softmax")
def core_log_softmax(x: Array, dim: int, half_to_float: bool) -> Array:
    return log_softmax(x, dim, DEFAULT_FLOAT if half_to_float else None)


@kernel("_safe_softmax")
def safe_softmax(x: Array, dim: int, dtype: np.dtype | None) -> Array:
    """A row that is masked out entirely gives zeros, not NaN."""
    result = softmax(x, dim, dtype)
    masked_out = (widen(x) == -np.inf).all(axes_of(dim, x.ndim), keepdims=True)
    return np.where(masked_out, np.zeros((), result.dtype), result)


@kernel("_softmax_backward_data")
def softmax_backward(gradient: Array, result: Array, dim: int, input_dtype: np.dtype) -> Array:
    gradient, shares = widen(gradient), widen(result)
    expected = (gradient * shares).sum(axes_of(dim, result.ndim), keepdims=True)
    return cast(shares * (gradient - expected), input_dtype)


@kernel("_log_softmax_backward_data")
def log_softmax_backward(gradient: Array, result: Array, dim: int, input_dtype: np.dtype) -> Array:
    total = widen(gradient).sum(axes_of(dim, result.ndim), keepdims=True)
    return cast(widen(gradient) - np.exp(widen(result)) * total, input_dtype)
