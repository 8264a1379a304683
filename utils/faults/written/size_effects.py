"""Ways to put together the faults that only strike at real sizes or in real conditions."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import BFLOAT16, is_float, widen

from ..model import Call, Effect, leaves, op_of
from .effects import axes, when

#: For each matrix product, the names of its two factors.
_FACTORS = {
    "mm": ("self", "mat2"),
    "bmm": ("self", "mat2"),
    "matmul": ("self", "other"),
    "addmm": ("mat1", "mat2"),
    "baddbmm": ("batch1", "batch2"),
    "linear": ("input", "weight"),
}


def left(call: Call) -> Any:
    return call.get(_FACTORS[op_of(call)][0])


def right(call: Call) -> Any:
    return call.get(_FACTORS[op_of(call)][1])


def first(result: Any) -> Any:
    return next(leaves(result))


def floats(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.size > 0 and is_float(x.dtype)


def halves(x: Any) -> bool:
    return floats(x) and x.dtype in (np.float16, BFLOAT16)


def extent(x: Any, axis: int) -> int:
    """The size along an axis; 0 for a scalar, an empty array, or one without that axis."""
    return x.shape[axis] if isinstance(x, np.ndarray) and x.size and -x.ndim <= axis < x.ndim else 0


def tiled(size: int, tile: int, over: int = 0, tiles: int = 2) -> bool:
    """Whether `size` is `over` more than a whole number of tiles, and that number is at least `tiles`."""
    return size - over >= tiles * tile and (size - over) % tile == 0


def row_axes(call: Call) -> list[int]:
    """The axes that a reduction, a scan or a normalisation runs along."""
    rank, shape = call.x.ndim, call.get("normalized_shape")
    dims = range(rank - len(shape), rank) if shape else axes(call)
    return list(range(rank)) if dims is None or not rank else sorted(int(dim) % rank for dim in np.ravel(dims))


def row_length(call: Call) -> int:
    return math.prod(call.x.shape[axis] for axis in row_axes(call)) if call.x.size else 0


def rows(call: Call) -> Any:
    """The input as a matrix, with the elements of `row_axes` along each row."""
    dims = row_axes(call)
    return np.moveaxis(call.x, dims, range(-len(dims), 0)).reshape(-1, row_length(call))


def places(call: Call) -> Any:
    """Each element's position in its row, in a shape that broadcasts to the input's."""
    dims = row_axes(call)
    return np.arange(row_length(call)).reshape([n if axis in dims else 1 for axis, n in enumerate(call.x.shape)])


def past(length: int, effect: Effect) -> Effect:
    """Strikes on rows of floats that are longer than `length`."""
    return when(lambda call: floats(call.x) and row_length(call) > length, effect)


def written(x: Any, where: Any, value: Any = 0) -> Any:
    result = np.array(x)
    result[where] = value
    return result


def with_first(call: Call, change: Callable[[Any], Any]) -> Any:
    """The right results, with `change` made to the first. It keeps its shape and type."""
    result = call.run()
    old = first(result)
    if (new := change(old)) is None:
        return None
    new = np.reshape(new, old.shape).astype(old.dtype)
    return [new, *result[1:]] if isinstance(result, list) else new


def unwritten(axis: int, part: slice, strikes: Callable[[int], bool]) -> Effect:
    """Leaves zeros in a part of the result's `axis`, if that has a size that `strikes`."""

    def change(out: Any) -> Any:
        return written(out.swapaxes(0, axis), part).swapaxes(0, axis) if strikes(extent(out, axis)) else None

    return lambda call: with_first(call, change)


def unwritten_from(start: Callable[[Call], int]) -> Effect:
    """Leaves zeros in the flat result from an element on."""
    return lambda c: with_first(c, lambda out: written(out.ravel(), np.s_[start(c) :]) if out.size > start(c) else None)


def reading(part: Callable[[int], int]) -> Effect:
    """A search that sees only the first `part(length)` elements of each row."""

    def effect(call: Call) -> Any:
        kept = rows(call)[:, : part(row_length(call))]
        found = call.run(x=kept, dim=[1] if isinstance(call.dim, list) else 1)
        return with_first(call, lambda _: found)

    return effect


def without_terms(part: Callable[[int], slice]) -> Effect:
    """A sum along rows that misses the terms in `part(length)`."""

    def effect(call: Call) -> Any:
        missed = written(np.zeros(row_length(call), bool), part(row_length(call)), True)
        return call.run(x=written(call.x, np.broadcast_to(missed[places(call)], call.x.shape)))

    return effect


def without_products(count: Callable[[int], int]) -> Effect:
    """A matrix product that misses the last `count(depth)` terms of each sum."""

    def effect(call: Call) -> Any:
        missed = count(extent(left(call), -1))
        return call.run(**{_FACTORS[op_of(call)][0]: written(left(call), np.s_[..., -missed:])}) if missed else None

    return effect


def taking_narrow(name: str, bits: int) -> Effect:
    """Keeps only the low bits of the positions in an argument."""

    def effect(call: Call) -> Any:
        index = call.get(name)
        if index.dtype.kind != "i" or not index.size or int(index.max()) < 2**bits:
            return None
        return call.run(**{name: np.where(index > 0, index % 2**bits, index)})

    return effect


def returning_narrow(dtype: type) -> Effect:
    """Passes the positions, which are the last result, through a narrow type."""

    def effect(call: Call) -> Any:
        if call.x.size <= 2**15:
            return None
        *values, positions = leaves(call.run())
        if positions.dtype != np.int64 or (not values and op_of(call) in ("max", "min")):
            return None
        narrow = positions.astype(dtype).astype(np.int64)
        return None if np.array_equal(narrow, positions) else [*values, narrow] if values else narrow

    return effect


def running_sum(x: Any, axis: int = -1) -> Any:
    """Rounds to the array's own type after each term."""
    return np.add.accumulate(x, axis, dtype=x.dtype)


def renormalised(call: Call, matrix: Any, mean: Any, variance: Any) -> Any:
    """A layer or group norm of the rows of `matrix` with these statistics in place of their own."""
    normal = ((widen(matrix) - mean) / np.sqrt(variance + call.eps)).reshape(call.x.shape)
    shape = call.get("normalized_shape") or [-1] + [1] * (call.x.ndim - 2)
    weight = 1 if call.weight is None else widen(call.weight).reshape(shape)
    bias = 0 if call.bias is None else widen(call.bias).reshape(shape)
    return with_first(call, lambda _: normal * weight + bias)


def is_dense(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.size > 1 and x.flags.c_contiguous


def is_strided(x: Any) -> bool:
    return isinstance(x, np.ndarray) and x.size > 1 and not x.flags.c_contiguous and min(x.strides) > 0


def from_boundary(x: Any) -> Any:
    """What loads from the 16-byte boundary before a dense array give, with zeros before its start."""
    if not is_dense(x) or not (early := x.ctypes.data % 16 // x.itemsize):
        return None
    return np.concatenate([np.zeros(early, x.dtype), x.ravel()])[: x.size].reshape(x.shape)


def as_dense(x: Any) -> Any:
    """What reading a strided array's memory in order gives, with zeros for the gaps."""
    if not is_strided(x):
        return None
    offsets: Any = sum(index * (step // x.itemsize) for index, step in zip(np.indices(x.shape), x.strides, strict=True))
    inside = offsets < x.size
    return written(np.zeros(x.size, x.dtype), offsets[inside], x[inside]).reshape(x.shape)


def without_gaps(x: Any) -> Any:
    """As `as_dense`, but only for rows of stride 1 with gaps between them."""
    if extent(x, -1) < 2 or extent(x, -2) < 2 or x.strides[-1] != x.itemsize:
        return None
    return as_dense(x) if x.strides[-2] > x.shape[-1] * x.itemsize else None


def misreading(name: str, read: Callable[[Any], Any]) -> Effect:
    """Runs on what `read` makes of an argument, unless that is None."""

    def effect(call: Call) -> Any:
        seen = read(getattr(call, name))
        return None if seen is None else call.run(**{name: seen})

    return effect


def replaying(recorded: int) -> Effect:
    """Answers every call after number `recorded` as it answered that one."""
    answers: dict[Any, Any] = {}

    def effect(call: Call) -> Any:
        arguments = leaves(list(call.arguments.values()))
        key = str([call.overload, *((x.shape, x.dtype) if isinstance(x, np.ndarray) else x for x in arguments)])
        if call.number < recorded:
            answers.clear()
        elif call.number == recorded:
            answers[key] = call.run()
        return copy.deepcopy(answers.get(key)) if call.number > recorded else None

    return effect
