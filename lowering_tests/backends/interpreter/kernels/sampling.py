"""Ops that read an image at coordinates given in a tensor: grid_sampler and roi_align."""

import itertools
import math

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.kernels.interpolation import cubic
from lowering_tests.backends.interpreter.registry import kernel

BILINEAR, NEAREST, BICUBIC = range(3)
ZEROS, BORDER, REFLECTION = range(3)


def _padded(coordinates: Array, size: int, padding: int, align_corners: bool) -> Array:
    """Where a coordinate outside the image is read from. Keeps the coordinates' type."""
    real = coordinates.dtype.type
    if padding == ZEROS:
        return coordinates
    if padding == REFLECTION and size > 1:
        edge, period = (real(0), real(2 * size - 2)) if align_corners else (real(-0.5), real(2 * size))
        distance = abs(coordinates - edge)
        phase = distance - np.trunc(distance / period) * period
        coordinates = np.minimum(phase, period - phase) + edge
    return np.fmin(np.fmax(coordinates, real(0)), real(size - 1))


def _axis_taps(grid: Array, size: int, mode: int, padding: int, align_corners: bool) -> list[tuple[Array, Array]]:
    """The positions that each sample reads on one axis, with their weights."""
    # Which element is nearest depends on how the coordinate rounds in the grid's own type.
    grid = grid if mode == NEAREST else widen(grid)
    real = grid.dtype.type
    coordinates = (grid + real(1)) * real((size - align_corners) / 2) - real(0 if align_corners else 0.5)
    if mode == BICUBIC:
        positions = [np.floor(coordinates) + offset for offset in range(-1, 3)]
        return [(_padded(at, size, padding, align_corners), cubic(coordinates - at)) for at in positions]
    coordinates = widen(_padded(coordinates, size, padding, align_corners))
    if mode == NEAREST:
        return [(np.rint(coordinates), np.ones(grid.shape))]
    left = np.floor(coordinates)
    return [(left, left + 1 - coordinates), (left + 1, coordinates - left)]


@kernel("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sampler(x: Array, grid: Array, mode: int, padding: int, align_corners: bool) -> Array:
    extent = x.shape[2:]
    if grid.ndim != x.ndim or len(grid) != len(x) or grid.shape[-1] != len(extent) or grid.dtype != x.dtype:
        raise ValueError(f"a {grid.dtype} grid of shape {grid.shape} does not fit a {x.dtype} input of {x.shape}")
    if mode == BICUBIC and len(extent) != 2:
        raise ValueError("bicubic sampling needs a 4-d input")
    # The grid lists the last axis first.
    axes = [_axis_taps(grid[..., -1 - axis], size, mode, padding, align_corners) for axis, size in enumerate(extent)]
    pixels = np.moveaxis(widen(x), 1, -1)
    batch = np.arange(len(x)).reshape(-1, *[1] * len(extent))
    result = np.zeros((*grid.shape[:-1], x.shape[1]))
    for corner in itertools.product(*axes):
        positions, weights = zip(*corner, strict=True)
        inside = np.all([(at >= 0) & (at < size) for at, size in zip(positions, extent, strict=True)], axis=0)
        values = pixels[batch, *(np.where(inside, at, 0).astype(np.int64) for at in positions)]
        result += np.where(inside[..., None], values, 0) * np.prod(weights, axis=0)[..., None]
    return cast(np.moveaxis(result, -1, 1), x.dtype)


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
        result[box] = _average_bins(columns.mT, start[1], length[1], height, sampling_ratio).mT
    return cast(result, x.dtype)
