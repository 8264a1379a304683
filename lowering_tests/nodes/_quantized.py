"""Inputs and checks that the files of quantized ops share."""

from typing import Any

import pytest
import torch

from lowering_tests import utils
from lowering_tests.inputs import TAIL, Table

__tracebackhide__ = True

#: A file's `pytestmark`.
QUIET = pytest.mark.filterwarnings("ignore:.*(quantiz|TypedStorage).*deprecated")
ENDS = ("aten::quantize_per_tensor", "aten::dequantize")
#: For an argument `blocklisted`: whether quantize and dequantize stay in eager.
BOTH_ENDS = {"lowered_ends": False, "blocklisted_ends": True}

_INTEGER_TYPES = {torch.quint8: torch.uint8, torch.qint8: torch.int8, torch.qint32: torch.int32}


def tensor(
    *shape: int,
    scale: float = 0.031,
    zero_point: int = 101,
    dtype: torch.dtype = torch.quint8,
    span: tuple[int, int] | None = None,
) -> torch.Tensor:
    """Integers from all of `span`, which is the type's range unless given. Both ends occur."""
    limits = torch.iinfo(_INTEGER_TYPES[dtype])
    low, high = span or (limits.min, limits.max)
    integers = torch.randint(low, high + 1, shape, dtype=_INTEGER_TYPES[dtype])
    if integers.numel() > 1:
        integers.view(-1)[0], integers.view(-1)[-1] = low, high
    return torch._make_per_tensor_quantized_tensor(integers, scale, zero_point)


def signed(*shape: int, scale: float = 0.027, zero_point: int = -19) -> torch.Tensor:
    return tensor(*shape, scale=scale, zero_point=zero_point, dtype=torch.qint8)


def channels_last(*shape: int) -> torch.Tensor:
    return tensor(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def weight(*shape: int, per_channel: bool = False, zero_point: int = 0, bits: int = 7) -> torch.Tensor:
    """A qint8 weight.

    On AVX2 without VNNI, eager adds pairs of products in 16 bits and saturates. With 7 bits on one side a pair always
    fits (2 * 255 * 64 < 2**15), so eager is right on every processor. 8-bit weights need inputs below 128.
    """
    integers = torch.randint(-(2 ** (bits - 1)), 2 ** (bits - 1), shape, dtype=torch.int8)
    if not per_channel:
        return torch._make_per_tensor_quantized_tensor(integers, 0.0043, zero_point)
    scales = torch.linspace(0.002, 0.006, shape[0], dtype=torch.float64)
    return torch._make_per_channel_quantized_tensor(integers, scales, zero_point * (torch.arange(shape[0]) % 3 - 1), 0)


class _OneInput(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, x: torch.Tensor) -> None:
        super().__init__()
        self.module, self.scale, self.zero_point, self.dtype = module, x.q_scale(), x.q_zero_point(), x.dtype

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.module(torch.quantize_per_tensor(x, self.scale, self.zero_point, self.dtype)).dequantize()


class _TwoInputs(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, a: torch.Tensor, b: torch.Tensor) -> None:
        super().__init__()
        self.module, self.dtypes = module, (a.dtype, b.dtype)
        self.scales, self.zero_points = (a.q_scale(), b.q_scale()), (a.q_zero_point(), b.q_zero_point())

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        a = torch.quantize_per_tensor(a, self.scales[0], self.zero_points[0], self.dtypes[0])
        b = torch.quantize_per_tensor(b, self.scales[1], self.zero_points[1], self.dtypes[1])
        return self.module(a, b).dequantize()


def _between_floats(module: torch.nn.Module, tensors: tuple[torch.Tensor, ...]) -> list[Any]:
    wrapper: Any = _OneInput if len(tensors) == 1 else _TwoInputs
    return [wrapper(module, *tensors), *(x.dequantize() for x in tensors)]


def compare(module: torch.nn.Module, *tensors: torch.Tensor, ops: set[str], blocklisted: bool = False) -> None:
    """Checks a module of quantized tensors between a quantize and a dequantize, the form that most backends take."""
    blocklist = ENDS if blocklisted else None
    utils.compare_tracing_methods(*_between_floats(module, tensors), fusible_ops=ops, fusion_blocklist=blocklist)


def compare_traced(module: torch.nn.Module, *tensors: torch.Tensor, ops: set[str]) -> None:
    utils.compare_traced(*_between_floats(module, tensors), fusible_ops=ops)


def compare_error(module: torch.nn.Module, *tensors: torch.Tensor, ops: set[str]) -> None:
    utils.compare_tracing_methods_error(*_between_floats(module, tensors), fusible_ops=ops)


def operands(*shape: int) -> Table:
    """For an op of one quantized tensor."""
    table: Table = {
        "qint8": lambda: signed(*shape),
        "empty_batch": lambda: tensor(0, *shape[1:]),
        "only_positive": lambda: tensor(*shape, scale=0.013, zero_point=0),
    }
    if len(shape) >= 4:
        table["channels_last"] = lambda: channels_last(*shape)
    return table


def images(*shape: int) -> Table:
    """Unusual batches of quint8."""
    return {"channels_last": lambda: channels_last(*shape), "empty_batch": lambda: tensor(0, *shape[1:])}


def pair(*shape: int) -> tuple[torch.Tensor, torch.Tensor]:
    return tensor(*shape), tensor(*shape, scale=0.017, zero_point=150)


PAIRS: Table = {
    "qint8": lambda: (signed(3, TAIL), signed(3, TAIL, scale=0.019, zero_point=23)),
    "broadcast": lambda: (tensor(3, 4, 5), tensor(4, 1, scale=0.017, zero_point=150)),
    "channels_last": lambda: (channels_last(2, 3, 4, 5), tensor(2, 3, 4, 5, scale=0.017, zero_point=150)),
    "empty": lambda: pair(2, 0, 3),
    "zero_dim": pair,
    "distant_scales": lambda: (tensor(3, TAIL), tensor(3, TAIL, scale=0.0009, zero_point=0)),
}

#: Shapes of real sizes, with the 4 channels of `packed_convolution`.
LARGE_IMAGES = {"whole_tiles": (2, 4, 64, 128), "planes_past_16_bits": (1, 4, 259, 263), "wide": (1, 4, 4, 16_411)}
LARGE_ROWS = {"whole_tiles": (256, 512), "tiles_and_one": (257, 513), "inner_16384": (3, 16_384), "tall": (65_537, 3)}

#: The result's scale and zero point, for results of a few units.
OUTPUTS = {"saturates": (0.007, 120), "zero_point_at_the_bottom": (0.02, 0)}


def convolutions(rank: int) -> dict[str, dict[str, Any]]:
    """Keywords for `packed_convolution`, on inputs of 4 channels."""
    return {
        "per_channel": {"per_channel": True},
        "weight_zero_points": {"per_channel": True, "zero_point": 9},
        "no_bias": {"bias": False, "zero_point": -7},
        # The padding holds the zero point, not the integer 0.
        "stride_and_padding": {"stride": (1, 2, 3)[-rank:], "padding": (0, 2, 1)[-rank:]},
        "dilation": {"dilation": (2, 1, 3)[-rank:]},
        "groups": {"groups": 2, "per_channel": True},
        "depthwise": {"groups": 4, "channels": 4, "size": (3,) * rank, "padding": (1,) * rank},
    }


def packed_convolution(
    rank: int,
    channels: int = 6,
    size: tuple[int, ...] = (),
    bias: bool = True,
    stride: tuple[int, ...] = (),
    padding: tuple[int, ...] = (),
    dilation: tuple[int, ...] = (),
    groups: int = 1,
    **weight_form: Any,
) -> torch.ScriptObject:
    filters = weight(channels, 4 // groups, *(size or (2, 3, 2)[-rank:]), **weight_form)
    settings = stride or [1] * rank, padding or [0] * rank, dilation or [1] * rank
    prepack = getattr(torch.ops.quantized, f"conv{rank}d_prepack")
    return prepack(filters, torch.randn(channels) if bias else None, *settings, groups)


#: Keywords for `packed_linear`.
LINEAR_WEIGHTS: dict[str, dict[str, Any]] = {
    "per_channel": {"per_channel": True},
    "zero_point": {"zero_point": -7},
    "per_channel_zero_points": {"per_channel": True, "zero_point": 9},
    "no_bias": {"bias": False},
}


def packed_linear(features: int = TAIL, bias: bool = True, **weight_form: Any) -> torch.ScriptObject:
    return torch.ops.quantized.linear_prepack(weight(9, features, **weight_form), torch.randn(9) if bias else None)


def bags() -> tuple[torch.Tensor, torch.Tensor]:
    """Indices into 10 rows, one repeated within its bag, and the offsets of three bags."""
    return torch.tensor([9, 0, 4, 4, 7, 1, 2, 9]), torch.tensor([0, 1, 5])


BAGS: Table = {
    "empty_bags": lambda: (bags()[0], torch.tensor([0, 0, 3, 3, 8])),
    "int32": lambda: tuple(part.int() for part in bags()),
    "long_bag": lambda: (torch.randint(10, (300,)), torch.tensor([0, 290])),
    "two_dimensional_indices": lambda: (torch.randint(10, (3, 4)),),
    "per_sample_weights": lambda: (*bags(), torch.randn(8)),
    "nan_weight": lambda: (*bags(), torch.randn(8).index_fill(0, torch.tensor(2), torch.nan)),
}
