"""Linear layers and convolutions with packed weights: exact sums of integer products, scaled once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array
from lowering_tests.backends.interpreter.kernels.convolution import convolve, convolve_transposed
from lowering_tests.backends.interpreter.kernels.matmul import linear as float_linear
from lowering_tests.backends.interpreter.kernels.quantized import along_axis, centred, dynamic_parameters, from_steps
from lowering_tests.backends.interpreter.kernels.quantized_ops import with_relu_twin
from lowering_tests.backends.interpreter.quantized_values import PackedConvolution, PackedLinear, QuantizedArray
from lowering_tests.backends.interpreter.registry import kernel

Ints = Sequence[int]
_UINT8 = np.dtype(np.uint8)

kernel("quantized::linear_prepack", quantized=True)(PackedLinear)
kernel("quantized::conv_prepack", *(f"quantized::conv{rank}d_prepack" for rank in (1, 2, 3)), quantized=True)(
    PackedConvolution
)


@kernel(*(f"quantized::conv_transpose{rank}d_prepack" for rank in (1, 2, 3)), quantized=True)
def pack_transposed(
    weight: QuantizedArray, bias: Array | None, stride: Ints, padding: Ints, extra: Ints, dilation: Ints, groups: int
) -> PackedConvolution:
    return PackedConvolution(weight, bias, stride, padding, dilation, groups, extra)


@kernel("quantized::linear_prepack_fp16")
def pack_half(weight: Array, bias: Array | None) -> PackedLinear:
    largest = float(np.finfo(np.float16).max)
    return PackedLinear(weight.clip(-largest, largest).astype(np.float16).astype(np.float32), bias)


def _requantize(
    sums: Array, axis: int, x: QuantizedArray, packed: Any, scale: float, zero_point: int
) -> QuantizedArray:
    """`axis` holds the output channels. The float32 steps are in FBGEMM's order."""
    unit = np.float32(x.scale) * along_axis(packed.weight.scale, axis, sums.ndim).astype(np.float32)
    total = sums.astype(np.float32)
    if packed.bias is not None:
        total = total + along_axis(packed.bias, axis, sums.ndim) / unit
    return from_steps(total * (unit / np.float32(scale)), scale, zero_point, x.integers.dtype)


def linear(x: QuantizedArray, packed: Any, scale: float, zero_point: int) -> QuantizedArray:
    sums = centred(x) @ centred(packed.weight).T
    return _requantize(sums, sums.ndim - 1, x, packed, scale, zero_point)


@kernel("quantized::linear_dynamic")
def linear_dynamic(x: Array, packed: Any, reduce_range: bool) -> Array:
    scale, zero_point = dynamic_parameters(x, _UINT8, reduce_range)
    # Here FBGEMM adds the zero point before it rounds.
    shifted = (x.astype(np.float64) * (1 / np.float32(scale)) + zero_point).astype(np.float32)
    sums = (np.rint(shifted).clip(0, 255) - zero_point) @ centred(packed.weight).T
    result = sums * (np.float32(scale) * np.float32(packed.weight.scale))
    return (result if packed.bias is None else result + packed.bias).astype(np.float32)


@kernel("quantized::linear_dynamic_fp16")
def linear_half(x: Array, packed: Any) -> Array:
    return float_linear(x, packed.weight, packed.bias)


kernel("quantized::linear_relu_dynamic")(lambda *args: linear_dynamic(*args).clip(0))
kernel("quantized::linear_relu_dynamic_fp16")(lambda *args: linear_half(*args).clip(0))


@kernel(*(f"quantized::conv_transpose{rank}d" for rank in (1, 2, 3)), quantized=True)
def convolution(x: QuantizedArray, packed: PackedConvolution, *args: Any) -> QuantizedArray:
    """The older overloads repeat the stride and so on before the scale and zero point. PyTorch ignores those too."""
    values, weight = centred(x), centred(packed.weight)
    # PyTorch packs a 1-d convolution as a 2-d one of height 1.
    weight = weight.squeeze(2) if (values.ndim, weight.ndim) == (3, 4) else weight
    if values.ndim != weight.ndim:
        raise ValueError(f"a weight of shape {weight.shape} does not fit an input of {x.shape}")
    axes = slice(2 - values.ndim, None)
    settings = packed.stride[axes], packed.padding[axes], packed.dilation[axes]
    if packed.output_padding is None:
        sums = convolve(values, weight, *settings, packed.groups)
    else:
        sums = convolve_transposed(values, weight, *settings, packed.output_padding[axes], packed.groups)
    return _requantize(sums, 1, x, packed, *args[-2:])


with_relu_twin("linear", linear)
for _rank in (1, 2, 3):
    with_relu_twin(f"conv{_rank}d", convolution)
