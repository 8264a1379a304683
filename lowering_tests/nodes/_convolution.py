"""Cases for convolutions in 1 to 3 dimensions. Each gives `tensors` (input, weight, bias) and the op's settings."""

import functools
from typing import Any

import torch

from lowering_tests import inputs
from lowering_tests.nodes._pooling import Settings, for_rank, non_finite

# Written for three axes; a lower rank takes the last ones.
_SPREAD = {"stride": (1, 3, 2), "padding": (3, 2, 1), "dilation": (2, 1, 3)}
_SHARED: Settings = {
    "stride_without_bias": {"stride": (1, 3, 2), "bias": False},
    "depthwise_with_multiplier": {"filters": 8, "groups": 4, "stride": (2, 2, 2), "dilation": (1, 2, 3)},
    "pointwise_with_channel_tail": {"channels": 19, "filters": 11, "kernel": (1, 1, 1)},
    "all_settings": _SPREAD | {"groups": 2},
}
# Images have the most special paths in backends, so they get each setting on its own too.
_FOR_IMAGES: Settings = {
    "padding": {"padding": (2, 1)},
    "dilation": {"dilation": (1, 2)},
    "groups": {"groups": 2},
    "depthwise": {"filters": 4, "groups": 4, "padding": (1, 1)},
    "pointwise_with_stride_and_padding": {"kernel": (1, 1), "stride": (2, 3), "padding": (2, 1)},
    "kernel_fills_input": {"kernel": (7, 12)},
}
_PLAIN: Settings = {"padding_past_kernel": {"padding": (2, 3, 5)}}
_TRANSPOSED: Settings = {
    "output_padding": {"stride": (2, 2, 3), "output_padding": (0, 1, 2)},
    "output_padding_with_all_settings": _SPREAD | {"groups": 2, "output_padding": (0, 2, 1)},
    "stride_past_kernel": {"kernel": (1, 2, 2), "stride": (2, 3, 4)},
}
_NAMED_PADDING: Settings = {
    "same_with_even_kernel": {"padding": "same", "kernel": (2, 2, 4), "dilation": (1, 3, 1), "groups": 2},
    "valid": {"padding": "valid", "stride": (1, 3, 2), "dilation": (3, 1, 2)},
}


def call(
    rank: int,
    is_transposed: bool = False,
    channels: int = 4,
    filters: int = 6,
    kernel: tuple[int, ...] = (2, 3, 4),
    bias: bool = True,
    **settings: Any,
) -> dict[str, Any]:
    rows, columns = (channels, filters) if is_transposed else (filters, channels)
    x = torch.randn(2, channels, *(5, 7, 12)[-rank:])
    weight = torch.randn(rows, columns // settings.get("groups", 1), *kernel[-rank:])
    return {"tensors": (x, weight, torch.randn(filters)) if bias else (x, weight), **settings}


def tensors(rank: int, transposed: bool = False) -> tuple[torch.Tensor, ...]:
    return call(rank, transposed)["tensors"]


def _calls(rank: int, transposed: bool, table: Settings) -> inputs.Table:
    return {name: functools.partial(call, rank, transposed, **case) for name, case in for_rank(rank, table).items()}


def settings(rank: int, transposed: bool = False) -> inputs.Table:
    return _calls(
        rank, transposed, _SHARED | (_FOR_IMAGES if rank == 2 else {}) | (_TRANSPOSED if transposed else _PLAIN)
    )


def named_padding(rank: int) -> inputs.Table:
    return _calls(rank, False, _NAMED_PADDING)


def operands(rank: int, transposed: bool = False) -> inputs.Table:
    """The kinds of input, as (input, weight, bias)."""

    def build(make_input: Any, make_weight: Any = torch.randn) -> Any:
        x, weight, bias = tensors(rank, transposed)
        return make_input(*x.shape), make_weight(*weight.shape), bias

    makers: dict[str, list[Any]] = {
        "nan": [functools.partial(inputs.planted, inputs.NAN)],
        "infinity": [functools.partial(inputs.planted, inputs.INF)],
        "strided": [inputs.sliced, inputs.transposed],
        "channels_last": [inputs.channels_last, inputs.channels_last],
        "empty_batch": [lambda _, *shape: torch.randn(0, *shape)],
        "unbatched": [lambda _, *shape: torch.randn(shape)],
    }
    if rank != 2:
        makers = inputs.only(makers, "strided", "unbatched", "empty_batch", *["channels_last"] * (rank == 3))
        makers["non_finite"] = [non_finite]
    table: inputs.Table = {name: functools.partial(build, *pair) for name, pair in makers.items()}

    def integers(dtype: torch.dtype, make_input: Any) -> Any:
        x, weight, bias = tensors(rank, transposed)
        return make_input(*x.shape), (weight * 4).to(dtype), (bias * 4).to(dtype)

    table["int64_past_2_53"] = functools.partial(integers, torch.int64, functools.partial(inputs.past, 53))
    if not transposed:
        table["int8_wraps"] = functools.partial(integers, torch.int8, functools.partial(inputs.integers, torch.int8))
    return table


def invalid(rank: int, transposed: bool = False) -> inputs.Table:
    def wrong_channels() -> dict[str, Any]:
        x, weight, bias = tensors(rank, transposed)
        return {"tensors": (x[:, :3], weight, bias)}

    table: Settings = {"kernel_past_input": {"kernel": (2, 3, 15)}}
    if transposed:
        table = {"output_padding_past_stride": {"stride": (2, 2, 2), "output_padding": (0, 0, 3)}}
    return {"wrong_channels": wrong_channels, **_calls(rank, transposed, table if rank == 2 else {})}


def general(rank: int, transposed: bool, *names: str) -> inputs.Table:
    """The named cases of `settings`, for the ops that take the rank and `transposed` as arguments."""

    def build(case: Any) -> dict[str, Any]:
        plain = {"stride": (1,) * rank, "padding": (0,) * rank, "dilation": (1,) * rank}
        return {**plain, "transposed": transposed, "output_padding": (0,) * rank, "groups": 1, **case()}

    prefix = f"{'transposed_' * transposed}{rank}d"
    return {f"{prefix}_{name}": functools.partial(build, settings(rank, transposed)[name]) for name in names}


GENERAL = {
    **general(1, False, "all_settings"),
    **general(2, False, "stride_without_bias", "depthwise_with_multiplier", "all_settings"),
    **general(2, False, "pointwise_with_stride_and_padding"),
    **general(3, False, "all_settings"),
    **general(1, True, "output_padding"),
    **general(2, True, "output_padding_with_all_settings"),
    **general(3, True, "output_padding_with_all_settings"),
}
#: The settings of a plain 2-d convolution, for the same ops.
PLAIN_2D = {"stride": (1, 1), "padding": (1, 1), "dilation": (1, 1), "transposed": False, "output_padding": (0, 0)}

_POINT = 1, 1, 1
# Channels just past a block of 16, 32, 64 or 256, and settings that the tables above never put together.
_BLOCKS: Settings = {
    "17_channels_to_33": {"channels": 17, "filters": 33, "kernel": (1, 3, 3), "padding": (0, 1, 1)},
    "257_channels_to_17": {"channels": 257, "filters": 17, "kernel": _POINT},
    "depthwise_65_with_stride_and_padding": {"channels": 65, "filters": 65, "groups": 65, "bias": False}
    | {"stride": (2, 1, 2), "padding": (0, 1, 2)},
    "pointwise_with_groups_and_stride": {"kernel": _POINT, "groups": 2, "stride": (2, 3, 2)},
}
_IMAGE_BLOCKS: Settings = {
    "33_channels_to_65": {"channels": 33, "filters": 65, "kernel": (1, 2)},
    "multiplier_with_padding_and_dilation": {"filters": 12, "groups": 4, "padding": (1, 2), "dilation": (2, 1)},
}
_TRANSPOSED_BLOCKS: Settings = {
    "output_padding_from_dilation": {"dilation": (1, 2, 3), "output_padding": (0, 1, 2), "bias": False}
}


def blocks(rank: int, transposed: bool = False) -> inputs.Table:
    """As `settings`."""

    def one_output() -> dict[str, Any]:
        extent = (_POINT if transposed else (2, 3, 4))[-rank:]
        weight = torch.randn(*((33, 1) if transposed else (1, 33)), *extent)
        return {"tensors": (torch.randn(1, 33, *extent), weight, torch.randn(1))}

    def mixed_layouts() -> dict[str, Any]:
        case = settings(rank, transposed)["all_settings"]()
        x, *others = case["tensors"]
        return case | {"tensors": (inputs.channels_last(*x.shape), *others)}

    table = _BLOCKS | (_IMAGE_BLOCKS if rank == 2 else {}) | (_TRANSPOSED_BLOCKS if transposed else {})
    return {**_calls(rank, transposed, table), "one_output": one_output, "only_input_channels_last": mixed_layouts}


def _in_full(case: Any) -> dict[str, Any]:
    return {**PLAIN_2D, "padding": (0, 0), "groups": 1, **case()}


#: As `GENERAL`.
GENERAL_BLOCKS: inputs.Table = {
    name: functools.partial(_in_full, blocks(2)[name])
    for name in ("17_channels_to_33", "depthwise_65_with_stride_and_padding", "only_input_channels_last")
}
