"""Average and max pooling in any number of dimensions, fixed and adaptive, and their gradients."""

import functools
import math
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, is_float, widen
from lowering_tests.backends.interpreter.kernels.windows import Ints, Windows, per_axis, sliding, window_count
from lowering_tests.backends.interpreter.registry import kernel


def _sliding_axes(
    extent: Ints, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> list[Array]:
    axes = []
    settings = (per_axis(values, len(extent)) for values in (size, stride or size, padding, dilation))
    for length, taps, step, pad, gap in zip(extent, *settings, strict=True):
        if min(taps, step, gap) < 1 or not 0 <= pad <= taps // 2:
            raise ValueError(f"cannot pool with kernel {taps}, stride {step}, padding {pad} and dilation {gap}")
        count = window_count(length + 2 * pad + (step - 1 if ceil_mode else 0), taps, step, gap)
        if ceil_mode and (count - 1) * step >= length + pad:
            count -= 1  # No window may start in the far padding.
        if count < 1:
            raise ValueError(f"a window of {taps} does not fit in {length} elements")
        axes.append(sliding(count, taps, step, pad, gap))
    return axes


def _adaptive_windows(extent: Ints, output_size: Ints) -> Windows:
    # Pooling to a single element is a plain mean, which PyTorch allows on an empty input too.
    if 0 in extent and set(output_size) != {1}:
        raise ValueError(f"cannot pool an empty input of {tuple(extent)}")
    axes = []
    for length, count in zip(extent, output_size, strict=True):
        window = np.arange(count)[:, None]
        start, end = window * length // count, -(-(window + 1) * length // count)
        taps = start + np.arange((end - start).max(initial=1))
        axes.append(np.where(taps < end, taps, -1))
    return Windows.over(extent, axes)


def _averaging_windows(
    extent: Ints,
    size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> tuple[Windows, Array]:
    """The windows, and what the sum of each is divided by."""
    axes = _sliding_axes(extent, size, stride, padding, [1], ceil_mode)
    windows = Windows.over(extent, axes)
    if divisor_override == 0:
        raise ValueError("divisor_override must not be zero")
    if divisor_override is not None:
        return windows, np.asarray(divisor_override)
    if not count_include_pad:
        return windows, windows.inside.sum(-1)
    # What `ceil_mode` adds beyond the padding never counts.
    ends = np.add(extent, per_axis(padding, len(extent)))
    counts = [(taps < end).sum(-1) for taps, end in zip(axes, ends, strict=True)]
    return windows, functools.reduce(np.multiply.outer, counts)


def window_sums(
    rank: int,
    x: Array,
    size: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> tuple[Array, Array]:
    """Average pooling of the last `rank` dimensions before its division: float64 or int64 sums, and divisors."""
    settings = size, stride, padding, ceil_mode, count_include_pad, divisor_override
    windows, divisors = _averaging_windows(x.shape[-rank:], *settings)
    return windows.gather(widen(x) if is_float(x.dtype) else x.astype(np.int64)).sum(-1), divisors


def avg_pool(rank: int, x: Array, *settings: Any) -> Array:
    sums, divisors = window_sums(rank, x, *settings)
    if is_float(x.dtype):
        return cast(sums / divisors, x.dtype)
    return cast((sums - np.fmod(sums, divisors)) // divisors, x.dtype)


def _largest(x: Array, windows: Windows) -> tuple[Array, Array]:
    """Each window's maximum and its position: the first among equals, but the last NaN."""
    taps = windows.gather(widen(x), -math.inf if is_float(x.dtype) else np.iinfo(x.dtype).min)
    largest = taps.max(-1, keepdims=True)
    first_largest = ((taps == largest) & windows.inside).argmax(-1)
    last_nan = taps.shape[-1] - 1 - np.isnan(taps)[..., ::-1].argmax(-1)
    chosen = np.where(np.isnan(largest[..., 0]), last_nan, first_largest)
    positions = np.take_along_axis(np.broadcast_to(windows.positions, taps.shape), chosen[..., None], -1)
    return cast(largest[..., 0], x.dtype), cast(positions[..., 0], np.dtype(np.int64))


def max_pool_with_indices(
    rank: int, x: Array, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool
) -> tuple[Array, Array]:
    extent = x.shape[-rank:]
    return _largest(x, Windows.over(extent, _sliding_axes(extent, size, stride, padding, dilation, ceil_mode)))


def max_pool(rank: int, x: Array, size: Ints, stride: Ints, padding: Ints, dilation: Ints, ceil_mode: bool) -> Array:
    return max_pool_with_indices(rank, x, size, stride, padding, dilation, ceil_mode)[0]


def adaptive_avg_pool(rank: int, x: Array, output_size: Ints) -> Array:
    windows = _adaptive_windows(x.shape[-rank:], output_size)
    return cast(windows.gather(widen(x)).sum(-1) / windows.inside.sum(-1), x.dtype)


def adaptive_max_pool(rank: int, x: Array, output_size: Ints) -> tuple[Array, Array]:
    return _largest(x, _adaptive_windows(x.shape[-rank:], output_size))


def _share_out(gradient: Array, windows: Windows, divisors: Array) -> Array:
    shares = (widen(gradient) / divisors)[..., None]
    taps = np.broadcast_to(shares, gradient.shape + windows.positions.shape[-1:])
    return cast(windows.scatter(taps), gradient.dtype)


def _avg_pool_backward(rank: int, gradient: Array, x: Array, *settings: Any) -> Array:
    return _share_out(gradient, *_averaging_windows(x.shape[-rank:], *settings))


def _adaptive_avg_pool_backward(rank: int, gradient: Array, x: Array) -> Array:
    windows = _adaptive_windows(x.shape[-rank:], gradient.shape[-rank:])
    return _share_out(gradient, windows, windows.inside.sum(-1))


def _max_pool_backward(rank: int, gradient: Array, x: Array, *settings_and_indices: Array) -> Array:
    """The indices alone say where each gradient goes."""
    planes = math.prod(x.shape[:-rank])
    shape = planes, math.prod(gradient.shape[-rank:])
    result = np.zeros((planes, math.prod(x.shape[-rank:])))
    places = np.arange(planes)[:, None], settings_and_indices[-1].reshape(shape)
    np.add.at(result, places, widen(gradient).reshape(shape))
    return cast(result.reshape(x.shape), x.dtype)


for _rank in (1, 2, 3):
    kernel(f"avg_pool{_rank}d")(functools.partial(avg_pool, _rank))
    kernel(f"max_pool{_rank}d")(functools.partial(max_pool, _rank))
    kernel(f"max_pool{_rank}d_with_indices")(functools.partial(max_pool_with_indices, _rank))
    kernel(f"adaptive_avg_pool{_rank}d")(functools.partial(adaptive_avg_pool, _rank))
    kernel(f"adaptive_max_pool{_rank}d")(functools.partial(adaptive_max_pool, _rank))

for _rank in (2, 3):
    kernel(f"_adaptive_avg_pool{_rank}d")(functools.partial(adaptive_avg_pool, _rank))
    kernel(f"avg_pool{_rank}d_backward")(functools.partial(_avg_pool_backward, _rank))
    kernel(f"_adaptive_avg_pool{_rank}d_backward")(functools.partial(_adaptive_avg_pool_backward, _rank))
    kernel(f"max_pool{_rank}d_with_indices_backward")(functools.partial(_max_pool_backward, _rank))
    kernel(f"adaptive_max_pool{_rank}d_backward")(functools.partial(_max_pool_backward, _rank))
