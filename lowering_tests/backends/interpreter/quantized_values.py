"""Quantized tensors and packed weights, as the Interpreter holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lowering_tests.errors import Unsupported

INTEGER_TYPES: dict[torch.dtype, np.dtype] = {
    torch.quint8: np.dtype(np.uint8),
    torch.qint8: np.dtype(np.int8),
    torch.qint32: np.dtype(np.int32),
}


@dataclass
class QuantizedArray:
    """`(integers - zero_point) * scale`, per tensor or, if `axis` is set, per channel."""

    integers: np.ndarray
    scale: Any
    zero_point: Any
    axis: int | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.integers.shape

    def __setitem__(self, key: Any, result: "QuantizedArray") -> None:
        """Takes the result of an in-place op."""
        self.integers[key] = result.integers
        self.scale, self.zero_point = result.scale, result.zero_point


@dataclass
class PackedLinear:
    #: A plain array for the `_fp16` ops.
    weight: QuantizedArray | np.ndarray
    bias: np.ndarray | None


@dataclass
class PackedConvolution:
    weight: QuantizedArray
    bias: np.ndarray | None
    stride: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    groups: int
    #: Set for a transposed convolution only.
    output_padding: Sequence[int] | None = None


def _integers_of(tensor: torch.Tensor) -> np.ndarray:
    """`int_repr` would copy, and an in-place op must reach the caller's tensor."""
    if tensor.dtype not in INTEGER_TYPES:
        raise Unsupported(f"the Interpreter has no tensors of {tensor.dtype}")
    plain = torch.from_numpy(np.empty(0, INTEGER_TYPES[tensor.dtype]))
    return plain.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()).numpy()


def from_quantized(tensor: torch.Tensor) -> QuantizedArray:
    integers = _integers_of(tensor)
    if tensor.qscheme() == torch.per_tensor_affine:
        return QuantizedArray(integers, tensor.q_scale(), tensor.q_zero_point())
    scales, zero_points = tensor.q_per_channel_scales().numpy(), tensor.q_per_channel_zero_points().numpy()
    return QuantizedArray(integers, scales, zero_points, tensor.q_per_channel_axis())


def to_quantized(array: QuantizedArray) -> torch.Tensor:
    integers = torch.from_numpy(np.array(array.integers, order="C"))
    if array.axis is None:
        return torch._make_per_tensor_quantized_tensor(integers, array.scale, array.zero_point)
    scales, zero_points = torch.from_numpy(array.scale), torch.from_numpy(array.zero_point)
    return torch._make_per_channel_quantized_tensor(integers, scales, zero_points, array.axis)


def split_bytes(packed: np.ndarray, bits: int) -> np.ndarray:
    """The `bits`-wide integers in each row of bytes, lowest bits first."""
    fields = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return fields.reshape(*packed.shape[:-1], packed.shape[-1] * 8 // bits)


def _weight_and_bias(weight: torch.Tensor, bias: torch.Tensor | None) -> tuple[Any, np.ndarray | None]:
    array = from_quantized(weight) if weight.is_quantized else weight.detach().numpy()
    return array, None if bias is None else bias.detach().numpy()


def _embedding_table(table: torch.Tensor, bits: int) -> QuantizedArray:
    """Packing keeps each row's scale and offset, below 8 bits as float16. `table` has them from before that."""
    scales, zero_points = table.q_per_channel_scales().numpy(), table.q_per_channel_zero_points().numpy()
    stored = np.float32 if bits == 8 else np.float16
    scales, offsets = (values.astype(stored).astype(np.float64) for values in (scales, -zero_points * scales))
    # A constant row has a scale that float16 rounds to zero.
    scales = scales.clip(np.finfo(np.float32).tiny)
    integers = split_bytes(table.int_repr().numpy(), bits).reshape(table.shape)
    return QuantizedArray(integers, scales, -offsets / scales, 0)


def unpack(packed: Any) -> PackedLinear | PackedConvolution | QuantizedArray:
    """Reads a `torch.ScriptObject` of packed weights. Runs at compile time."""
    kind = packed._type().name()
    if kind == "LinearPackedParamsBase":
        return PackedLinear(*_weight_and_bias(*torch.ops.quantized.linear_unpack(packed)))
    if kind in ("Conv2dPackedParamsBase", "Conv3dPackedParamsBase"):
        settings = packed.stride(), packed.padding(), packed.dilation(), packed.groups()
        output_padding = packed.output_padding() if packed.transpose() else None
        return PackedConvolution(*_weight_and_bias(*packed.unpack()), *settings, output_padding)
    if kind == "EmbeddingPackedParamsBase":
        return _embedding_table(torch.ops.quantized.embedding_bag_unpack(packed), packed.bit_rate())
    raise Unsupported(f"the Interpreter cannot read a {kind}")
