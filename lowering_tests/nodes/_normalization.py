"""Cases for the normalisations."""

from typing import TypeVar

import torch

from lowering_tests import inputs

M = TypeVar("M", bound=torch.nn.Module)

IMAGE = 2, 6, 5, 7


def values(*shape: int) -> inputs.Table:
    return {
        "nan": lambda: _spoil_one(inputs.NAN, *shape),
        "large_mean": lambda: torch.randn(shape) + 1000,
        "large": lambda: torch.randn(shape) * 1e15,
        "variance_near_eps": lambda: torch.randn(shape) * 1e-3,
        "zeros": lambda: torch.zeros(shape),
        **inputs.without(inputs.layouts(*shape), "transposed" if len(shape) >= 4 else "sliced"),
    }


def _spoil_one(value: float, *shape: int) -> torch.Tensor:
    """`value` in the first and the last element only, so that some statistics stay finite."""
    x = torch.randn(shape)
    x.view(-1)[[0, -1]] = value
    return x


def edge_values(*shape: int) -> inputs.Table:
    """Left out for the ops that return their statistics: whether the mean of an infinity is NaN is not defined."""
    return {"infinity": lambda: _spoil_one(inputs.INF, *shape), "empty_batch": lambda: torch.randn(0, *shape[1:])}


def affine(*shape: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A weight and a bias."""
    return torch.randn(shape), torch.randn(shape)


def infinite_bias(size: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A weight and a bias that make results infinite, and leave the statistics defined."""
    return torch.randn(size), inputs.planted(inputs.INF, size)


def running(channels: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A running mean and a running variance."""
    return torch.randn(channels), torch.rand(channels) + 0.25


def trained(module: M) -> M:
    """A fresh module has ones and zeros for its weights and statistics, which would hide it if they were ignored."""
    for name, tensor in module.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.rand_like(tensor) + 0.25 if name.endswith("var") else torch.randn_like(tensor))
    return module


#: Input shapes with 6 channels.
RANKS = {"2d": ((9, 6),), "5d": ((2, 6, 2, 3, 11),)}

#: An input's shape, and the trailing part of it that is normalised.
TRAILING = {
    "last_two": ((2, 3, 5, 7), (5, 7)),
    "whole_long_input": ((2, 5, 103), (2, 5, 103)),
    "one_element": ((3, 4, 1), (1,)),
}

#: Which of the gradients of the input, the weight and the bias a backward op is asked for.
OUTPUT_MASKS = {
    "input": ((True, False, False),),
    "weight_and_bias": ((False, True, True),),
}
