"""Quantized tensors and packed weights, as the Interpreter holds them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lowering_tests.errors import Unsupported


@dataclass
class QuantizedArray:
    """`(integers - zero_point) * scale`, per tensor or, if `axis` is set, per channel."""

    integers: np.ndarray
    scale: Any
    zero_point: Any
    axis: int | None = None


def from_quantized(tensor: torch.Tensor) -> QuantizedArray:
    integers = tensor.int_repr().numpy()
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


def unpack(packed: torch.ScriptObject) -> Any:
    raise Unsupported(f"the Interpreter cannot read a {packed._type().name()}")  # type: ignore[attr-defined]
