"""Padding. Amounts come in pairs from the last dimension backwards, and a negative one crops."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, Scalar, cast
from lowering_tests.backends.interpreter.kernels.transposes import send_back
from lowering_tests.backends.interpreter.registry import kernel


def _sides(x: Array, amounts: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """The axis, and the amounts before and after it."""
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ValueError(f"cannot pad {x.ndim} dimensions by {list(amounts)}")
    return zip(range(x.ndim - 1, -1, -1), amounts[::2], amounts[1::2], strict=False)


def _kept(size: int, before: int, after: int) -> Array:
    start, end = max(-before, 0), size + min(after, 0)
    if end < start:
        raise ValueError(f"cannot crop {size} elements by {before} and {after}")
    return np.arange(start, end)


def _reflected(size: int, before: int, after: int) -> Array:
    if max(before, after) >= size:
        raise ValueError(f"cannot reflect {max(before, after)} of {size} elements")
    return size - 1 - abs(size - 1 - abs(np.arange(-before, size + after)))


def _replicated(size: int, before: int, after: int) -> Array:
    return np.arange(-before, size + after).clip(0, size - 1)


def _wrapped(size: int, before: int, after: int) -> Array:
    if max(before, after) > size:
        raise ValueError(f"padding {size} elements by {max(before, after)} would wrap around more than once")
    return np.pad(_kept(size, before, after), (max(before, 0), max(after, 0)), "wrap")


def _pad_from(sources: Callable[[int, int, int], Array], x: Array, amounts: Sequence[int]) -> Array:
    for axis, before, after in _sides(x, amounts):
        x = x.take(sources(x.shape[axis], before, after), axis)
    return x.copy()


@kernel("constant_pad_nd")
def constant_pad(x: Array, amounts: Sequence[int], value: Scalar) -> Array:
    kept = _pad_from(_kept, x, amounts)
    shape, interior = list(x.shape), [slice(None)] * x.ndim
    for axis, before, after in _sides(x, amounts):
        shape[axis] += before + after
        interior[axis] = slice(max(before, 0), max(before, 0) + kept.shape[axis])
    result = np.full(shape, cast(value, x.dtype))
    result[tuple(interior)] = kept
    return result


@kernel("pad")
def pad(x: Array, amounts: Sequence[int], mode: str, value: float | None) -> Array:
    if mode == "constant":
        return constant_pad(x, amounts, 0 if value is None else value)
    if value:
        raise ValueError(f"padding mode {mode!r} takes no value")
    return _pad_from({"reflect": _reflected, "replicate": _replicated, "circular": _wrapped}[mode], x, amounts)


def _pad_backward(forward: Callable[..., Array], gradient: Array, x: Array, amounts: Sequence[int]) -> Array:
    return send_back(forward, gradient, x.shape, amounts)


for _mode, _sources in (("reflection", _reflected), ("replication", _replicated)):
    _forward = functools.partial(_pad_from, _sources)
    for _rank in (1, 2, 3):
        kernel(f"{_mode}_pad{_rank}d")(_forward)
        kernel(f"{_mode}_pad{_rank}d_backward")(functools.partial(_pad_backward, _forward))
kernel("_pad_circular")(functools.partial(_pad_from, _wrapped))
