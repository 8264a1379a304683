"""Ops that read or write at positions given by a tensor of indices or a mask."""

import numpy as np

from lowering_tests.backends.interpreter.dtypes import FLOAT, Array, Scalar, cast, category, widen
from lowering_tests.backends.interpreter.kernels.axes import along, axis_of
from lowering_tests.backends.interpreter.registry import kernel

_COMBINE: dict[str, np.ufunc] = {
    "sum": np.add,
    "add": np.add,
    "mean": np.add,
    "prod": np.multiply,
    "multiply": np.multiply,
    "amax": np.maximum,
    "amin": np.minimum,
}


def _non_negative(index: Array) -> Array:
    """NumPy checks the upper bound, but counts negative indices from the end, which most ops must not."""
    if (index < 0).any():
        raise IndexError(f"index {index.min()} is out of range")
    return index


def _subscript(indices: list[Array | None]) -> tuple:
    """A uint8 index is a mask."""
    return tuple(slice(None) if i is None else i.astype(bool) if i.dtype == np.uint8 else i for i in indices)


def _element_key(x: Array, dim: int, index: Array) -> tuple:
    """Addresses one element of `x` (made at least 1-d) for each of `index`, as gather and scatter do."""
    index = np.atleast_1d(_non_negative(index))
    key: list[Array] = list(np.indices(index.shape, sparse=True))
    key[axis_of(dim, x.ndim)] = index
    return tuple(key)


def _slice_key(x: Array, dim: int, index: Array) -> tuple:
    """Addresses one slice of `x` (made at least 1-d) for each element of `index`."""
    if index.ndim > 1:
        raise IndexError("the index must be a vector")
    return along(axis_of(dim, x.ndim), index.reshape(-1))


def _written(x: Array, key: tuple, values: Array | Scalar) -> Array:
    result = x.copy(order="K")
    np.atleast_1d(result)[key] = cast(values, x.dtype)
    return result


def _combined(x: Array, key: tuple, values: Array, reduce: str, include_self: bool = True) -> Array:
    """`x` with every one of `values` folded into the element that `key` sends it to."""
    totals = np.atleast_1d(widen(x)).copy()
    values = widen(cast(values, x.dtype))
    combine = _COMBINE[reduce]
    if not include_self:
        # An extremum has no identity, but may start from any one of its own values.
        totals[key] = values if combine.identity is None else combine.identity
    combine.at(totals, key, values)
    if reduce == "mean":
        counts = np.full(totals.shape, int(include_self))
        np.add.at(counts, key, 1)
        totals = (np.divide if category(x.dtype) >= FLOAT else np.floor_divide)(totals, np.maximum(counts, 1))
    return cast(totals, x.dtype).reshape(x.shape)


@kernel("index", "_unsafe_index")
def index(x: Array, indices: list[Array | None]) -> Array:
    return np.array(x[_subscript(indices)], order="C")


@kernel("_unsafe_masked_index")
def masked_index(x: Array, mask: Array, indices: list[Array | None], fill: Scalar) -> Array:
    """Indices may be out of range where the mask is false."""
    sizes = list(zip(indices, x.shape, strict=False))
    if not x.size:
        shape = [size if axis >= len(sizes) or indices[axis] is None else 1 for axis, size in enumerate(x.shape)]
        x = np.zeros(shape, x.dtype)
    clipped = [None if i is None else np.asarray(i.clip(-size, max(size - 1, 0))) for i, size in sizes]
    return np.where(mask, index(x, clipped), cast(fill, x.dtype))


@kernel("index_put", "_unsafe_index_put", "_index_put_impl")
def index_put(x: Array, indices: list[Array | None], values: Array, accumulate: bool, unsafe: bool = False) -> Array:
    key = _subscript(indices)
    selected = np.empty(np.shape(x[key]), x.dtype)
    selected[...] = cast(values, x.dtype)
    return _combined(x, key, selected, "sum") if accumulate else _written(x, key, selected)


@kernel("index_select")
def index_select(x: Array, dim: int, index: Array) -> Array:
    selected = np.atleast_1d(x)[_slice_key(x, dim, _non_negative(index))].copy()
    return selected if x.ndim else selected.reshape(())


@kernel("index_add")
def index_add(x: Array, dim: int, index: Array, source: Array, alpha: Scalar) -> Array:
    scaled = widen(source) * widen(cast(alpha, x.dtype))
    return cast(index_reduce(widen(x), dim, index, scaled, "sum", include_self=True), x.dtype)


@kernel("index_reduce")
def index_reduce(x: Array, dim: int, index: Array, source: Array, reduce: str, include_self: bool) -> Array:
    if np.atleast_1d(source).shape[dim] != index.size:
        raise IndexError("the source needs one slice for each index")
    return _combined(x, _slice_key(x, dim, _non_negative(index)), source, reduce, include_self)


@kernel("index_copy")
def index_copy(x: Array, dim: int, index: Array, source: Array) -> Array:
    return _written(x, _slice_key(x, dim, _non_negative(index)), source)


@kernel("index_fill")
def index_fill(x: Array, dim: int, index: Array, value: Array | Scalar) -> Array:
    return _written(x, _slice_key(x, dim, index), value)


@kernel("gather")
def gather(x: Array, dim: int, index: Array, sparse_grad: bool = False) -> Array:
    if not index.size:
        return np.empty(index.shape, x.dtype)
    return np.atleast_1d(x)[_element_key(x, dim, index)].reshape(index.shape).copy()


@kernel("take")
def take(x: Array, index: Array) -> Array:
    return np.array(np.take(x, index))


@kernel("scatter", "scatter_reduce")
def scatter(
    x: Array, dim: int, index: Array, source: Array | Scalar, reduce: str | None = None, include_self: bool = True
) -> Array:
    if not index.size:
        return x.copy(order="K")
    values = np.asarray(source)
    if values.ndim:
        # The source may be larger than the index.
        values = values[tuple(map(slice, np.atleast_1d(index).shape))]
    key = _element_key(x, dim, index)
    return _written(x, key, values) if reduce is None else _combined(x, key, values, reduce, include_self)


@kernel("scatter_add")
def scatter_add(x: Array, dim: int, index: Array, source: Array) -> Array:
    return scatter(x, dim, index, source, "sum")


@kernel("masked_select")
def masked_select(x: Array, mask: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


@kernel("masked_scatter")
def masked_scatter(x: Array, mask: Array, source: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    needed = np.count_nonzero(mask)
    if source.size < needed:
        raise ValueError(f"the mask selects {needed} elements, and the source has {source.size}")
    result = x.copy()
    result[mask] = source.reshape(-1)[:needed]
    return result


@kernel("nonzero", "argwhere")
def nonzero(x: Array) -> Array:
    return cast(np.argwhere(x.astype(bool)), np.dtype(np.int64))


@kernel("nonzero_numpy", "where.default")
def nonzero_per_dim(x: Array) -> list[Array]:
    return list(nonzero(np.atleast_1d(x)).T)
