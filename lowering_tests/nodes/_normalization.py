"""Cases for the normalisations."""

import functools
from typing import Any, TypeVar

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


def _call(x: torch.Tensor, *tensors: torch.Tensor, **settings: Any) -> dict[str, Any]:
    return {"x": x, "affine": tensors, **settings}


def _by_channel(*shape: int) -> dict[str, Any]:
    return _call(torch.randn(shape), *affine(shape[1]))


def _by_row(rows: int, length: int) -> dict[str, Any]:
    return _call(torch.randn(rows, length), *affine(length), shape=(length,))


# These give `x`, its `affine` tensors and the op's settings, with sizes just past a block of 16, 32, 64 or 256.

#: The channels divide into 3 groups.
CHANNEL_BLOCKS: inputs.Table = {
    "18_channels_of_257": lambda: _by_channel(1, 18, 257),
    "33_channels_of_65": lambda: _by_channel(2, 33, 5, 13),
    "66_channels_of_33": lambda: _by_channel(1, 66, 3, 11),
    "258_channels_of_17": lambda: _by_channel(1, 258, 17),
    "channels_last_with_sliced_weight_and_eps": lambda: _call(
        inputs.channels_last(2, 18, 2, 3, 5), inputs.sliced(18), eps=0.3
    ),
    "transposed": lambda: _call(torch.randn(2, 6, 7, 5).mT, *affine(6)),
}
ROW_BLOCKS: inputs.Table = {
    **{f"rows_of_{length}": functools.partial(_by_row, 3, length) for length in (17, 33, 65, 257)},
    "channels_last_with_transposed_weight_and_eps": lambda: _call(
        inputs.channels_last(2, 3, 5, 7), inputs.transposed(5, 7), shape=(5, 7), eps=0.3
    ),
}


def affine_for(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return affine(x.shape[1])


def statistics_and_affine_for(x: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return *running(x.shape[1]), *affine_for(x)
