"""PyTorch's rules for `dim` arguments, for the kernels that share them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from lowering_tests.backends.interpreter.dtypes import Array

Dims = int | Sequence[int] | None


def axis_of(dim: int, rank: int) -> int:
    """A 0-d tensor accepts the dims 0 and -1."""
    return normalize_axis_index(int(dim), max(rank, 1))


def axes_of(dims: Dims, rank: int) -> tuple[int, ...]:
    """The axes that a reduction covers. No dims, or an empty list, means all of them."""
    listed = [] if dims is None else np.ravel(dims).tolist()
    axes = normalize_axis_tuple(listed, max(rank, 1))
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
