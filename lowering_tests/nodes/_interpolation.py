"""Cases for the ops behind `interpolate`. Settings are written for three axes, and a lower rank takes the last ones."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
import torch

from lowering_tests import inputs
from lowering_tests.nodes._pooling import Settings, for_rank

_EXTENT = 3, 5, 7
# No sample of these falls on the border between two elements, where the nearest would hang on rounding.
_RESIZES: Settings = {
    "size_up": {"size": (5, 7, 11)},
    "size_down": {"size": (2, 3, 5)},
    # The output size is rounded down, but the samples are placed by the factor itself.
    "fractional_scale": {"scale": (1.45, 1.7, 2.35)},
    "fractional_scale_down": {"scale": (0.9, 0.7, 0.55)},
}
_ALIGNED: Settings = {
    "size_down_align_corners": {"size": (2, 3, 5), "align_corners": True},
    "size_one_align_corners": {"size": (1, 1, 1), "align_corners": True},
    "fractional_scale_align_corners": {"scale": (1.45, 1.7, 2.35), "align_corners": True},
}


def shape(rank: int) -> tuple[int, ...]:
    return 2, 3, *_EXTENT[-rank:]


def samples_are_clear(old: int, ratio: Fraction, exact: bool) -> bool:
    """False if a sample is so near the border between two elements that rounding picks the side."""
    points = [index + Fraction(exact, 2) for index in range(math.floor(old * ratio))]
    rounded, nearest = np.array(points, np.float32), [math.floor(point / ratio) for point in points]
    ways = rounded * np.float32(1 / ratio), rounded / np.float32(ratio)
    return all(np.floor(sources).tolist() == nearest for sources in ways)


def resizes(rank: int) -> Settings:
    return for_rank(rank, _RESIZES)


def filtered_resizes(rank: int) -> Settings:
    return resizes(rank) | for_rank(rank, _ALIGNED)


def _layouts(rank: int) -> inputs.Table:
    table: inputs.Table = {
        "strided": lambda: inputs.sliced(2, 11, *_EXTENT[-rank:]).transpose(1, -1),
        "empty_batch": lambda: torch.randn(0, *shape(rank)[1:]),
    }
    if rank > 1:
        table["channels_last"] = lambda: inputs.channels_last(1, 19, *_EXTENT[-rank:])
    return table


def copied_images(rank: int) -> inputs.Table:
    return {
        **inputs.only(inputs.moved(*shape(rank)), "non_finite"),
        **_layouts(rank),
        "uint8": lambda: inputs.integers(torch.uint8, *shape(rank)),
    }


def _in_centre(value: float, rank: int, size: int) -> torch.Tensor:
    """At the edges, taps of weight zero and repeated taps leave it open how far a NaN or an infinity spreads."""
    x = torch.randn(1, 2, *[size] * rank)
    x[0, 0, *[size // 2] * rank] = value
    return x


def filtered_images(rank: int) -> inputs.Table:
    size = 7 if rank == 3 else 15
    return {
        "nan": lambda: _in_centre(inputs.NAN, rank, size),
        "infinity": lambda: _in_centre(inputs.INF, rank, size),
        "one_element": lambda: torch.randn(2, 3, *[1] * rank),
        **_layouts(rank),
    }


def blocks(rank: int, aligns: bool = False) -> inputs.Table:
    """`x` and settings: channels just past a block of 32, one output, and settings that no other table pairs."""

    def case(x: torch.Tensor, **settings: Any) -> dict[str, Any]:
        return {"x": x, **for_rank(rank, {"": settings})[""]}

    extent = _EXTENT[-rank:]
    table: inputs.Table = {
        "33_channels_up_and_down": lambda: case(inputs.channels_last(1, 33, *extent), scale=(0.9, 1.7, 0.55)),
        "one_output": lambda: case(torch.randn(1, 1, *extent), size=(1, 1, 1)),
    }
    if aligns:
        table["size_up_align_corners"] = lambda: case(torch.randn(shape(rank)), size=(4, 8, 17), align_corners=True)
    return table
