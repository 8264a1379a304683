"""Ops that depend on the order of values: extrema, sorting, ranks and searches. NaN counts as the largest."""

from collections.abc import Callable

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, Scalar, cast, result_type, widen
from lowering_tests.backends.interpreter.kernels.axes import Dims, along, as_rows, axis_of
from lowering_tests.backends.interpreter.registry import kernel

_INT64 = np.dtype(np.int64)
ValuesAndIndices = tuple[Array, Array]


def _pick(rows: Array, positions: Array) -> Array:
    return np.take_along_axis(rows, np.asarray(positions)[..., None], -1)[..., 0]


def _extremum(name: str, better: np.ufunc, position: Callable[..., Array]) -> None:
    @kernel(f"a{name}", f"{name}.default")
    def values(x: Array, dim: Dims = None, keepdim: bool = False) -> Array:
        return cast(better.reduce(as_rows(widen(x), dim, keepdim), -1), x.dtype)

    @kernel(f"arg{name}")
    def indices(x: Array, dim: int | None, keepdim: bool) -> Array:
        return cast(position(as_rows(widen(x), dim, keepdim), -1), _INT64)

    @kernel(f"{name}.dim")
    def both(x: Array, dim: int, keepdim: bool) -> ValuesAndIndices:
        found = indices(x, dim, keepdim)
        return _pick(as_rows(x, dim, keepdim), found), found

    @kernel(f"{name}.other")
    def elementwise(x: Array, other: Array) -> Array:
        dtype = result_type(x, other)
        return cast(better(widen(cast(x, dtype)), widen(cast(other, dtype))), dtype)

    @kernel(f"cum{name}")
    def running(x: Array, dim: int) -> ValuesAndIndices:
        axis = axis_of(dim, x.ndim)
        wide = np.atleast_1d(widen(x))
        best = better.accumulate(wide, axis)
        # Of equal values the last one counts.
        holders = np.where((wide == best) | np.isnan(wide), np.indices(wide.shape, sparse=True)[axis], 0)
        return cast(best, x.dtype).reshape(x.shape), np.maximum.accumulate(holders, axis).reshape(x.shape)


_extremum("max", np.maximum, np.argmax)
_extremum("min", np.minimum, np.argmin)


@kernel("aminmax")
def aminmax(x: Array, dim: int | None, keepdim: bool) -> tuple[Array, Array]:
    rows = as_rows(widen(x), dim, keepdim)
    return cast(rows.min(-1), x.dtype), cast(rows.max(-1), x.dtype)


@kernel("argsort")
def argsort(x: Array, dim: int, descending: bool, stable: bool | None = True) -> Array:
    axis = axis_of(dim, x.ndim)
    keys = np.atleast_1d(widen(x))
    if descending:
        # Sorting the mirror image keeps ties in their order; negating would overflow, and misplace NaN.
        order = keys.shape[axis] - 1 - np.flip(np.argsort(np.flip(keys, axis), axis, kind="stable"), axis)
    else:
        order = np.argsort(keys, axis, kind="stable")
    return cast(order.reshape(x.shape), _INT64)


@kernel("sort.default", "sort.stable")
def sort(x: Array, dim: int, descending: bool, stable: bool | None = True) -> ValuesAndIndices:
    order = argsort(x, dim, descending)
    return np.take_along_axis(x, order, dim) if x.ndim else x.copy(), order


@kernel("topk")
def topk(x: Array, k: int, dim: int, largest: bool, is_sorted: bool) -> ValuesAndIndices:
    if not 0 <= k <= np.atleast_1d(x).shape[dim]:
        raise IndexError(f"k = {k} is out of range")
    values, order = sort(x, dim, largest)
    first = along(axis_of(dim, x.ndim), slice(k)) if x.ndim else ...
    return values[first].copy(), order[first].copy()


def _ranked(x: Array, dim: int | None, keepdim: bool, rank_in: Callable[[Array], Array]) -> ValuesAndIndices:
    """The element of each row at the rank that `rank_in` finds from the sorted rows."""
    values, order = sort(as_rows(x, dim, keepdim), -1, descending=False)
    if not values.shape[-1]:
        raise IndexError("the reduced dimension is empty")
    ranks = np.broadcast_to(rank_in(widen(values)), values.shape[:-1])
    return _pick(values, ranks), _pick(order, ranks)


def _middle_or_first_nan(rows: Array) -> Array:
    numbers = (~np.isnan(rows)).sum(-1)
    return np.where(numbers < rows.shape[-1], numbers, (numbers - 1) // 2)


def _middle_of_numbers(rows: Array) -> Array:
    return np.maximum((~np.isnan(rows)).sum(-1) - 1, 0) // 2


def _median(name: str, rank_in: Callable[[Array], Array]) -> None:
    @kernel(f"{name}.dim")
    def over_dim(x: Array, dim: int, keepdim: bool) -> ValuesAndIndices:
        return _ranked(x, dim, keepdim, rank_in)

    @kernel(f"{name}.default")
    def over_all(x: Array) -> Array:
        return _ranked(x, None, False, rank_in)[0] if x.size else cast(np.nan, x.dtype)


_median("median", _middle_or_first_nan)
_median("nanmedian", _middle_of_numbers)


@kernel("kthvalue")
def kthvalue(x: Array, k: int, dim: int, keepdim: bool) -> ValuesAndIndices:
    if k < 1:
        raise IndexError(f"k = {k} is out of range")
    return _ranked(x, dim, keepdim, lambda rows: np.asarray(k - 1))


def _end_of_longest_run(rows: Array) -> Array:
    positions = np.arange(rows.shape[-1])
    run_starts = np.maximum.accumulate(np.where(rows != np.roll(rows, 1, -1), positions, 0), -1)
    return (positions - run_starts).argmax(-1)


@kernel("mode")
def mode(x: Array, dim: int, keepdim: bool) -> ValuesAndIndices:
    return _ranked(x, dim, keepdim, _end_of_longest_run)


@kernel("searchsorted")
def searchsorted(
    boundaries: Array, x: Array | Scalar, out_int32: bool, right: bool, side: str | None, sorter: Array | None
) -> Array:
    dtype = result_type(boundaries, x)
    edges, values = widen(cast(boundaries, dtype)), widen(cast(x, dtype))
    if sorter is not None:
        edges = np.take_along_axis(edges, sorter, -1)
    result = np.empty(values.shape, np.int32 if out_int32 else np.int64)
    for row in np.ndindex(edges.shape[:-1]):
        result[row] = np.searchsorted(edges[row], values[row], "right" if right or side == "right" else "left")
    return result


@kernel("bucketize")
def bucketize(x: Array | Scalar, boundaries: Array, out_int32: bool, right: bool) -> Array:
    return searchsorted(boundaries, x, out_int32, right, None, None)
