"""Cases for pooling in 1 to 3 dimensions. Settings are written for three axes, and a lower rank takes the last ones."""

import functools
from typing import Any

import torch

from lowering_tests import inputs

Settings = dict[str, dict[str, Any]]

EXTENT = 7, 9, 12
#: Overlapping windows that reach into the padding and cover every element.
USUAL = {"kernel_size": 3, "stride": 2, "padding": 1}

_CEIL_WITH_PADDING = {"kernel_size": (4, 4, 3), "stride": (2, 2, 2), "padding": (1, 1, 1), "ceil_mode": True}
_PADDING = {"kernel_size": (6, 4, 3), "stride": (1, 3, 2), "padding": (3, 2, 1)}
_WINDOWS: Settings = {
    "default_stride": {"kernel_size": (2, 4, 3)},
    "stride_and_padding": _PADDING,
    "ceil_mode": {"kernel_size": (2, 4, 3), "stride": (2, 2, 2), "ceil_mode": True},
    "ceil_mode_drops_window_in_padding": _CEIL_WITH_PADDING
    | {"kernel_size": (2, 2, 4), "stride": (2, 2, 5), "padding": (1, 1, 2)},
}


def for_rank(rank: int, table: Settings) -> Settings:
    return {
        name: {key: value[-rank:] if isinstance(value, tuple) else value for key, value in settings.items()}
        for name, settings in table.items()
    }


def shape(rank: int) -> tuple[int, ...]:
    return 2, 3, *EXTENT[-rank:]


def average_settings(rank: int) -> Settings:
    table: Settings = {
        **_WINDOWS,
        "ceil_mode_with_padding": _CEIL_WITH_PADDING,
        "padding_not_counted": _PADDING | {"count_include_pad": False},
        "ceil_mode_padding_not_counted": _CEIL_WITH_PADDING | {"count_include_pad": False},
    }
    if rank > 1:
        table["divisor_override"] = {"kernel_size": 2, "divisor_override": 3}
        table["divisor_override_at_edges"] = _CEIL_WITH_PADDING | {"count_include_pad": False, "divisor_override": -5}
    return for_rank(rank, table)


def max_settings(rank: int) -> Settings:
    dilated: Settings = {
        "dilation": {"kernel_size": (2, 3, 3), "stride": (1, 2, 1), "dilation": (4, 2, 3)},
        "dilation_with_padding_and_ceil_mode": _CEIL_WITH_PADDING | {"stride": (2, 3, 4), "dilation": (2, 3, 2)},
    }
    return for_rank(rank, _WINDOWS | dilated)


def images(rank: int) -> inputs.Table:
    """For any op on [batch, channel, ...] that also takes an unbatched input."""
    full = shape(rank)
    table: inputs.Table = {
        **inputs.only(inputs.special_values(*full), "nan", "infinity"),
        "strided": lambda: inputs.sliced(*reversed(full)).permute(*reversed(range(len(full)))),
        "channels_last": lambda: inputs.channels_last(1, 19, *full[2:]),
        "unbatched": lambda: torch.randn(full[1:]),
        "empty_batch": lambda: torch.randn(0, *full[1:]),
    }
    return table if rank == 2 else _condensed(table, full)


def non_finite(*shape: int) -> torch.Tensor:
    """[batch, channel, ...] with NaNs in the first sample and infinities in the second."""
    return torch.stack([inputs.planted(value, *shape[1:]) for value in (inputs.NAN, inputs.INF)])


def _condensed(table: inputs.Table, full: tuple[int, ...]) -> inputs.Table:
    """The same kinds in fewer cases, for the ranks that models use less."""
    return {
        "non_finite": lambda: non_finite(*full),
        "strided_unbatched": lambda: table["strided"]()[1],
        **inputs.only(table, "empty_batch", *["channels_last"] * (len(full) > 3)),
    }


def averaged_images(rank: int) -> inputs.Table:
    # One huge element drowns its neighbours in a running sum or a summed-area table.
    return images(rank) | {"one_huge_value": lambda: inputs.planted(1e15, *shape(rank))}


def averaged_integers(rank: int) -> inputs.Table:
    return {
        "round_towards_zero": lambda: torch.randint(-99, 100, shape(rank)),
        "past_2_53": lambda: inputs.past(55, 1, 3, *[7] * rank),
    }


def max_images(rank: int) -> inputs.Table:
    full = shape(rank)
    return images(rank) | {
        # Below anything that could stand in for the padding or for "nothing seen yet".
        "very_negative": lambda: (-1e35 * (1 + torch.rand(full))).index_fill(1, torch.tensor(1), -inputs.INF),
        "ties": lambda: inputs.ties(*full),
    }


def max_integers(rank: int) -> inputs.Table:
    return {
        **inputs.only(inputs.integer_types(*shape(rank)), "int64_past_2_53"),
        "negative_int8": lambda: torch.randint(-128, 0, shape(rank), dtype=torch.int8),
    }


def output_sizes(rank: int) -> dict[str, tuple[tuple[int, ...]]]:
    """For adaptive pooling."""
    sizes = {
        "does_not_divide": (3, 4, 5),
        "larger_than_input": (8, 20, 17),
        "last_axis_to_one": (2, 9, 1),
    }
    return {name: (size[-rank:],) for name, size in sizes.items()}


def _negative_channels(rank: int) -> torch.Tensor:
    """Channels just past a block of 32, side by side in memory. A zero from any padding would be their maximum."""
    return inputs.channels_last(1, 33, *EXTENT[-rank:]).abs().neg() - 1


def _one_window(rank: int) -> torch.Tensor:
    """Just over 256 negative values, with the largest last."""
    x = -2 - torch.rand(1, 1, *[(257,), (7, 37), (3, 3, 29)][rank - 1])
    x.view(-1)[-1] = -1
    return x


def _blocks(rank: int, pairs: Settings) -> inputs.Table:
    def one_output() -> dict[str, Any]:
        x = _one_window(rank)
        return {"x": x, "kernel_size": tuple(x.shape[2:])}

    def paired(settings: dict[str, Any]) -> dict[str, Any]:
        return {"x": _negative_channels(rank), **settings}

    table = {name: functools.partial(paired, settings) for name, settings in for_rank(rank, pairs).items()}
    return {"one_output": one_output, **table}


_DEFAULT_STRIDE = {"kernel_size": (3, 4, 5), "padding": (1, 2, 1), "ceil_mode": True}


def average_blocks(rank: int) -> inputs.Table:
    """`x` and settings: sizes past a block, with settings that `average_settings` never puts together."""
    pairs: Settings = {"default_stride_with_padding_and_ceil_mode": _DEFAULT_STRIDE}
    if rank > 1:
        pairs["override_with_counted_padding"] = _PADDING | {"divisor_override": 7}
    return _blocks(rank, pairs)


def max_blocks(rank: int) -> inputs.Table:
    return _blocks(rank, {"default_stride_with_all_settings": _DEFAULT_STRIDE | {"dilation": (2, 1, 2)}})


def adaptive_blocks(rank: int) -> inputs.Table:
    """An input and an output size."""
    return {
        "one_output": lambda: (_one_window(rank), (1,) * rank),
        "33_channels_up_and_down": lambda: (_negative_channels(rank), (2, 11, 5)[-rank:]),
    }
