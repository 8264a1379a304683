"""Ops that copy elements to places fixed by the shapes: joining, repeating, flipping, shuffling."""

from collections.abc import Sequence

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, promote
from lowering_tests.backends.interpreter.kernels import views
from lowering_tests.backends.interpreter.kernels.axes import axes_of
from lowering_tests.backends.interpreter.registry import kernel


@kernel("cat", "concat", "concatenate")
def cat(tensors: list[Array], dim: int) -> Array:
    dtype = promote(*(x.dtype for x in tensors))
    # A tensor of shape (0,) may join tensors of any shape.
    parts = [cast(x, dtype) for x in tensors if x.shape != (0,)]
    return np.ascontiguousarray(np.concatenate(parts, dim)) if parts else np.empty(0, dtype)


@kernel("stack")
def stack(tensors: list[Array], dim: int) -> Array:
    return cat([np.expand_dims(x, dim) for x in tensors], dim)


@kernel("repeat", "tile")
def repeat(x: Array, repeats: Sequence[int]) -> Array:
    return np.tile(x, repeats).copy()


@kernel("repeat_interleave")
def repeat_interleave(x: Array, repeats: Array | int, dim: int | None, output_size: int | None) -> Array:
    result = np.repeat(x, repeats, dim)
    if output_size not in (None, result.shape[dim or 0]):
        raise ValueError(f"output_size is {output_size}, but the repeats add up to {result.shape[dim or 0]}")
    return result


@kernel("repeat_interleave.Tensor")
def repeat_positions(repeats: Array, output_size: int | None) -> Array:
    return repeat_interleave(np.arange(repeats.size, dtype=repeats.dtype), repeats, 0, output_size)


@kernel("flip")
def flip(x: Array, dims: Sequence[int]) -> Array:
    return np.array(np.flip(x, axes_of(dims, x.ndim) if dims else ()), order="C")


@kernel("roll")
def roll(x: Array, shifts: Sequence[int], dims: Sequence[int]) -> Array:
    if len(shifts) != max(len(dims), 1):
        raise ValueError("shifts and dims differ in length")
    return np.roll(x, shifts, dims or None).copy()


def _offsets_from_diagonal(x: Array) -> Array:
    rows, columns = x.shape[-2:]
    return np.arange(columns) - np.arange(rows)[:, None]


@kernel("tril")
def tril(x: Array, diagonal: int) -> Array:
    return np.where(_offsets_from_diagonal(x) <= diagonal, x, np.zeros((), x.dtype))


@kernel("triu")
def triu(x: Array, diagonal: int) -> Array:
    return np.where(_offsets_from_diagonal(x) >= diagonal, x, np.zeros((), x.dtype))


@kernel("diag_embed")
def diag_embed(x: Array, offset: int, dim1: int, dim2: int) -> Array:
    side = x.shape[-1] + abs(offset)
    result = np.zeros((*x.shape[:-1], side, side), x.dtype)
    views.diagonal(result, offset, -2, -1)[...] = x
    return np.moveaxis(result, (-2, -1), (dim1, dim2)).copy()


@kernel("pixel_shuffle")
def pixel_shuffle(x: Array, factor: int) -> Array:
    *batch, channels, height, width = x.shape
    channels //= factor**2
    blocks = x.reshape(*batch, channels, factor, factor, height, width)
    return np.moveaxis(blocks, (-4, -3), (-3, -1)).copy().reshape(*batch, channels, height * factor, width * factor)


@kernel("pixel_unshuffle")
def pixel_unshuffle(x: Array, factor: int) -> Array:
    *batch, channels, height, width = x.shape
    height, width = height // factor, width // factor
    blocks = x.reshape(*batch, channels, height, factor, width, factor)
    return np.moveaxis(blocks, (-3, -1), (-4, -3)).copy().reshape(*batch, channels * factor**2, height, width)


@kernel("channel_shuffle", "native_channel_shuffle")
def channel_shuffle(x: Array, groups: int) -> Array:
    return views.unflatten(x, 1, [groups, -1]).swapaxes(1, 2).copy().reshape(x.shape)


def _fill(window: Array, source: Array) -> None:
    if window.shape != source.shape:
        raise ValueError(f"a source of shape {source.shape} cannot fill a part of shape {window.shape}")
    window[...] = cast(source, window.dtype)


@kernel("select_scatter")
def select_scatter(x: Array, source: Array, dim: int, index: int) -> Array:
    result = x.copy(order="K")
    _fill(views.select(result, dim, index), source)
    return result


@kernel("slice_scatter")
def slice_scatter(x: Array, source: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    result = x.copy(order="K")
    _fill(views.slice_dim(result, dim, start, end, step), source)
    return result


@kernel("diagonal_scatter")
def diagonal_scatter(x: Array, source: Array, offset: int, dim1: int, dim2: int) -> Array:
    result = x.copy(order="K")
    _fill(views.diagonal(result, offset, dim1, dim2), source)
    return result


@kernel("as_strided_scatter")
def as_strided_scatter(x: Array, source: Array, size: list[int], stride: list[int], offset: int | None) -> Array:
    result = views.copy_with_storage(x)
    _fill(views.as_strided(result, size, stride, offset), source)
    return result
