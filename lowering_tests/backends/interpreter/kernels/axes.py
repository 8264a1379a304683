"""PyTorch's rules for `dim` arguments, for the kernels that share them."""

import math
from collections.abc import Sequence

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array

Dims = int | Sequence[int] | None


def axis_of(dim: int, rank: int) -> int:
    """A 0-d tensor accepts the dims 0 and -1."""
    return range(max(rank, 1))[int(dim)]


def axes_of(dims: Dims, rank: int) -> tuple[int, ...]:
    """The axes that a reduction covers. No dims, or an empty list, means all of them."""
    listed = [] if dims is None else np.ravel(dims).tolist()
    axes = tuple(axis_of(dim, rank) for dim in listed)
    if len(set(axes)) < len(axes):
        raise ValueError(f"a dim is repeated in {listed}")
    return axes if axes and rank else tuple(range(rank))


def along(axis: int, key: int | slice | Array) -> tuple:
    """An index that applies `key` to one axis. The ellipsis keeps a 0-d result a view."""
    return (*[slice(None)] * axis, key, ...)


def as_rows(x: Array, dims: Dims, keepdim: bool) -> Array:
    """`x` in the shape of a reduction's result, plus a last axis that holds each result's elements."""
    axes = sorted(axes_of(dims, x.ndim))
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape) if keepdim or axis not in axes]
    length = math.prod(x.shape[axis] for axis in axes)
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*kept, length)
