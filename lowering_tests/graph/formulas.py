"""What the ops of narrow types compute, in the default float type. Their own kernels take nothing wider."""

import torch
from torch import Tensor

from lowering_tests.graph.validity import Arguments


def scaled_mm(call: Arguments) -> Tensor:
    product = call["self"] @ call["mat2"] * call["scale_a"] * call["scale_b"]
    return product if call["bias"] is None else product + call["bias"]


def weight_int8pack_mm(call: Arguments) -> Tensor:
    return call["self"] @ call["mat2"].t().to(call["self"].dtype) * call["scales"]


def weight_int4pack_mm(call: Arguments) -> Tensor:
    """The order of the packed values depends on the processor, so the op itself has to read them."""
    x, group, parameters = call["self"], call["qGroupSize"], call["qScaleAndZeros"]
    unscaled = torch.tensor([1.0, 0.0]).expand(parameters.shape).float().contiguous()
    integers = torch.ops.aten._weight_int4pack_mm_for_cpu(torch.eye(x.shape[1]).float(), call["mat2"], group, unscaled)
    scales, offsets = parameters.repeat_interleave(group, 0).unbind(-1)
    return x @ (integers * scales + offsets)


def dequantize_affine(call: Arguments) -> Tensor:
    x, zero_point = call["input"].to(torch.get_default_dtype()), call["zero_point"]
    pairs = [(size // length, length) for size, length in zip(x.shape, call["block_size"], strict=True)]
    blocks, one_each = x.reshape(sum(pairs, ())), sum(((count, 1) for count, _ in pairs), ())
    centred = blocks if zero_point is None else blocks - zero_point.reshape(one_each)
    return (centred * call["scale"].reshape(one_each)).reshape(x.shape)
