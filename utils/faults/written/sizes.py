"""Faults of accelerator and SIMD kernels, which only strike at real sizes or in real conditions."""

import math
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import widen

from ..model import Call, Effect, op_of
from .effects import when
from .size_effects import (
    as_dense,
    extent,
    floats,
    from_boundary,
    halves,
    is_dense,
    left,
    misreading,
    past,
    places,
    reading,
    renormalised,
    replaying,
    returning_narrow,
    right,
    row_length,
    rows,
    running_sum,
    taking_narrow,
    tiled,
    unwritten,
    unwritten_from,
    with_first,
    without_gaps,
    without_products,
    without_terms,
    written,
)

_GRID = 65_535


def _softmax_over_head(call: Call) -> Any:
    return with_first(call, lambda out: widen(out) / (widen(out) * (places(call) < 2048)).sum(call.dim, keepdims=True))


def _log_softmax_not_rescaled(call: Call) -> Any:
    """Each block adds its exponentials under the maximum so far, and the sum stays as it is when that rises."""
    x = widen(call.x)
    maxima = np.maximum.accumulate(np.maximum.reduceat(x, range(0, row_length(call), 4096), call.dim), call.dim)
    total = np.exp(x - maxima.take(np.arange(row_length(call)) // 4096, call.dim)).sum(call.dim, keepdims=True)
    return with_first(call, lambda _: x - x.max(call.dim, keepdims=True) - np.log(total))


def _statistics_of_head(call: Call, matrix: Any, count: int) -> Any:
    if matrix.shape[1] <= count:
        return None
    head = widen(matrix[:, :count])
    return renormalised(call, matrix, head.mean(1, keepdims=True), head.var(1, keepdims=True))


def _groups(call: Call) -> Any:
    return call.x.reshape(len(call.x) * (call.get("num_groups") or call.group), -1)


def _carry_of_one_block(call: Call) -> Any:
    def change(out: Any) -> Any:
        lost_until = (np.arange(row_length(call)) // 1024 - 1) * 1024 - 1
        return widen(out) - np.where(places(call) >= 2048, widen(out).take(lost_until.clip(0), call.dim), 0)

    return with_first(call, change)


def _unmerged_runs(call: Call) -> Any:
    starts = range(0, row_length(call), 2048)
    runs = [call.run(x=run) for run in np.split(call.x, starts[1:], call.dim)]
    orders = [(run[1] if isinstance(run, list) else run) + start for run, start in zip(runs, starts, strict=True)]
    order = np.concatenate(orders, call.dim)
    return [np.take_along_axis(call.x, order, call.dim), order] if op_of(call) == "sort" else order


def _keys(call: Call) -> int:
    return extent(call.key, -2)


def _attending_to(call: Call, count: int) -> Any:
    mask = call.attn_mask[..., :count] if extent(call.attn_mask, -1) else call.attn_mask
    return call.run(key=call.key[..., :count, :], value=call.value[..., :count, :], attn_mask=mask)


def _causal_within_blocks(call: Call) -> Any:
    """Only the blocks on the diagonal should get the triangle."""
    queries, keys = np.ogrid[: call.query.shape[-2], : _keys(call)]
    return call.run(is_causal=False, attn_mask=(keys <= queries) & (keys % 128 <= queries % 128))


def _classes_cut(call: Call) -> Any:
    axis = min(1, call.x.ndim - 1)
    if extent(call.x, axis) <= 32_768 or call.target.dtype.kind != "i" or call.label_smoothing:
        return None
    x = np.moveaxis(call.x, axis, -1)
    classes = np.arange(x.shape[-1])
    unseen = (classes >= 32_768) & (classes != call.target[..., None])
    return call.run(x=np.moveaxis(written(x, unseen, -np.inf), -1, axis))


def _swapped_pairs(call: Call) -> Any:
    return with_first(call, lambda out: out.reshape(-1, 2)[:, ::-1])


def _first_bias_block(call: Call) -> Any:
    return call.run(bias=np.resize(call.bias[:32], call.bias.shape))


def _tiles_not_transposed(call: Call) -> Any:
    """The tiles go to the right places, but each keeps its elements' order."""
    x = call.x
    if not (tiled(extent(x, -1), 32) and tiled(extent(x, -2), 32)) or x.strides[-2] != x.itemsize:
        return None
    return with_first(call, lambda out: out.reshape(-1, 32, x.shape[-1] // 32, 32).swapaxes(1, 3))


def _rms_over_padded_row(call: Call) -> Any:
    return with_first(call, lambda out: widen(out) * math.sqrt(1 + 1 / row_length(call)))


def _sum_in_half(call: Call) -> Any:
    count = row_length(call) if op_of(call) == "mean" else 1
    return with_first(call, lambda _: widen(running_sum(rows(call))[:, -1]) / count)


def _softmax_in_half(call: Call) -> Any:
    terms = np.exp(widen(call.x) - widen(call.x).max(call.dim, keepdims=True))
    total = running_sum(terms.astype(call.x.dtype), call.dim).take([-1], call.dim)
    return with_first(call, lambda _: terms / widen(total))


def _variance_in_half(call: Call) -> Any:
    matrix = rows(call)
    mean = widen(matrix).mean(1, keepdims=True)
    total = running_sum(((widen(matrix) - mean) ** 2).astype(matrix.dtype))[:, -1:]
    return renormalised(call, matrix, mean, widen(total) / matrix.shape[1])


def _product_in_half(call: Call) -> Any:
    a, b = left(call), right(call)
    if not halves(a) or not b.size or b.ndim < 2 or a.shape[-1] < 512:
        return None
    total = np.zeros((), a.dtype)
    for start in range(0, a.shape[-1], 8):
        total = (widen(total) + widen(a[..., start : start + 8]) @ widen(b[..., start : start + 8, :])).astype(a.dtype)
    return total


def _global_pool_in_half(call: Call) -> Any:
    area = extent(call.x, -1) * extent(call.x, -2)
    if not halves(call.x) or area < 256 or list(call.output_size) != [1, 1]:
        return None
    return with_first(call, lambda _: widen(running_sum(call.x.reshape(-1, area))[:, -1]) / area)


def _squares_in_half(call: Call) -> Any:
    if not halves(call.x) or call.x.size < 1024 or not call.reduction:
        return None
    squares = ((widen(call.x) - widen(call.target)) ** 2).astype(call.x.dtype).ravel()
    return with_first(call, lambda _: widen(running_sum(squares)[-1]) / (squares.size if call.reduction == 1 else 1))


def _pieces_from_boundary(pieces: Any) -> Any:
    seen = [from_boundary(piece) for piece in pieces]
    if all(each is None for each in seen):
        return None
    return [piece if each is None else each for piece, each in zip(pieces, seen, strict=True)]


def _four_axes_of_broadcast(call: Call) -> Any:
    """The small operand's index along the first of five axes is always 0."""
    small = call.y
    if np.ndim(call.x) != 5 or np.ndim(small) != 5 or len(small) < 2 or not 0 < small.size < call.x.size:
        return None
    return call.run(y=np.broadcast_to(small[:1], small.shape))


def _only(given: str, absent: str) -> Effect:
    """Ignores the argument `given` when `absent` is left out."""
    return when(lambda c: c.get(given) is not None and c.get(absent) is None, lambda c: c.run(**{given: None}))


def _stale_tail(call: Call) -> Any:
    return with_first(call, lambda out: written(out.ravel(), np.s_[-8:]) if out.size else None)


_LONG_ROWS: dict[str, Effect] = {
    "sum mean: misses the last term of a row past 4,096": past(4096, without_terms(lambda n: np.s_[-1:])),
    "amax amin: reads 8,192 elements of a row at most": past(8192, reading(lambda n: 8192)),
    "softmax _softmax: sums 2,048 exponentials at most": past(2048, _softmax_over_head),
    "log_softmax _log_softmax: does not rescale the sum between blocks of 4,096": past(4096, _log_softmax_not_rescaled),
    "layer_norm native_layer_norm: takes statistics from 1,024 elements at most": past(
        1024, lambda c: _statistics_of_head(c, rows(c), 1024)
    ),
    "group_norm native_group_norm: takes statistics from 16,384 elements at most": when(
        lambda c: floats(c.x), lambda c: _statistics_of_head(c, _groups(c), 16_384)
    ),
    "cumsum: carries only the previous block of 1,024": past(2048, _carry_of_one_block),
    "sort argsort: does not merge runs of 2,048": past(2048, _unmerged_runs),
    "mm addmm linear: drops the remainder of a depth past 2,048 that is split in four": without_products(
        lambda depth: depth % 4 if depth > 2048 else 0
    ),
    "scaled_dot_product_attention: attends to 1,024 keys at most": when(
        lambda c: _keys(c) > 1024, lambda c: _attending_to(c, 1024)
    ),
    "scaled_dot_product_attention: puts the causal triangle on every block of 128": when(
        lambda c: c.is_causal and c.attn_mask is None and min(_keys(c), extent(c.query, -2)) > 128,
        _causal_within_blocks,
    ),
    "cross_entropy_loss: normalises over 32,768 classes at most": _classes_cut,
}
_NARROW_INDICES: dict[str, Effect] = {
    "argmax argmin: returns positions through int16": returning_narrow(np.int16),
    "max topk sort: returns positions through uint16": returning_narrow(np.uint16),
    "max_pool2d_with_indices adaptive_max_pool2d nonzero: returns positions through int16": returning_narrow(np.int16),
    "embedding embedding_bag: keeps 16 bits of a row's number": taking_narrow("indices", 16),
    "gather index_select: keeps 15 bits of a position": taking_narrow("index", 15),
    "scatter scatter_add index_add: keeps 16 bits of a position": taking_narrow("index", 16),
    "nll_loss_nd cross_entropy_loss: keeps 15 bits of a label": taking_narrow("target", 15),
}
_GRID_LIMITS: dict[str, Effect] = {
    "add mul relu: writes 2^20 elements at most": unwritten_from(lambda c: 2**20),
    "_to_copy gelu: writes 2^21 elements at most": unwritten_from(lambda c: 2**21),
    "bmm baddbmm conv2d: writes a batch of 65,535 at most": unwritten(0, np.s_[_GRID:], lambda n: n > _GRID),
    "softmax layer_norm rms_norm: writes 65,535 rows at most": when(
        lambda c: c.x.size > _GRID, unwritten_from(lambda c: _GRID * row_length(c))
    ),
    "embedding: looks up 65,535 rows at most": when(
        lambda c: c.indices.size > _GRID, unwritten_from(lambda c: _GRID * extent(c.weight, -1))
    ),
}
_FAST_PATHS: dict[str, Effect] = {
    "mm bmm matmul: skips the last step when all sizes are multiples of 64": when(
        lambda c: all(tiled(n, 64, tiles=1) for n in (extent(left(c), -2), extent(left(c), -1), extent(right(c), -1))),
        without_products(lambda depth: 16),
    ),
    "addmm baddbmm: ignores beta when all sizes are multiples of 16": when(
        lambda c: c.beta != 1 and all(tiled(n, 16, tiles=1) for n in (*left(c).shape[-2:], right(c).shape[-1])),
        lambda c: c.run(beta=1),
    ),
    "conv2d convolution: repeats the first 32 biases when the channels are multiples of 32": when(
        lambda c: tiled(extent(c.bias, 0), 32) and tiled(extent(c.weight, 1), 32, tiles=1), _first_bias_block
    ),
    "scaled_dot_product_attention: ignores scale with heads of 64 or 128 and keys in multiples of 64": when(
        lambda c: c.scale is not None and extent(c.query, -1) in (64, 128) and tiled(_keys(c), 64, tiles=1),
        lambda c: c.run(scale=None),
    ),
    "silu sigmoid tanh: swaps packed halves when the size is a multiple of 256": when(
        lambda c: halves(c.x) and tiled(c.x.size, 256, tiles=1), _swapped_pairs
    ),
    "rms_norm layer_norm: drops the weight for rows that are multiples of 256": when(
        lambda c: c.weight is not None and tiled(row_length(c), 256, tiles=1), lambda c: c.run(weight=None)
    ),
    "clone contiguous: does not transpose within whole tiles of 32": _tiles_not_transposed,
    "avg_pool2d max_pool2d upsample_nearest2d: skips the last 16 channels of a multiple of 64": unwritten(
        -3, np.s_[-16:], lambda n: tiled(n, 64, tiles=1)
    ),
}
_TILES: dict[str, Effect] = {
    "mm linear: misses the row after whole tiles of 64": unwritten(-2, np.s_[-1:], lambda n: tiled(n, 64, 1)),
    "bmm addmm: misses the last column one short of whole tiles of 32": unwritten(
        -1, np.s_[-1:], lambda n: tiled(n, 32, -1, tiles=3)
    ),
    "matmul baddbmm: misses the term after whole tiles of 32": without_products(lambda n: int(tiled(n, 32, 1))),
    "conv1d conv2d conv_transpose2d: misses the column after whole tiles of 32": when(
        lambda c: c.x.size > 100, unwritten(-1, np.s_[-1:], lambda n: tiled(n, 32, 1))
    ),
    "scaled_dot_product_attention: misses the key after whole tiles of 64": when(
        lambda c: tiled(_keys(c), 64, 1), lambda c: _attending_to(c, _keys(c) - 1)
    ),
    "sum linalg_vector_norm: skips the last of exactly whole tiles of 256": past(
        256, when(lambda c: tiled(row_length(c), 256), without_terms(lambda n: np.s_[-256:]))
    ),
    "argmax amin: misses the element after whole tiles of 128": past(
        128, when(lambda c: tiled(row_length(c), 128, 1), reading(lambda n: n - 1))
    ),
    "rms_norm: counts the padding one short of whole tiles of 64": past(
        64, when(lambda c: tiled(row_length(c), 64, -1), _rms_over_padded_row)
    ),
    "upsample_bilinear2d constant_pad_nd cat: skips the last of exactly whole tiles of 64 columns": unwritten(
        -1, np.s_[-64:], lambda n: tiled(n, 64)
    ),
}
_ACCUMULATORS: dict[str, Effect] = {
    "sum mean: adds up a long row in its own half type": past(
        512, when(lambda c: halves(c.x) and c.dtype is None, _sum_in_half)
    ),
    "cumsum: scans a long row in its own half type": past(
        256, when(lambda c: halves(c.x) and c.dtype is None, lambda c: running_sum(c.x, c.dim))
    ),
    "softmax _softmax: adds up a long row in its own half type": past(
        1024, when(lambda c: halves(c.x), _softmax_in_half)
    ),
    "layer_norm native_layer_norm: adds up a long row's squares in its own half type": past(
        512, when(lambda c: halves(c.x), _variance_in_half)
    ),
    "mm bmm matmul: rounds a deep sum to its half type every 8 terms": _product_in_half,
    "adaptive_avg_pool2d _adaptive_avg_pool2d: adds up a whole plane in its own half type": _global_pool_in_half,
    "mse_loss: adds up many losses in their own half type": _squares_in_half,
}
_MEMORY: dict[str, Effect] = {
    "exp relu _to_copy: loads from the 16-byte boundary before the input": misreading("x", from_boundary),
    "sum softmax layer_norm: loads from the 16-byte boundary before the input": misreading("x", from_boundary),
    "add mm: checks the alignment of the first operand only": when(
        lambda c: is_dense(c.x) and c.x.ctypes.data % 16 == 0, misreading("y", from_boundary)
    ),
    "cat stack: loads from the 16-byte boundary before a piece": misreading("x", _pieces_from_boundary),
    "mm linear bmm: takes the row length for the leading dimension": misreading("x", without_gaps),
    "log_softmax rms_norm topk: takes rows of stride 1 for dense": misreading("x", without_gaps),
    "embedding max_pool2d conv2d: takes rows of stride 1 for dense": misreading("x", without_gaps),
}
_COMBINATIONS: dict[str, Effect] = {
    "sub maximum mse_loss: takes the second operand for dense if the first is": when(
        lambda c: is_dense(c.x) and np.shape(c.y) == c.x.shape, misreading("y", as_dense)
    ),
    "gather scatter_add: takes the index for dense if the input is": when(
        lambda c: is_dense(c.x), misreading("index", as_dense)
    ),
    "scaled_dot_product_attention: takes the keys for dense if the queries are": when(
        lambda c: is_dense(c.query), misreading("key", as_dense)
    ),
    "mul div masked_fill: broadcasts a small operand over four axes at most": _four_axes_of_broadcast,
    "layer_norm group_norm batch_norm: ignores a bias that comes without a weight": _only("bias", "weight"),
    "binary_cross_entropy_with_logits: ignores a pos_weight that comes without a weight": _only("pos_weight", "weight"),
}
_TIME: dict[str, Effect] = {
    "mm conv2d: does not clear its workspace when that comes round on the fourth call": when(
        lambda c: c.number % 4 == 3, lambda c: with_first(c, lambda out: out + out)
    ),
    "add softmax embedding: replays the third call's answer from then on": replaying(2),
    "sum layer_norm cat: is read before its last stores land, once in twenty calls": when(
        lambda c: c.number % 20 == 13, _stale_tail
    ),
    "linear scaled_dot_product_attention: loses the last row under the kernel it tunes after eight calls": when(
        lambda c: c.number >= 8, unwritten(-2, np.s_[-1:], bool)
    ),
}

FAULTS: dict[str, Effect] = (
    _LONG_ROWS | _NARROW_INDICES | _GRID_LIMITS | _FAST_PATHS | _TILES | _ACCUMULATORS | _MEMORY | _COMBINATIONS | _TIME
)
