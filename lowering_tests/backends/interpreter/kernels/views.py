"""Ops that return another view of their input's memory, and their `_copy` twins."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.lib import stride_tricks

from lowering_tests.backends.interpreter.dtypes import Array
from lowering_tests.backends.interpreter.kernels.axes import along, axes_of, axis_of
from lowering_tests.backends.interpreter.registry import K, kernel

Sizes = Sequence[int]


def _with_copy(name: str, *synonyms: str) -> Callable[[K], K]:
    """Registers a view op, and the twin (`select_copy` for `select`) that functional graphs use in its place."""

    def register(function: K) -> K:
        op, dot, overload = name.partition(".")

        @kernel(f"{op}_copy{dot}{overload}")
        def copying(*args: Any, **kwargs: Any) -> Array | list[Array]:
            result = function(*args, **kwargs)
            return [part.copy() for part in result] if isinstance(result, list) else result.copy()

        return kernel(name, *synonyms)(function)

    return register


@_with_copy("view", "reshape", "_unsafe_view")
def reshape(x: Array, shape: Sizes) -> Array:
    if any(size < -1 for size in shape):
        raise ValueError(f"invalid shape {shape}")
    return x.reshape(shape)


@_with_copy("view.dtype")
def reinterpret(x: Array, dtype: np.dtype) -> Array:
    return x.view(dtype)


@kernel("view_as", "reshape_as")
def reshape_as(x: Array, other: Array) -> Array:
    return x.reshape(other.shape)


@kernel("ravel")
def ravel(x: Array) -> Array:
    return x.ravel()


@kernel("flatten")
def flatten(x: Array, start_dim: int, end_dim: int) -> Array:
    start, stop = axis_of(start_dim, x.ndim), axis_of(end_dim, x.ndim) + 1
    if start >= stop:
        raise ValueError("start_dim comes after end_dim")
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:])


@kernel("unflatten")
def unflatten(x: Array, dim: int, sizes: Sizes) -> Array:
    axis = axis_of(dim, x.ndim)
    # The -1 is inferred from this dimension alone, which still works when another one is empty.
    inferred = np.empty(x.shape[axis], bool).reshape(sizes).shape
    return x.reshape(*x.shape[:axis], *inferred, *x.shape[axis + 1 :])


@_with_copy("permute")
def permute(x: Array, dims: Sizes) -> Array:
    return x.transpose(dims)


@_with_copy("t", "numpy_T")
def reverse_dims(x: Array) -> Array:
    return x.T


@_with_copy("transpose", "swapaxes", "swapdims", "mT")
def transpose(x: Array, dim0: int = -2, dim1: int = -1) -> Array:
    return x.swapaxes(dim0, dim1) if x.ndim else x[...]


@kernel("movedim", "moveaxis")
def movedim(x: Array, source: int | Sizes, destination: int | Sizes) -> Array:
    return np.moveaxis(x, source, destination) if x.ndim else x[...]


@_with_copy("expand", "broadcast_to")
def expand(x: Array, size: Sizes, implicit: bool = False) -> Array:
    added = len(size) - x.ndim
    shape = [x.shape[axis - added] if length == -1 and axis >= added else length for axis, length in enumerate(size)]
    # `broadcast_to` alone would be read-only.
    return stride_tricks.as_strided(x, shape, np.broadcast_to(x, shape).strides)


@kernel("expand_as")
def expand_as(x: Array, other: Array) -> Array:
    return expand(x, other.shape)


@kernel("broadcast_tensors")
def broadcast_tensors(tensors: list[Array]) -> list[Array]:
    shape = np.broadcast_shapes(*(x.shape for x in tensors))
    return [expand(x, shape) for x in tensors]


@_with_copy("squeeze")
def squeeze(x: Array, dims: int | Sizes | None = None) -> Array:
    axes = () if isinstance(dims, list) and not dims else axes_of(dims, x.ndim)
    return x.squeeze(tuple(axis for axis in axes if x.shape[axis] == 1))


@_with_copy("unsqueeze")
def unsqueeze(x: Array, dim: int) -> Array:
    return np.expand_dims(x, int(dim))


@_with_copy("select")
def select(x: Array, dim: int, index: int) -> Array:
    return x[along(axis_of(dim, x.ndim), int(index))]


@_with_copy("slice")
def slice_dim(x: Array, dim: int, start: int | None, end: int | None, step: int = 1) -> Array:
    if step <= 0:
        raise ValueError("a slice's step must be positive")
    return x[along(axis_of(dim, x.ndim), slice(start, end, step))]


@_with_copy("narrow")
def narrow(x: Array, dim: int, start: int, length: int) -> Array:
    size = x.shape[dim]
    first = int(start + size if start < 0 else start)
    if not 0 <= first <= first + length <= size:
        raise IndexError(f"{length} elements from {start} do not fit in a dimension of {size}")
    return slice_dim(x, dim, first, first + length)


@_with_copy("split_with_sizes", "unsafe_split_with_sizes", "split.sizes", "split.default")
def split_with_sizes(x: Array, sizes: Sizes, dim: int) -> list[Array]:
    if sum(sizes) != x.shape[dim]:
        raise ValueError(f"the sizes {sizes} do not add up to {x.shape[dim]}")
    starts = itertools.accumulate(sizes, initial=0)
    return [narrow(x, dim, start, size) for start, size in zip(starts, sizes, strict=False)]


@_with_copy("split", "unsafe_split")
def split(x: Array, size: int, dim: int) -> list[Array]:
    if size < 0:
        raise ValueError("the split size is negative")
    starts = range(0, x.shape[dim], size) if x.shape[dim] else [0]
    return [slice_dim(x, dim, start, start + size) for start in starts]


@kernel("chunk", "unsafe_chunk")
def chunk(x: Array, chunks: int, dim: int) -> list[Array]:
    if chunks <= 0:
        raise ValueError("the number of chunks must be positive")
    length = x.shape[dim]
    return split(x, -(-length // chunks), dim) if length else split_with_sizes(x, [0] * chunks, dim)


@kernel("tensor_split")
def tensor_split(x: Array, sections: int | Sizes | Array, dim: int) -> list[Array]:
    return np.array_split(x, np.asarray(sections).tolist(), dim)


@_with_copy("unbind")
def unbind(x: Array, dim: int) -> list[Array]:
    return [select(x, dim, index) for index in range(x.shape[dim])]


@_with_copy("unfold")
def unfold(x: Array, dim: int, size: int, step: int) -> Array:
    if not x.ndim:
        return x.reshape(1)[:size]
    axis = axis_of(dim, x.ndim)
    windows = stride_tricks.sliding_window_view(x, size, axis, writeable=True)
    return slice_dim(windows, axis, None, None, step)


@_with_copy("diagonal")
def diagonal(x: Array, offset: int, dim1: int, dim2: int) -> Array:
    # NumPy's own diagonal is read-only.
    elements = x.diagonal(offset, dim1, dim2)
    elements.flags.writeable = x.flags.writeable
    return elements


@_with_copy("view_as_real")
def view_as_real(x: Array) -> Array:
    return x[..., None].view(x.real.dtype)


@_with_copy("view_as_complex")
def view_as_complex(x: Array) -> Array:
    pairs = x if x.strides[-1] == x.itemsize else x.copy()
    return pairs.view(f"complex{16 * x.itemsize}")[..., 0]


def _storage(x: Array) -> tuple[Array, int]:
    """All the memory that `x` is a view of, as a flat array of its type, and the element at which `x` starts."""
    owner, link = x, x.base
    while link is not None:
        owner = link if isinstance(link, np.ndarray) else owner
        link = getattr(link, "base", None)
    memory = owner.ravel(order="K").view(np.uint8)
    whole_elements = memory[: memory.size - memory.size % x.itemsize]
    return whole_elements.view(x.dtype), (x.ctypes.data - memory.ctypes.data) // x.itemsize if x.size else 0


def copy_with_storage(x: Array) -> Array:
    """A copy with the same strides and offset, in a copy of the whole storage."""
    storage, offset = _storage(x)
    return as_strided(storage.copy(), x.shape, [step // x.itemsize for step in x.strides], offset)


@_with_copy("as_strided", "_reshape_alias")
def as_strided(x: Array, size: Sizes, stride: Sizes, storage_offset: int | None = None) -> Array:
    storage, own_offset = _storage(x)
    offset = own_offset if storage_offset is None else storage_offset
    if min([offset, *stride]) < 0:
        raise ValueError("strides and the storage offset cannot be negative")
    if not math.prod(size):
        return np.empty(size, x.dtype)
    # The constructor refuses a view that reaches past the storage.
    strides = [step * x.itemsize for step in stride]
    return np.ndarray(size, x.dtype, storage.view(np.uint8), offset * x.itemsize, strides)


@kernel("resize_")
def resize_in_place(x: Array, size: Sizes, memory_format: torch.memory_format | None = None) -> Array:
    if tuple(size) == x.shape and memory_format is None:
        return x
    storage, offset = _storage(x)
    count = math.prod(size)
    elements = storage[offset : offset + count]
    if elements.size < count:
        elements = np.concatenate([elements, np.zeros(count - elements.size, x.dtype)])
    if memory_format in (torch.channels_last, torch.channels_last_3d):
        return np.moveaxis(elements.reshape(size[0], *size[2:], size[1]), -1, 1)
    return elements.reshape(size)


resize_in_place.rebinds_first_argument = True  # type: ignore[attr-defined]


@kernel("resize")
def resize(x: Array, size: Sizes, memory_format: torch.memory_format | None = None) -> Array:
    return resize_in_place(x, size, memory_format).copy(order="K")
