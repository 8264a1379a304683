"""Sums, products, moments, norms and distances, and their running forms."""

from collections.abc import Callable

import numpy as np
import scipy.special

from lowering_tests.backends.interpreter.dtypes import FLOAT, Array, Scalar, cast, category, float_type, widen
from lowering_tests.backends.interpreter.kernels.axes import Dims, as_rows, axis_of
from lowering_tests.backends.interpreter.registry import kernel

_INT64 = np.dtype(np.int64)


def _operand(x: Array, dtype: np.dtype | None) -> tuple[Array, np.dtype]:
    """The values that a sum or product works on, and its result type. `dtype` converts the input, not the result."""
    if dtype is None:
        dtype = x.dtype if category(x.dtype) >= FLOAT else _INT64
    return widen(cast(x, dtype)), dtype


def _real_type(dtype: np.dtype) -> np.dtype:
    return np.empty(0, dtype).real.dtype if dtype.kind == "c" else dtype


@kernel("sum")
def total(x: Array, dim: Dims = None, keepdim: bool = False, dtype: np.dtype | None = None) -> Array:
    values, dtype = _operand(x, dtype)
    return cast(as_rows(values, dim, keepdim).sum(-1), dtype)


@kernel("nansum")
def nansum(x: Array, dim: Dims, keepdim: bool, dtype: np.dtype | None) -> Array:
    return total(np.where(np.isnan(x), np.zeros((), x.dtype), x), dim, keepdim, dtype)


@kernel("count_nonzero")
def count_nonzero(x: Array, dim: Dims) -> Array:
    return total(x.astype(bool), dim)


@kernel("trace")
def trace(x: Array) -> Array:
    return total(x.diagonal())


@kernel("prod")
def prod(x: Array, dim: Dims = None, keepdim: bool = False, dtype: np.dtype | None = None) -> Array:
    values, dtype = _operand(x, dtype)
    return cast(as_rows(values, dim, keepdim).prod(-1), dtype)


def _row_means(rows: Array) -> Array:
    """`np.mean` would warn of an empty row."""
    return rows.sum(-1) / rows.shape[-1]


@kernel("mean")
def mean(x: Array, dim: Dims = None, keepdim: bool = False, dtype: np.dtype | None = None) -> Array:
    values, dtype = _operand(x, dtype)
    if category(dtype) < FLOAT:
        raise ValueError(f"a mean cannot be of type {dtype}")
    return cast(_row_means(as_rows(values, dim, keepdim)), dtype)


def _truth_reduction(name: str, reduce: Callable[..., Array]) -> None:
    @kernel(name)
    def reduction(x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
        # Unlike the other reductions, these take an empty list of dims to mean none.
        rows = x[..., None] if isinstance(dim, list) and not dim else as_rows(x, dim, keepdim)
        return cast(reduce(rows.astype(bool), -1), x.dtype if x.dtype == np.uint8 else np.dtype(bool))


_truth_reduction("any", np.any)
_truth_reduction("all", np.all)


def _spread(name: str, exponent: float, with_mean: bool) -> None:
    @kernel(f"{name}.correction")
    def corrected(x: Array, dim: Dims, correction: Scalar | None, keepdim: bool) -> Array | list[Array]:
        if category(x.dtype) < FLOAT:
            raise ValueError(f"{name} needs floats, not {x.dtype}")
        rows = as_rows(widen(x), dim, keepdim)
        means = np.asarray(_row_means(rows))
        freedom = np.maximum(rows.shape[-1] - (1 if correction is None else correction), 0)
        variance = (np.abs(rows - means[..., None]) ** 2).sum(-1) / freedom
        result = cast(variance**exponent, _real_type(x.dtype))
        return [result, cast(means, x.dtype)] if with_mean else result

    @kernel(f"{name}.dim")
    def over_dims(x: Array, dim: Dims, unbiased: bool, keepdim: bool) -> Array | list[Array]:
        return corrected(x, dim, int(unbiased), keepdim)

    @kernel(f"{name}.default")
    def over_all(x: Array, unbiased: bool) -> Array | list[Array]:
        return corrected(x, None, int(unbiased), False)


_spread("var", 1, with_mean=False)
_spread("std", 0.5, with_mean=False)
_spread("var_mean", 1, with_mean=True)
_spread("std_mean", 0.5, with_mean=True)


@kernel("logsumexp", "special_logsumexp")
def logsumexp(x: Array, dim: Dims, keepdim: bool) -> Array:
    dtype = float_type(x.dtype)
    rows = as_rows(widen(cast(x, dtype)), dim, keepdim)
    if not rows.size:
        return np.full(rows.shape[:-1], -np.inf, dtype)
    return cast(scipy.special.logsumexp(rows, -1), dtype)


def _row_norms(rows: Array, order: float) -> Array:
    sizes = np.abs(rows)
    if order == 0:
        return (sizes != 0).sum(-1)
    if np.isinf(order):
        return sizes.max(-1, initial=0) if order > 0 else sizes.min(-1)
    return (sizes**order).sum(-1) ** (1 / order)


@kernel("linalg_vector_norm", "norm")
def vector_norm(
    x: Array, order: float | None, dim: Dims = None, keepdim: bool = False, dtype: np.dtype | None = None
) -> Array:
    values, dtype = _operand(x, dtype)
    return cast(_row_norms(as_rows(values, dim, keepdim), 2 if order is None else order), _real_type(dtype))


def _distances(differences: Array, p: float) -> Array:
    if p < 0:
        raise ValueError("p cannot be negative")
    return _row_norms(differences, p)


@kernel("cdist", "_cdist_forward")
def cdist(x1: Array, x2: Array, p: float, compute_mode: int | None) -> Array:
    if x1.shape[-1] != x2.shape[-1]:
        raise ValueError("the points differ in their number of coordinates")
    return cast(_distances(widen(x1)[..., :, None, :] - widen(x2)[..., None, :, :], p), x1.dtype)


@kernel("pdist", "_pdist_forward")
def pdist(x: Array, p: float) -> Array:
    if x.ndim != 2:
        raise ValueError("pdist needs a matrix")
    first, second = np.triu_indices(len(x), 1)
    return cast(_distances(widen(x)[first] - widen(x)[second], p), x.dtype)


def _through_distances(gradient: Array, differences: Array, p: float, distances: Array) -> Array:
    """The gradient at each coordinate's difference. It is zero where that has no derivative."""
    gradient, lengths, sizes = widen(gradient)[..., None], widen(distances)[..., None], abs(differences)
    signs = np.nan_to_num(np.sign(differences))
    if p == 0:
        return np.zeros(differences.shape)
    if np.isinf(p):
        # The largest differences equal the distance only once they are rounded as it was.
        return gradient * signs * np.heaviside(widen(cast(sizes, distances.dtype)) - lengths, 1)
    flat = (lengths == 0) | ((sizes == 0) & (p < 1))
    return np.where(flat, 0, gradient * signs * (sizes / lengths) ** (p - 1))


@kernel("_cdist_backward")
def cdist_backward(gradient: Array, x1: Array, x2: Array, p: float, distances: Array) -> Array:
    differences = widen(x1)[..., :, None, :] - widen(x2)[..., None, :, :]
    return cast(_through_distances(gradient, differences, p, distances).sum(-2), x1.dtype)


@kernel("_pdist_backward")
def pdist_backward(gradient: Array, x: Array, p: float, distances: Array) -> Array:
    first, second = np.triu_indices(len(x), 1)
    at_pairs = np.zeros((len(x), *x.shape))
    at_pairs[first, second] = _through_distances(gradient, widen(x)[first] - widen(x)[second], p, distances)
    return cast(at_pairs.sum(1) - at_pairs.sum(0), x.dtype)


def _running(name: str, combine: np.ufunc) -> None:
    @kernel(name)
    def running(x: Array, dim: int, dtype: np.dtype | None = None) -> Array:
        values, dtype = _operand(x, dtype)
        return cast(combine.accumulate(np.atleast_1d(values), axis_of(dim, x.ndim)).reshape(x.shape), dtype)


_running("cumsum", np.add)
_running("cumprod", np.multiply)
_running("logcumsumexp", np.logaddexp)
_running("_logcumsumexp", np.logaddexp)
