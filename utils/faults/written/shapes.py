"""Faults of views, indexing, reductions and sorting."""

from typing import Any

import numpy as np

from ..model import Call, Effect
from .effects import axes, f32, finite, instead, when


def _starting_from(start: Any, pick: Any) -> Effect:
    """A reduction whose accumulator starts at the wrong value."""

    def effect(call: Call) -> Any:
        result = call.run()
        return None if "other" in call.arguments else pick(result[0] if isinstance(result, list) else result, start)

    return effect


def _adjacent_dims(call: Call) -> Any:
    if not isinstance(call.get("dim"), list) or len(call.dim) < 2:
        return None
    first = min(dim % call.x.ndim for dim in call.dim)
    return call.run(dim=list(range(first, first + len(call.dim))))


def _last_of_ties(call: Call) -> Any:
    dim = call.get("dim")
    if "dim" not in call.arguments or not call.x.ndim:
        return None
    result = call.run(x=np.flip(call.x, dim))
    last = (call.x.size if dim is None else call.x.shape[dim]) - 1
    return [result[0], last - result[1]] if isinstance(result, list) else last - result


def _nan_as(value: float) -> Effect:
    return when(lambda c: c.x.dtype == f32, lambda c: c.run(x=np.where(np.isnan(c.x), f32(value), c.x)))


def _sorted_with_nan_lowest(call: Call) -> Any:
    indices = _nan_as(-np.inf)(call)[1]
    return [np.take_along_axis(call.x, indices, call.dim), indices]


def _one_pass_variance(call: Call) -> Any:
    x, dims = call.x, axes(call)
    exact = np.var(np.float64(x), dims)
    naive = (x * x).mean(dims) - x.mean(dims) ** 2
    ratio = np.where(exact > 0, naive / exact, 1)
    return call.run() * (np.sqrt(ratio) if "std" in call.overload.name() else ratio).reshape(call.run().shape)


def _naive_softmax(call: Call) -> Any:
    return np.exp(call.x) / np.exp(call.x).sum(call.dim, keepdims=True)


def _softmax_by_global_maximum(call: Call) -> Any:
    return _naive_softmax(call.having(x=call.x - call.x.max()))


def _in_operand_type(call: Call) -> Any:
    return call.run().astype(call.x.dtype) if call.x.dtype.kind in "iub" and call.get("dtype") is None else None


def _running_sum_in_half(call: Call) -> Any:
    if call.x.dtype != np.float16 or axes(call) is not None and np.size(axes(call)) > 1:
        return None
    sums = np.cumsum(call.x, None if axes(call) is None else int(np.ravel(axes(call))[0]), np.float16)
    return sums.take(-1, 0 if axes(call) is None else int(np.ravel(axes(call))[0]))


def _last_write_wins(call: Call) -> Any:
    result = call.x.copy()
    np.put_along_axis(
        result,
        call.index,
        np.take_along_axis(call.x, call.index, call.dim) + call.src[tuple(map(slice, call.index.shape))],
        call.dim,
    )
    return result


def _index_add_overwrites(call: Call) -> Any:
    result = call.x.copy()
    np.moveaxis(result, call.dim, 0)[call.index] += call.alpha * np.moveaxis(call.source, call.dim, 0)
    return result


def _negative_indices_clamped(call: Call) -> Any:
    return call.run(indices=[each if each is None or each.dtype == bool else each.clip(0) for each in call.indices])


def _separated_indices_stay(call: Call) -> Any:
    used = [position for position, each in enumerate(call.indices) if each is not None]
    if used[-1] - used[0] < len(used) or not used[0]:
        return None
    return np.moveaxis(call.run(), 0, used[0])


def _depth_column_row(call: Call) -> Any:
    """ONNX's default order for DepthToSpace."""
    *batch, channels, height, width = call.x.shape
    blocks = call.x.reshape(*batch, call.y**2, channels // call.y**2, height, width)
    return call.run(x=blocks.swapaxes(-3, -4).reshape(call.x.shape))


def _distance_by_products(x: Any, y: Any) -> Any:
    squares = (x * x).sum(-1)[..., :, None] + (y * y).sum(-1)[..., None, :] - 2 * x @ y.swapaxes(-1, -2)
    return np.sqrt(squares.clip(0))


_SOFTMAX = "softmax _softmax"
_LOG_SOFTMAX = "log_softmax _log_softmax"

FAULTS: dict[str, Effect] = {
    "amax max: starts from 0": instead(_starting_from(0, np.maximum)),
    "amax max: integers start from 0": instead(_starting_from(0, np.maximum), "i"),
    "amax max: starts from the lowest finite float": instead(_starting_from(np.finfo(f32).min, np.maximum)),
    "amin min: starts from 0": instead(_starting_from(0, np.minimum)),
    "amin min: starts from the largest finite float": instead(_starting_from(np.finfo(f32).max, np.minimum)),
    "argmax argmin max min: the last of equal values wins": _last_of_ties,
    "argmax amax max: skips NaN": _nan_as(-np.inf),
    "argmin amin min: skips NaN": _nan_as(np.inf),
    "sum mean amax amin: an empty list of dims reduces nothing": when(
        lambda c: c.get("dim") == [], lambda c: c.x.copy()
    ),
    "sum mean amax amin var std logsumexp linalg_vector_norm any: keepdim is lost when all dims go": when(
        lambda c: c.get("keepdim") and c.run().size == 1, lambda c: c.run(keepdim=False)
    ),
    "sum mean amax amin var std logsumexp: takes dims to be adjacent": _adjacent_dims,
    "sum prod cumsum cumprod: accumulates in the operand's integer type": instead(_in_operand_type, "i"),
    "sum: accumulates float16 in float16": instead(_running_sum_in_half, "f"),
    "sum prod cumsum cumprod mean: casts to dtype afterwards": when(
        lambda c: c.get("dtype") is not None, lambda c: c.run(dtype=None).astype(c.dtype)
    ),
    "mean: is 0 for no elements": when(lambda c: not c.x.size, lambda c: np.zeros_like(c.run())),
    "prod: is 0 for no elements": when(lambda c: not c.x.size, lambda c: np.zeros_like(c.run())),
    "prod cumprod: exp of a sum of logs loses the sign": instead(lambda c: np.abs(c.run())),
    "any: the sum is not zero": when(
        lambda c: c.x.dtype.kind in "if" and c.get("dim") != [], instead(lambda c: c.x.sum(axes(c)) != 0, "b")
    ),
    "any: the maximum is not zero": when(
        lambda c: c.x.dtype.kind in "if" and c.get("dim") != [], instead(lambda c: c.x.max(axes(c)) != 0, "b")
    ),
    "var std: E[x^2] - E[x]^2 cancels": when(
        lambda c: finite(c) and abs(c.x).max() < 1e15, instead(_one_pass_variance)
    ),
    "var std: the correction is a bool": when(lambda c: c.get("correction"), lambda c: c.run(correction=1)),
    "var std: one element gives 0": when(finite, instead(lambda c: np.nan_to_num(c.run(), posinf=0))),
    "logsumexp: does not subtract the maximum": instead(lambda c: np.log(np.exp(c.x).sum(axes(c)))),
    "logsumexp: subtracts an infinite maximum": instead(lambda c: np.where(np.isinf(c.run()), np.nan, c.run())),
    f"{_SOFTMAX}: does not subtract the maximum": when(finite, instead(_naive_softmax)),
    f"{_SOFTMAX}: subtracts the whole tensor's maximum": when(finite, instead(_softmax_by_global_maximum)),
    f"{_SOFTMAX}: the maximum starts from 0": when(
        finite, instead(lambda c: _naive_softmax(c.having(x=c.x - c.x.max(c.dim, keepdims=True).clip(0))))
    ),
    f"{_SOFTMAX}: a row of -inf gives 0": instead(
        lambda c: np.where(np.isneginf(c.x).all(c.dim, keepdims=True), 0, c.run())
    ),
    f"{_LOG_SOFTMAX}: log of softmax underflows": instead(lambda c: np.where(c.run() < -104, -np.inf, c.run())),
    "linalg_vector_norm: odd orders skip the magnitude": when(
        lambda c: c.ord == 1, instead(lambda c: c.x.sum(axes(c)))
    ),
    "linalg_vector_norm: -inf is taken as inf": when(lambda c: c.ord == -np.inf, lambda c: c.run(ord=np.inf)),
    "linalg_vector_norm: order 0 counts every element": when(
        lambda c: c.ord == 0, lambda c: c.run(x=np.ones_like(c.x))
    ),
    "_cdist_forward: always uses products, which cancel": when(
        lambda c: c.p == 2 and finite(c), instead(lambda c: _distance_by_products(c.x, c.y))
    ),
    "median: takes the upper of two middles": when(
        lambda c: c.x.dtype == f32, instead(lambda c: -(c.run(x=-c.x)[0] if "dim" in c.arguments else c.run(x=-c.x)))
    ),
    "median: sorts NaN last": _nan_as(np.inf),
    "sort topk: NaN is the lowest": when(lambda c: c.x.dtype == f32 and c.x.ndim, _sorted_with_nan_lowest),
    "argsort: NaN is the lowest": _nan_as(-np.inf),
    "sort: descending reverses the ascending order": when(
        lambda c: c.descending and c.x.ndim, lambda c: [np.flip(each, c.dim) for each in c.run(descending=False)]
    ),
    "argsort: descending reverses the ascending order": when(
        lambda c: c.descending and c.x.ndim, lambda c: np.flip(c.run(descending=False), c.dim)
    ),
    "topk: finds the smallest by negating integers": when(
        lambda c: not c.largest and c.x.dtype.kind in "iu",
        lambda c: [-c.run(x=-c.x, largest=True)[0], c.run(x=-c.x, largest=True)[1]],
    ),
    "topk: equal values share an index": when(
        lambda c: c.x.ndim and c.dim in (-1, c.x.ndim - 1) and finite(c),
        lambda c: [c.run()[0], (c.run()[0][..., None] == c.x[..., None, :]).argmax(-1)],
    ),
    "nonzero: takes only positive values": lambda c: c.run(x=c.x > 0),
    "slice: the length is rounded down": when(
        lambda c: c.step > 1, lambda c: c.run().take(range(c.run(step=1).shape[c.dim] // c.step), c.dim)
    ),
    "slice slice_scatter: a start before the beginning wraps twice": when(
        lambda c: (c.start or 0) < -c.x.shape[c.dim],
        lambda c: c.run(start=c.start % c.x.shape[c.dim]) if "src" not in c.arguments else c.x.copy(),
    ),
    "slice: an end of 0 counts as none": when(lambda c: c.end == 0, lambda c: c.run(end=None)),
    "select select_scatter: a negative index is off by one": when(
        lambda c: c.index < 0, lambda c: c.run(index=c.index - 1)
    ),
    "squeeze: drops every dim of size 1": when(lambda c: "dim" in c.arguments, lambda c: c.x.squeeze()),
    "unsqueeze: a negative dim counts from the old rank": when(
        lambda c: c.dim < 0, lambda c: c.run(dim=c.dim + c.x.ndim)
    ),
    "stack: a negative dim counts from the old rank": when(
        lambda c: c.dim < 0, lambda c: c.run(dim=c.dim + c.x[0].ndim)
    ),
    "permute: applies the inverse": lambda c: c.run(dims=np.argsort([d % c.x.ndim for d in c.dims]).tolist()),
    "reshape view: 0 copies the old size, as in ONNX": lambda c: (
        c.run(y=[size or c.x.shape[dim] for dim, size in enumerate(c.y)])
        if 0 not in c.y
        else np.zeros([size or (*c.x.shape, 0, 0, 0)[dim] for dim, size in enumerate(c.y)], c.x.dtype)
    ),
    "chunk: spreads the remainder": lambda c: np.array_split(c.x, c.chunks, c.dim),
    "split: drops a short last piece": when(
        lambda c: isinstance(c.y, int) and c.x.shape[c.dim] > c.y,
        lambda c: [piece if piece.shape[c.dim] == c.y else piece.take([], c.dim) for piece in c.run()],
    ),
    "split_with_sizes: leaves out empty pieces": lambda c: [
        piece if piece.size else piece.reshape(0) for piece in c.run()
    ],
    "cat stack: casts to the first tensor's type": lambda c: c.run(
        x=[each.astype(c.x[0].dtype) for each in c.x]
    ).astype(c.run().dtype),
    "repeat: repeats each element": instead(
        lambda c: np.kron(c.x.reshape((1,) * (len(c.y) - c.x.ndim) + c.x.shape), np.ones(c.y, f32))
    ),
    "repeat_interleave: a count of 0 is taken as 1": when(
        lambda c: isinstance(c.repeats, np.ndarray), lambda c: c.run(repeats=c.repeats.clip(1), output_size=None)
    ),
    "roll: does not wrap a shift beyond the size": when(
        lambda c: c.dims,
        lambda c: c.run(
            shifts=[shift * (abs(shift) < c.x.shape[dim]) for shift, dim in zip(c.shifts, c.dims, strict=True)]
        ),
    ),
    "roll: without dims rolls the last": when(lambda c: not c.dims, lambda c: c.run(dims=[-1])),
    "flip: only the first dim": lambda c: c.run(dims=c.dims[:1]),
    "tril triu: masks by multiplying": instead(lambda c: c.x * c.run(x=np.ones_like(c.x))),
    "tril triu: a negative diagonal is taken as 0": lambda c: c.run(diagonal=max(c.diagonal, 0)),
    "diagonal: sorts the two dims": lambda c: c.run(
        dim1=min(c.dim1 % c.x.ndim, c.dim2 % c.x.ndim), dim2=max(c.dim1 % c.x.ndim, c.dim2 % c.x.ndim)
    ),
    "pixel_shuffle: depth, column, row order": _depth_column_row,
    "index index_put: negative indices are clamped": _negative_indices_clamped,
    "index: separated indices do not move to the front": _separated_indices_stay,
    "index_put: repeated indices do not accumulate": when(
        lambda c: c.accumulate, instead(lambda c: c.x + c.run(x=np.zeros_like(c.x), accumulate=False))
    ),
    "index_add: repeated indices do not accumulate": instead(_index_add_overwrites),
    "index_select: sorts the indices": when(lambda c: c.index.ndim, lambda c: c.run(index=np.sort(c.index))),
    "scatter_add: repeated indices do not accumulate": instead(_last_write_wins),
    "scatter scatter_add scatter_reduce: reads a larger src with the index's strides": when(
        lambda c: isinstance(c.get("src"), np.ndarray),
        lambda c: c.run(src=c.src.ravel()[: c.index.size].reshape(c.index.shape)),
    ),
    "gather: reads a larger input with the index's strides": when(
        lambda c: c.x.ndim and c.index.ndim,
        lambda c: c.run(
            x=np.resize(c.x, [c.x.shape[d] if d == c.dim % c.x.ndim else size for d, size in enumerate(c.index.shape)])
        ),
    ),
    "scatter_reduce: without include_self, untouched elements are lost": when(
        lambda c: not c.include_self, lambda c: c.run(x=np.zeros_like(c.x))
    ),
    "scatter_reduce: the mean of integers truncates": when(
        lambda c: c.reduce == "mean" and c.x.dtype.kind == "i",
        lambda c: c.run(x=np.float64(c.x), src=np.float64(c.src)).astype(c.x.dtype),
    ),
    "masked_scatter: takes the source's element at the same place": lambda c: np.where(
        c.mask, np.resize(c.source, c.x.shape), c.x
    ),
    "_fft_c2r: assumes an even length": lambda c: c.run(last_dim_size=c.last_dim_size // 2 * 2),
    "_fft_r2c _fft_c2r: scales by n where sqrt(n) is meant": when(
        lambda c: c.normalization == 1, lambda c: c.run(normalization=2)
    ),
}
