"""The ops behind `interpolate`, and their gradients. Each resizes one axis after another."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, is_float, widen
from lowering_tests.backends.interpreter.kernels.transposes import send_back
from lowering_tests.backends.interpreter.registry import kernel

#: Source positions and their weights, both as [output, tap].
Taps = tuple[Array, Array]


@dataclass
class _Axis:
    index: int
    source: int
    target: int
    #: The factor that the caller asked for. It places the samples even where the size was rounded down.
    factor: float | None
    #: The type in which PyTorch computes coordinates.
    real: type[np.floating]

    def step(self, align_corners: bool) -> np.floating:
        if align_corners:
            return self.real(self.source - 1) / self.real(self.target - 1) if self.target > 1 else self.real(0)
        if self.factor is not None and self.factor > 0:
            return self.real(1 / self.factor)
        return self.real(self.source) / self.real(self.target)

    def coordinates(self, align_corners: bool) -> Array:
        shift = 0 if align_corners else 0.5
        # Rounded once, as by a fused multiply-add: the result is far more sensitive to this than to any sum.
        exact = np.longdouble(self.step(align_corners)) * (np.arange(self.target) + shift) - shift
        return widen(exact.astype(self.real))


def _axes(
    x: Array, output_size: Sequence[int] | None, factors: Sequence[Any], nearest: bool = False
) -> Iterator[_Axis]:
    """`factors` are the trailing arguments: one list or None in the `vec` overloads, else one for each axis."""
    if len(factors) == 1 and isinstance(factors[0], list | None):
        factors = factors[0] or [None] * (x.ndim - 2)
    if output_size is None:
        output_size = [int(size * factor) for size, factor in zip(x.shape[2:], factors, strict=True)]
    if min(*output_size, *x.shape[2:]) < 1:
        raise ValueError(f"cannot resize {x.shape[2:]} to {tuple(output_size)}")
    real = np.float64 if x.dtype == np.float64 or not (nearest or is_float(x.dtype)) else np.float32
    for index, target, factor in reversed(list(zip(range(2, x.ndim), output_size, factors, strict=True))):
        yield _Axis(index, x.shape[index], target, factor, real)


def _take_nearest(x: Array, axes: Iterable[_Axis], exact: bool, shortcut: bool) -> Array:
    for axis in axes:
        if shortcut and not exact and axis.target in (axis.source, 2 * axis.source):
            axis.factor = None
        coordinates = np.float32((np.arange(axis.target) + 0.5 * exact) * float(axis.step(False)))
        x = x.take(np.minimum(coordinates.astype(np.int64), axis.source - 1), axis.index)
    return x


def upsample_nearest(x: Array, output_size: Sequence[int] | None, *factors: Any, exact: bool = False) -> Array:
    axes = list(_axes(x, output_size, factors, nearest=True))
    # On small or channels-last images, PyTorch's legacy mode ignores the factor where the size stays or doubles.
    small = x.ndim == 4 and sum(axis.target for axis in axes) <= 128
    channels_last = x.ndim > 3 and x.shape[1] > 3 and np.moveaxis(x, 1, -1).flags.c_contiguous
    return _take_nearest(x, axes, exact, small or channels_last)


def upsample_nearest_backward(
    gradient: Array, output_size: Sequence[int], shape: Sequence[int], *factors: float | None, exact: bool = False
) -> Array:
    """Here PyTorch takes the shortcut on every image, even where its forward pass did not."""
    axes = _axes(np.empty(shape, gradient.dtype), output_size, factors, nearest=True)
    return send_back(functools.partial(_take_nearest, axes=axes, exact=exact, shortcut=True), gradient, shape)


def cubic(distance: Array, slope: float = -0.75) -> Array:
    """Keys' cubic convolution filter."""
    d = abs(distance)
    near, far = ((slope + 2) * d - (slope + 3)) * d * d + 1, slope * (d - 1) * (d - 2) ** 2
    return np.where(d < 1, near, np.where(d >= 2, 0, far))


def cubic_derivative(distance: Array, slope: float = -0.75) -> Array:
    d = abs(distance)
    near, far = (3 * (slope + 2) * d - 2 * (slope + 3)) * d, slope * (d - 2) * (3 * d - 4)
    return np.sign(distance) * np.where(d < 1, near, np.where(d >= 2, 0, far))


def _linear_taps(axis: _Axis, align_corners: bool) -> Taps:
    coordinates = np.arange(axis.target) if axis.source == axis.target else axis.coordinates(align_corners).clip(0)
    left = np.minimum(coordinates.astype(np.int64), axis.source - 1)
    right = left if axis.source == axis.target else left + 1
    fraction = (coordinates - left).clip(0, 1)
    return np.stack([left, right], -1), np.stack([1 - fraction, fraction], -1)


def _cubic_taps(axis: _Axis, align_corners: bool) -> Taps:
    coordinates = axis.coordinates(align_corners)[:, None]
    positions = np.floor(coordinates).astype(np.int64) + np.arange(-1, 3)
    return positions, cubic(coordinates - positions)


def _antialiased_taps(weigh: Callable[[Array], Array], radius: int, axis: _Axis, align_corners: bool) -> Taps:
    """When shrinking, the filter is stretched to cover every source element."""
    if axis.source == axis.target:
        return np.arange(axis.target)[:, None], np.ones((axis.target, 1))
    step = float(axis.step(align_corners))
    stretch = max(step, 1)
    centres = step * (np.arange(axis.target)[:, None] + 0.5)
    start, end = ((centres + side * radius * stretch + 0.5).astype(np.int64).clip(0, axis.source) for side in (-1, 1))
    positions = start + np.arange((end - start).max())
    weights = np.where(positions < end, weigh((positions + 0.5 - centres) / stretch), 0)
    totals = weights.sum(-1, keepdims=True)
    # Spare taps repeat the last real one, so that they bring in no NaN from outside the window.
    return np.minimum(positions, end - 1), weights / np.where(totals == 0, 1, totals)


def _filter_bytes(lines: Array, positions: Array, weights: Array) -> Array:
    """Images of uint8 are filtered with 16-bit fixed-point weights, and rounded after each axis."""
    matrix = np.zeros((len(positions), lines.shape[-1]))
    np.add.at(matrix, (np.arange(len(positions))[:, None], positions), weights)
    unit = 2 ** next((bits for bits in range(22) if matrix.max() * 2 ** (bits + 1) + 0.5 >= 2**15), 22)
    fixed = np.trunc(matrix * unit + np.copysign(0.5, matrix))
    return np.floor(lines @ fixed.T / unit + 0.5).clip(0, 255)


def _resample(
    taps: Callable[[_Axis, bool], Taps], x: Array, output_size: Sequence[int] | None, align_corners: bool, *factors: Any
) -> Array:
    result = x.astype(np.float64)
    for axis in _axes(x, output_size, factors):
        positions, weights = taps(axis, align_corners)
        lines, positions = np.moveaxis(result, axis.index, -1), positions.clip(0, axis.source - 1)
        if is_float(x.dtype):
            lines = (lines[..., positions] * weights).sum(-1)
        elif axis.source != axis.target:
            lines = _filter_bytes(lines, positions, weights)
        result = np.moveaxis(lines, -1, axis.index)
    return cast(result, x.dtype)


def _resample_backward(
    taps: Callable[[_Axis, bool], Taps],
    gradient: Array,
    output_size: Sequence[int],
    shape: Sequence[int],
    align_corners: bool,
    *factors: float | None,
) -> Array:
    result = widen(gradient)
    for axis in _axes(np.empty(shape, gradient.dtype), output_size, factors):
        positions, weights = taps(axis, align_corners)
        shares = np.moveaxis(result, axis.index, -1)[..., None] * weights
        lines = send_back(np.take, shares, (*shares.shape[:-2], axis.source), positions.clip(0, axis.source - 1), -1)
        result = np.moveaxis(lines, -1, axis.index)
    return cast(result, gradient.dtype)


def _resampling(name: str, taps: Callable[[_Axis, bool], Taps]) -> None:
    kernel(name)(functools.partial(_resample, taps))
    kernel(f"{name}_backward")(functools.partial(_resample_backward, taps))


for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    for _name, _exact in ((f"upsample_nearest{_rank}d", False), (f"_upsample_nearest_exact{_rank}d", True)):
        kernel(_name)(functools.partial(upsample_nearest, exact=_exact))
        kernel(f"{_name}_backward")(functools.partial(upsample_nearest_backward, exact=_exact))
    _resampling(f"upsample_{_linear}{_rank}d", _linear_taps)
_resampling("upsample_bicubic2d", _cubic_taps)

_FILTERS: dict[str, tuple[Callable[[Array], Array], int]] = {
    "bilinear": (lambda distance: (1 - abs(distance)).clip(0), 1),
    "bicubic": (lambda distance: cubic(distance, -0.5), 2),
    "lanczos": (lambda distance: np.sinc(distance) * np.sinc(distance / 3) * (abs(distance) < 3), 3),
}
for _mode, _filter in _FILTERS.items():
    _resampling(f"_upsample_{_mode}2d_aa", functools.partial(_antialiased_taps, *_filter))
