"""Correct kernels that differ from their references in legitimate ways."""

import math
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from utils.planted import base
from utils.planted.base import Kernel, inputs, wide

RIGHT: list[Kernel] = []
right = partial(base.listed, RIGHT)


def require_floats(*tensors: Tensor) -> None:
    if not all(x.is_floating_point() and x.dtype == tensors[0].dtype and x.ndim and x.numel() for x in tensors):
        raise ValueError("expected floats of one dtype, with at least one dimension and one element")


def finite_shift(peak: Tensor) -> Tensor:
    return peak.masked_fill(peak == -math.inf, 0)


@right(lambda x: x.sum(-1), inputs((16, 300)))
def tiled_sum(x: Tensor) -> Tensor:
    """Sums each block, and then the partial sums."""
    require_floats(x)
    return torch.stack([block.sum(-1) for block in wide(x).split(64, -1)]).sum(0).to(x.dtype)


@right(lambda a, b: torch.mm(a, b), inputs((40, 100), (100, 24)))
def split_k_matmul(a: Tensor, b: Tensor) -> Tensor:
    """Adds up the products of four slices of K."""
    require_floats(a, b)
    parts = zip(wide(a).tensor_split(4, 1), wide(b).tensor_split(4, 0), strict=True)
    return torch.stack([left @ top for left, top in parts]).sum(0).to(a.dtype)


@right(lambda x: x.softmax(-1), inputs((8, 200)))
def online_softmax(x: Tensor) -> Tensor:
    """Keeps a running maximum, and rescales the sum."""
    require_floats(x)
    peak, total = torch.tensor(-math.inf), torch.tensor(0.0)
    for block in wide(x).split(64, -1):
        new = torch.maximum(peak, block.amax(-1, keepdim=True))
        shift = finite_shift(new)
        peak, total = new, total * (peak - shift).exp() + (block - shift).exp().sum(-1, keepdim=True)
    return ((wide(x) - peak).exp() / total).to(x.dtype)


@right(lambda x: x.var(-1, correction=0), inputs((16, 200)))
def welford_variance(x: Tensor) -> Tensor:
    """Merges the means and squared deviations of blocks, in float64."""
    require_floats(x)
    count, mean, squares = 0, x.new_zeros((), dtype=torch.float64), x.new_zeros((), dtype=torch.float64)
    for block in x.double().split(32, -1):
        size, centre = block.shape[-1], block.mean(-1)
        delta, share = centre - mean, size / (count + size)
        squares = squares + (block - centre[..., None]).square().sum(-1) + delta * (count * share) * delta
        count, mean = count + size, mean + delta * share
    return (squares / count).to(x.dtype)


@right(base.attention, inputs(*[(2, 2, 48, 16)] * 3))
def flash_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """Goes through the keys in blocks, and never holds all the scores."""
    require_floats(q, k, v)
    peak, total, out = torch.tensor(-math.inf), torch.tensor(0.0), torch.tensor(0.0)
    for keys, values in zip(wide(k).split(32, -2), wide(v).split(32, -2), strict=True):
        scores = wide(q) @ keys.mT * q.shape[-1] ** -0.5
        new = torch.maximum(peak, scores.amax(-1, keepdim=True))
        weights, decay = (scores - finite_shift(new)).exp(), (peak - finite_shift(new)).exp()
        peak, total, out = new, total * decay + weights.sum(-1, keepdim=True), out * decay + weights @ values
    return (out / total).to(q.dtype)


@right(lambda x, y: (x * y).sum(-1), inputs((16, 256), (16, 256), dtype=torch.float16))
def half_dot_in_float32(x: Tensor, y: Tensor) -> Tensor:
    """Multiplies and accumulates in float32, so it rounds less often than the reference."""
    require_floats(x, y)
    return (wide(x) * wide(y)).sum(-1).to(x.dtype)


@right(lambda x: x.cumsum(-1), inputs((8, 300)))
def blocked_cumsum(x: Tensor) -> Tensor:
    """Scans each block, and adds the total of those before it."""
    require_floats(x)
    scans: list[Tensor] = []
    for block in wide(x).split(128, -1):
        scans.append(block.cumsum(-1) + (scans[-1][..., -1:] if scans else 0))
    return torch.cat(scans, -1).to(x.dtype)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        powers = (wide(x) - wide(x).amax(-1, keepdim=True)).exp()
        ctx.save_for_backward(y := powers / powers.sum(-1, keepdim=True))
        return y.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (y,) = ctx.saved_tensors
        return (y * (grad - (grad * y).sum(-1, keepdim=True))).to(grad.dtype)


@right(lambda x: x.softmax(-1), inputs((16, 50)), gradients=True)
def softmax_with_backward(x: Tensor) -> Tensor:
    """Has a backward of its own, from the saved result."""
    require_floats(x)
    return Softmax.apply(x)


@right(lambda y, x, alpha: y.add_(x, alpha=alpha), inputs((20, 50), (20, 50), 0.5), writes=(0,))
def axpy_in_place(y: Tensor, x: Tensor, alpha: float) -> Tensor:
    """Computes aside, and stores through the strides of `y`."""
    require_floats(y, x)
    return y.copy_(torch.add(y.contiguous(), x.contiguous(), alpha=alpha))


@right(lambda x: F.relu(x), inputs((16, 64)))
def vectorized_relu(x: Tensor) -> Tensor:
    """Refuses what its vector loads cannot serve."""
    assert x.is_contiguous(), "the input must be contiguous"
    assert x.numel() % 4 == 0, "the number of elements must be a multiple of 4"
    vectors = x.view(x.numel() // 4, 4)
    return vectors.masked_fill(vectors < 0, 0).view(x.shape)


@right(lambda x, w: F.conv2d(x, w), inputs((2, 4, 12, 12), (8, 4, 3, 3)))
def im2col_conv(x: Tensor, weight: Tensor) -> Tensor:
    """A convolution as a matrix product over patches."""
    require_floats(x, weight)
    assert x.ndim == 4, "the input must have a batch dimension"
    out = wide(weight).flatten(1) @ F.unfold(wide(x), (weight.shape[2], weight.shape[3]))
    return out.unflatten(2, (x.shape[2] + 1 - weight.shape[2], -1)).to(x.dtype)
