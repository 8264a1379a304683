"""Cases for grid sampling."""

import itertools

import torch

from lowering_tests import inputs

#: In the order of the numbers that ATen gives them.
MODES = "bilinear", "nearest", "bicubic"
PADDINGS = "zeros", "border", "reflection"


def settings(*modes: str) -> dict[str, tuple[str, str, bool]]:
    return {
        f"{mode}_{padding}{'_align_corners' * align_corners}": (mode, padding, align_corners)
        for mode, padding, align_corners in itertools.product(modes, PADDINGS, (False, True))
    }


def grid(*shape: int) -> torch.Tensor:
    """Points inside the image, just outside each edge, and several reflections away, for an output of this shape."""
    size = torch.Size((*shape, len(shape) - 1))
    points = torch.linspace(-1.5, 1.5, size.numel())
    points[::4] *= 4
    # Odd multiples of 1/256 never land halfway between two pixels of a small image.
    return ((points * 128).floor() / 128 + 1 / 256)[torch.randperm(len(points))].view(size)


def halfway() -> tuple[torch.Tensor, torch.Tensor]:
    """Every pixel centre and every point halfway between two."""
    steps = torch.arange(-10, 11) / 8
    return torch.randn(1, 2, 4, 8), torch.cartesian_prod(steps, steps).view(1, 21, 21, 2)


def _between_pixels(value: float) -> tuple[torch.Tensor, torch.Tensor]:
    """No point lies on a pixel in any float type: there a weight of zero would meet `value`, or might be skipped."""
    steps = torch.arange(-11, 12, 2) / 8
    return inputs.planted(value, 1, 3, 4, 4), torch.cartesian_prod(steps, steps).view(1, 12, 12, 2)


IMAGES_AND_GRIDS: inputs.Table = {
    "nan": lambda: _between_pixels(inputs.NAN),
    "infinity": lambda: _between_pixels(inputs.INF),
    "strided": lambda: (inputs.sliced(2, 3, 4, 6), grid(2, 7, 5).transpose(1, 2)),
    "channels_last": lambda: (inputs.channels_last(2, 19, 4, 11), grid(2, 5, 7)),
    "one_pixel": lambda: (torch.randn(2, 3, 1, 1), grid(2, 5, 7)),
    "empty_batch": lambda: (torch.randn(0, 3, 4, 6), torch.randn(0, 5, 7, 2)),
}
