"""Windows over the last dimensions of an array: the geometry that pooling, convolution and col2im share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, Scalar

Ints = Sequence[int]


def per_axis(values: Ints, rank: int) -> list[int]:
    """A list of one number stands for that number on every axis."""
    if len(values) not in (1, rank):
        raise ValueError(f"expected 1 or {rank} numbers, got {list(values)}")
    return [int(value) for value in values] * (rank // len(values))


def window_count(padded_size: int, kernel: int, stride: int, dilation: int) -> int:
    return (padded_size - dilation * (kernel - 1) - 1) // stride + 1


def sliding(count: int, kernel: int, stride: int, padding: int, dilation: int) -> Array:
    """The positions that each window covers on one axis, as [window, tap]."""
    return np.arange(count)[:, None] * stride - padding + np.arange(kernel) * dilation


@dataclass
class Windows:
    """`positions[*window, tap]` indexes the flattened `extent`; a tap in the padding is not `inside`."""

    extent: tuple[int, ...]
    positions: Array
    inside: Array

    @classmethod
    def over(cls, extent: Ints, axes: Sequence[Array]) -> "Windows":
        """Every combination of the [window, tap] positions of each axis."""
        rank = len(axes)
        positions, inside = np.asarray(0), np.asarray(True)
        for axis, (size, taps) in enumerate(zip(extent, axes, strict=True)):
            shape = [1] * (2 * rank)
            shape[axis], shape[rank + axis] = taps.shape
            taps = taps.reshape(shape)
            positions = positions * size + taps
            inside = inside & (taps >= 0) & (taps < size)
        flat = (*positions.shape[:rank], math.prod(positions.shape[rank:]))
        return cls(tuple(extent), np.where(inside, positions, 0).reshape(flat), inside.reshape(flat))

    def gather(self, x: Array, fill: Scalar = 0) -> Array:
        """[..., *extent] as [..., *window, tap]."""
        flat = x.reshape(*x.shape[: -len(self.extent)], math.prod(self.extent))
        if not flat.shape[-1]:
            return np.full(flat.shape[:-1] + self.positions.shape, fill, x.dtype)
        return np.where(self.inside, flat.take(self.positions, axis=-1), x.dtype.type(fill))

    def scatter(self, taps: Array) -> Array:
        """The transpose of `gather`: adds every tap to the place that it came from."""
        leading = taps.shape[: -self.positions.ndim]
        result = np.zeros((*leading, math.prod(self.extent)), taps.dtype)
        places: Any = ..., self.positions[self.inside]
        np.add.at(result, places, taps[..., self.inside])
        return result.reshape(*leading, *self.extent)
