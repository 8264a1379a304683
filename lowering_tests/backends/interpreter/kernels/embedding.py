"""Embedding look-ups, bags of them, and their gradients."""

from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, promote, widen
from lowering_tests.backends.interpreter.registry import kernel
from lowering_tests.errors import Unsupported

SUM, MEAN, MAX = range(3)
#: The result, then what the gradient needs: each index's bag, the bags' sizes, and the rows of the maxima.
Bags = tuple[Array, Array, Array, Array]


@kernel("embedding")
def embedding(weight: Array, indices: Array, *_gradient_settings: object) -> Array:
    if ((indices < 0) | (indices >= len(weight))).any():
        raise IndexError(f"an index is outside the table of {len(weight)} rows")
    return weight.take(indices, 0)


@kernel("embedding_dense_backward")
def embedding_dense_backward(
    gradient: Array, indices: Array, rows: int, padding_idx: int, scale_grad_by_freq: bool
) -> Array:
    indices = indices.ravel()
    used = (indices != padding_idx) & (indices >= 0) & (indices < rows)
    result = np.zeros((rows, gradient.shape[-1]))
    np.add.at(result, indices[used], widen(gradient).reshape(len(indices), gradient.shape[-1])[used])
    if scale_grad_by_freq:
        result /= np.bincount(indices[used], minlength=rows).clip(1)[:, None]
    return cast(result, gradient.dtype)


def _bag_bounds(offsets: Array, count: int, include_last_offset: bool) -> Array:
    bounds = offsets if include_last_offset else np.append(offsets, count)
    if offsets.size and (offsets[0] != 0 or offsets[-1] > count or (np.diff(offsets) < 0).any()):
        raise ValueError(f"offsets must rise from 0 to at most {count}, got {offsets.tolist()}")
    return bounds


def _bag_of_each(indices: Array, offsets: Array) -> Array:
    return np.searchsorted(offsets, np.arange(indices.size), "right") - 1


@kernel("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    weight: Array,
    indices: Array,
    offsets: Array,
    _scale_grad_by_freq: bool,
    mode: int,
    _sparse: bool,
    per_sample_weights: Array | None,
    include_last_offset: bool,
    padding_idx: int = -1,
) -> Bags:
    index_type, indices = promote(indices.dtype, offsets.dtype), indices.ravel()
    rows = widen(embedding(weight, indices))
    if per_sample_weights is not None:
        if mode != SUM:
            raise ValueError("per_sample_weights need the mode 'sum'")
        rows = rows * widen(per_sample_weights).reshape(len(rows), 1)
    bounds = _bag_bounds(offsets, len(indices), include_last_offset)
    result = np.zeros((len(bounds) - 1, weight.shape[1]))
    sizes, largest_rows = np.zeros(len(result), index_type), np.zeros(result.shape, index_type)
    for bag in range(len(result)):
        members = np.arange(bounds[bag], bounds[bag + 1])
        members = members[indices[members] != padding_idx]
        sizes[bag] = len(members)
        if mode != MAX:
            result[bag] = rows[members].sum(0) / (max(len(members), 1) if mode == MEAN else 1)
        elif len(members):
            # PyTorch starts from the first row and takes what is greater, so only a NaN in that row survives.
            candidates = np.vstack([rows[members[:1]], np.fmax(rows[members[1:]], -np.inf)])
            chosen = members[candidates.argmax(0)]
            result[bag], largest_rows[bag] = rows[chosen, np.arange(rows.shape[1])], indices[chosen]
    bag_of_index = cast(_bag_of_each(indices, offsets), index_type)
    if mode == SUM:
        # PyTorch fills in neither the sizes nor, on its fast path, the bags.
        sizes = np.zeros(len(offsets), index_type)
        if padding_idx < 0 and weight.dtype != np.float64 and weight.strides[1] == weight.itemsize:
            bag_of_index = bag_of_index[:0]
    return cast(result, weight.dtype), bag_of_index, sizes, largest_rows if mode == MAX else sizes.copy()


@kernel("embedding_bag")
def public_embedding_bag(weight: Array, *settings: Any) -> Bags:
    """Here `padding_idx` is optional, and counts from the end if negative."""
    padding_idx = settings[7] if len(settings) > 7 else None
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise IndexError(f"padding_idx {padding_idx} is outside the table of {len(weight)} rows")
    resolved: list[Any] = [*settings[:7], -1 if padding_idx is None else padding_idx % len(weight)]
    return embedding_bag(weight, *resolved)


def _at_members(at_bags: Array, indices: Array, offsets: Array) -> Array:
    """The gradient of each index's bag. With `include_last_offset`, indices past the last offset are in none."""
    return np.pad(at_bags, ((0, 1), (0, 0)))[_bag_of_each(indices, offsets)]


@kernel("_embedding_bag_backward")
def embedding_bag_backward(
    gradient: Array,
    indices: Array,
    offsets: Array,
    _bag_of_index: Array,
    sizes: Array,
    largest_rows: Array,
    rows: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Array | None,
    padding_idx: int,
) -> Array:
    if sparse:
        raise Unsupported("the Interpreter has no sparse gradients")
    at_bags, sizes = widen(gradient), sizes[: len(gradient), None]
    if mode == MAX:
        result = np.zeros((rows, gradient.shape[1]))
        np.add.at(result, (largest_rows, np.arange(gradient.shape[1])), np.where(sizes > 0, at_bags, 0))
        return cast(result, gradient.dtype)
    at_rows = _at_members(at_bags / sizes.clip(1) if mode == MEAN else at_bags, indices, offsets)
    if per_sample_weights is not None:
        at_rows = at_rows * widen(per_sample_weights).reshape(len(at_rows), 1)
    return cast(embedding_dense_backward(at_rows, indices, rows, padding_idx, scale_grad_by_freq), gradient.dtype)


@kernel("_embedding_bag_per_sample_weights_backward")
def per_sample_weights_backward(
    gradient: Array, weight: Array, indices: Array, offsets: Array, _bag_of_index: Array, _mode: int, padding_idx: int
) -> Array:
    products = _at_members(widen(gradient), indices, offsets) * widen(embedding(weight, indices))
    return cast(np.where(indices == padding_idx, 0, products.sum(-1)), gradient.dtype)
