"""Convolutions in any number of dimensions, their gradients, and im2col and col2im."""

import math
from collections.abc import Sequence

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.kernels.windows import Ints, Windows, per_axis, sliding, window_count
from lowering_tests.backends.interpreter.registry import kernel


def _windows(
    extent: Ints, size: Ints, stride: Ints, padding: Ints | str, dilation: Ints, counts: Ints | None = None
) -> Windows:
    """As many windows as fit, or `counts` of them."""
    rank = len(extent)
    size, stride, dilation = (per_axis(values, rank) for values in (size, stride, dilation))
    if padding == "same":
        if max(stride) > 1:
            raise ValueError("padding='same' needs a stride of 1")
        # An odd element of padding goes at the end.
        padding, counts = [gap * (taps - 1) // 2 for taps, gap in zip(size, dilation, strict=True)], extent
    elif isinstance(padding, str):
        if padding != "valid":
            raise ValueError(f"unknown padding {padding!r}")
        padding = [0]
    padding = per_axis(padding, rank)
    if min(*stride, *dilation) < 1 or min(padding) < 0:
        raise ValueError(f"cannot slide with stride {stride}, padding {padding} and dilation {dilation}")
    if counts is None:
        counts = list(map(window_count, np.add(extent, np.multiply(padding, 2)), size, stride, dilation))
        if min(counts) < 1 and min(extent) > 0:
            raise ValueError(f"a kernel of {size} does not fit in {list(extent)}")
    return Windows.over(extent, list(map(sliding, counts, size, stride, padding, dilation)))


def _by_group(x: Array, groups: int) -> Array:
    """[batch, channel, ...] as [batch, group, channel, place]."""
    return x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))


def _filters(weight: Array, groups: int) -> Array:
    """[group, output channel, input channel and tap]."""
    return weight.reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _columns(x: Array, windows: Windows, groups: int) -> Array:
    """[batch, group, input channel and tap, window]."""
    *counts, taps = windows.positions.shape
    gathered = np.moveaxis(windows.gather(x), -1, 2)
    return gathered.reshape(len(x), groups, x.shape[1] // groups * taps, math.prod(counts))


def _add_columns(columns: Array, windows: Windows, channels: int) -> Array:
    """The transpose of `_columns`."""
    *counts, taps = windows.positions.shape
    return windows.scatter(np.moveaxis(columns.reshape(len(columns), channels, taps, *counts), 2, -1))


def _correlate(x: Array, weight: Array, windows: Windows, groups: int) -> Array:
    products = _filters(weight, groups) @ _columns(x, windows, groups)
    return products.reshape(len(x), len(weight), *windows.positions.shape[:-1])


def _spread(x: Array, weight: Array, windows: Windows, groups: int) -> Array:
    """The transpose of `_correlate`."""
    products = _filters(weight, groups).swapaxes(-1, -2) @ _by_group(x, groups)
    return _add_columns(products, windows, weight.shape[1] * groups)


def convolve(x: Array, weight: Array, stride: Ints, padding: Ints | str, dilation: Ints, groups: int) -> Array:
    """[batch, channel, ...] convolved without bias, in the arrays' own type: widen them first."""
    if x.shape[1] != weight.shape[1] * groups or len(weight) % groups:
        raise ValueError(f"a weight of shape {weight.shape} in {groups} groups does not fit an input of {x.shape}")
    return _correlate(x, weight, _windows(x.shape[2:], weight.shape[2:], stride, padding, dilation), groups)


def convolve_transposed(
    x: Array, weight: Array, stride: Ints, padding: Ints, dilation: Ints, output_padding: Ints, groups: int
) -> Array:
    """As `convolve`, transposed."""
    step, pad, gap, extra = (np.array(per_axis(v, x.ndim - 2)) for v in (stride, padding, dilation, output_padding))
    if x.shape[1] != len(weight):
        raise ValueError(f"a transposed weight of shape {weight.shape} does not fit an input of {x.shape}")
    if (extra >= np.maximum(step, gap)).any() or extra.min() < 0:
        raise ValueError("output_padding must be smaller than the stride or the dilation, and not negative")
    extent = np.subtract(x.shape[2:], 1) * step - 2 * pad + gap * np.subtract(weight.shape[2:], 1) + extra + 1
    windows = _windows(extent.tolist(), weight.shape[2:], stride, padding, dilation, x.shape[2:])
    return _spread(x, weight, windows, groups)


@kernel("convolution", "_convolution")
def convolution(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    *_cudnn_switches: bool,
) -> Array:
    if x.dtype != weight.dtype:
        raise ValueError(f"cannot convolve {x.dtype} with {weight.dtype}")
    batched = x.ndim == weight.ndim
    batch = widen(x if batched else x[None])
    if transposed:
        result = convolve_transposed(batch, widen(weight), stride, padding, dilation, output_padding, groups)
    else:
        result = convolve(batch, widen(weight), stride, padding, dilation, groups)
    if bias is not None:
        result = result + widen(bias).reshape(result.shape[1], *[1] * (result.ndim - 2))
    return cast(result if batched else result[0], x.dtype)


@kernel("conv1d", "conv2d", "conv3d", "_convolution_mode")
def conv(
    x: Array, weight: Array, bias: Array | None, stride: Ints, padding: Ints, dilation: Ints, groups: int
) -> Array:
    return convolution(x, weight, bias, stride, padding, dilation, False, [0], groups)


@kernel("conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def conv_transpose(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Ints,
    output_padding: Ints,
    groups: int,
    dilation: Ints,
) -> Array:
    return convolution(x, weight, bias, stride, padding, dilation, True, output_padding, groups)


@kernel("convolution_backward")
def convolution_backward(
    gradient: Array,
    x: Array,
    weight: Array,
    _bias_sizes: Ints | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    _output_padding: Ints,
    groups: int,
    output_mask: Sequence[bool],
) -> list[Array | None]:
    # The windows lie on the input of a plain convolution, and on the output of a transposed one.
    covered, per_window = map(widen, (gradient, x) if transposed else (x, gradient))
    windows = _windows(covered.shape[2:], weight.shape[2:], stride, padding, dilation, per_window.shape[2:])
    gradients = (
        (_correlate if transposed else _spread)(widen(gradient), widen(weight), windows, groups),
        (_by_group(per_window, groups) @ _columns(covered, windows, groups).swapaxes(-1, -2))
        .sum(0)
        .reshape(weight.shape),
        widen(gradient).sum((0, *range(2, gradient.ndim))),
    )
    return [cast(value, x.dtype) if wanted else None for value, wanted in zip(gradients, output_mask, strict=True)]


@kernel("im2col")
def im2col(x: Array, size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Array:
    windows = _windows(x.shape[-2:], size, stride, padding, dilation)
    return _columns(x, windows, 1)[:, 0] if x.ndim == 4 else _columns(x[None], windows, 1)[0, 0]


@kernel("col2im")
def col2im(columns: Array, output_size: Ints, size: Ints, dilation: Ints, padding: Ints, stride: Ints) -> Array:
    windows = _windows(output_size, size, stride, padding, dilation)
    batched = columns.ndim == 3
    images = _add_columns(widen(columns if batched else columns[None]), windows, columns.shape[-2] // math.prod(size))
    return cast(images if batched else images[0], columns.dtype)
