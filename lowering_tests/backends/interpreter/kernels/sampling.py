"""Ops that read an image at coordinates given in a tensor: grid_sampler and roi_align."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.kernels.interpolation import cubic, cubic_derivative
from lowering_tests.backends.interpreter.registry import kernel

BILINEAR, NEAREST, BICUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)
#: One of the pixels that each sample reads: its index in a channels-last image, whether it is inside that,
#: and for each axis its weight and the weight's derivative.
Corner = tuple[tuple[Array, ...], Array, tuple[Array, ...], tuple[Array, ...]]


def _padded(coordinates: Array, size: int, padding: int, align_corners: bool) -> tuple[Array, Array]:
    """Where a coordinate outside the image is read from, in the coordinates' type, and the derivative of that."""
    real, direction = coordinates.dtype.type, np.ones(coordinates.shape)
    if padding == ZEROS:
        return coordinates, direction
    if padding == REFLECTION and size > 1:
        edge, period = (real(0), real(2 * size - 2)) if align_corners else (real(-0.5), real(2 * size))
        distance = abs(coordinates - edge)
        phase = distance - np.trunc(distance / period) * period
        direction = np.where((coordinates < edge) == (phase > period - phase), 1, -1)
        coordinates = np.minimum(phase, period - phase) + edge
    moves = (coordinates > 0) & (coordinates < size - 1)
    return np.fmin(np.fmax(coordinates, real(0)), real(size - 1)), direction * moves


def _axis_taps(grid: Array, size: int, mode: int, padding: int, align_corners: bool) -> list[tuple[Array, ...]]:
    """The positions that each sample reads on one axis, their weights, and the weights' derivatives by the grid."""
    # Which element is nearest depends on how the coordinate rounds in the grid's own type.
    grid = grid if mode == NEAREST else widen(grid)
    real, scale = grid.dtype.type, (size - align_corners) / 2
    coordinates = (grid + real(1)) * real(scale) - real(0 if align_corners else 0.5)
    if mode == BICUBIC:
        positions = [np.floor(coordinates) + offset for offset in range(-1, 3)]
        sources = [(_padded(at, size, padding, align_corners)[0], coordinates - at) for at in positions]
        return [(at, cubic(distance), scale * cubic_derivative(distance)) for at, distance in sources]
    coordinates, direction = map(widen, _padded(coordinates, size, padding, align_corners))
    if mode == NEAREST:
        return [(np.rint(coordinates), np.ones(grid.shape), np.zeros(grid.shape))]
    left = np.floor(coordinates)
    return [(left, left + 1 - coordinates, -scale * direction), (left + 1, coordinates - left, scale * direction)]


def _corners(x: Array, grid: Array, mode: int, padding: int, align_corners: bool) -> Iterator[Corner]:
    extent = x.shape[2:]
    if grid.ndim != x.ndim or len(grid) != len(x) or grid.shape[-1] != len(extent) or grid.dtype != x.dtype:
        raise ValueError(f"a {grid.dtype} grid of shape {grid.shape} does not fit a {x.dtype} input of {x.shape}")
    if mode == BICUBIC and len(extent) != 2:
        raise ValueError("bicubic sampling needs a 4-d input")
    # The grid lists the last axis first.
    axes = [_axis_taps(grid[..., -1 - axis], size, mode, padding, align_corners) for axis, size in enumerate(extent)]
    batch = np.arange(len(x)).reshape(-1, *[1] * len(extent))
    for corner in itertools.product(*axes):
        positions, weights, slopes = zip(*corner, strict=True)
        inside = np.all([(at >= 0) & (at < size) for at, size in zip(positions, extent, strict=True)], axis=0)
        key = batch, *(np.where(inside, at, 0).astype(np.int64) for at in positions)
        yield key, inside[..., None], weights, slopes


@kernel("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sampler(x: Array, grid: Array, *settings: Any) -> Array:
    pixels, result = np.moveaxis(widen(x), 1, -1), np.zeros((*grid.shape[:-1], x.shape[1]))
    for key, inside, weights, _ in _corners(x, grid, *settings):
        result += np.where(inside, pixels[key], 0) * np.prod(weights, axis=0)[..., None]
    return cast(np.moveaxis(result, -1, 1), x.dtype)


@kernel("grid_sampler_2d_backward", "grid_sampler_3d_backward")
def grid_sampler_backward(
    gradient: Array, x: Array, grid: Array, mode: int, padding: int, align_corners: bool, output_mask: Sequence[bool]
) -> tuple[Array | None, Array]:
    """PyTorch gives the grid's gradient whether or not it is wanted."""
    pixels, gradient = (np.moveaxis(widen(values), 1, -1) for values in (x, gradient))
    at_pixels, at_grid = np.zeros(pixels.shape), np.zeros(grid.shape)
    for key, inside, weights, slopes in _corners(x, grid, mode, padding, align_corners):
        np.add.at(at_pixels, key, np.where(inside, gradient * np.prod(weights, axis=0)[..., None], 0))
        if mode != NEAREST:
            at_weight = (np.where(inside, pixels[key], 0) * gradient).sum(-1)
            for axis, slope in enumerate(slopes):
                at_grid[..., -1 - axis] += at_weight * slope * np.prod(weights[:axis] + weights[axis + 1 :], axis=0)
    return cast(np.moveaxis(at_pixels, -1, 1), x.dtype) if output_mask[0] else None, cast(at_grid, grid.dtype)


def _average_bins(image: Array, start: np.floating, length: np.floating, bins: int, sampling_ratio: int) -> Array:
    """Splits a stretch of the last axis into bins, and averages evenly spaced linear samples in each."""
    size, width = image.shape[-1], length / bins
    samples = sampling_ratio if sampling_ratio > 0 else max(math.ceil(width), 0)
    bin_starts = start + np.arange(bins, dtype=width.dtype)[:, None] * width
    coordinates = widen(bin_starts + (np.arange(samples, dtype=width.dtype) + 0.5) * width / samples)
    # A sample up to one pixel outside reads the edge, and one further out reads zero.
    near = (coordinates >= -1) & (coordinates <= size)
    coordinates = coordinates.clip(0, size - 1)
    left = coordinates.astype(np.int64)
    fraction = coordinates - left
    values = image[..., left] * (1 - fraction) + image[..., np.minimum(left + 1, size - 1)] * fraction
    return np.where(near, values, 0).sum(-1) / max(samples, 1)


@kernel("torchvision::roi_align")
def roi_align(
    x: Array, boxes: Array, spatial_scale: float, height: int, width: int, sampling_ratio: int, aligned: bool
) -> Array:
    if boxes.ndim != 2 or boxes.shape[1] != 5:
        raise ValueError(f"boxes are rows of image, left, top, right and bottom; got shape {boxes.shape}")
    real = np.dtype(np.float64 if x.dtype == np.float64 else np.float32)
    corners = cast(boxes[:, 1:], real) * spatial_scale - (0.5 if aligned else 0)
    starts, lengths = corners[:, :2], corners[:, 2:] - corners[:, :2]
    if not aligned:
        lengths = np.maximum(lengths, 1)
    result = np.empty((len(boxes), x.shape[1], height, width))
    for box, (start, length) in enumerate(zip(starts, lengths, strict=True)):
        columns = _average_bins(widen(x[int(boxes[box, 0])]), start[0], length[0], width, sampling_ratio)
        result[box] = _average_bins(columns.swapaxes(-1, -2), start[1], length[1], height, sampling_ratio).swapaxes(
            -1, -2
        )
    return cast(result, x.dtype)
