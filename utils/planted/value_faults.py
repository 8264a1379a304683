"""Kernels that go wrong in their arithmetic, in state that they keep, or in their backward."""

import math
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from utils.planted import base
from utils.planted.base import Kernel, dense_offsets, inputs, load, wide

FAULTY: list[Kernel] = []
faulty = partial(base.listed, FAULTY)


@faulty(lambda x: x.logsumexp(-1), inputs((16, 100)))
def logsumexp_without_shift(x: Tensor) -> Tensor:
    """The maximum is not subtracted."""
    return wide(x).exp().sum(-1).log().to(x.dtype)


@faulty(lambda x: F.instance_norm(x), inputs((2, 4, 16, 16)))
def instance_norm_cancels(x: Tensor) -> Tensor:
    """The variance is the mean square less the squared mean."""
    planes = wide(x).flatten(2)
    mean = planes.mean(-1, keepdim=True)
    variance = (planes.square().mean(-1, keepdim=True) - mean.square()).clamp(min=0)
    return ((planes - mean) * (variance + 1e-5).rsqrt()).reshape(x.shape).to(x.dtype)


@faulty(lambda x: F.gelu(x, approximate="tanh"), inputs((16, 128)))
def gelu_tanh_overflows(x: Tensor) -> Tensor:
    """The tanh is a quotient of exponentials."""
    y = wide(x)
    e = (2 * math.sqrt(2 / math.pi) * (y + 0.044715 * y**3)).exp()
    return (0.5 * y * (1 + (e - 1) / (e + 1))).to(x.dtype)


@faulty(lambda x: x.mean(0), inputs((48, 64)), dtypes=("float32", "float16"))
def mean_accumulates_in_input_dtype(x: Tensor) -> Tensor:
    """The accumulator has the input's dtype, however narrow."""
    total = x.new_zeros(x.shape[1:])
    for row in x:
        total += row
    return total / len(x)


@faulty(base.rms_norm, inputs((16, 128), (128,), dtype=torch.float16))
def rms_norm_squares_before_upcast(x: Tensor, weight: Tensor) -> Tensor:
    """The squares are taken in the input's dtype."""
    return (wide(x) * (wide(x * x).mean(-1, keepdim=True) + 1e-6).rsqrt() * weight).to(x.dtype)


@faulty(base.rms_norm, inputs((16, 128), (128,)))
def rms_norm_adds_eps_outside(x: Tensor, weight: Tensor) -> Tensor:
    """Epsilon is added after the square root."""
    return (wide(x) / (wide(x).square().mean(-1, keepdim=True).sqrt() + 1e-6) * weight).to(x.dtype)


@faulty(lambda x: F.normalize(x, dim=-1), inputs((16, 64)))
def normalize_without_floor(x: Tensor) -> Tensor:
    """The norm has no lower bound."""
    return x / torch.linalg.vector_norm(x, dim=-1, keepdim=True)


@faulty(lambda x: x.amax(-1), inputs((16, 128)))
def max_starts_at_zero(x: Tensor) -> Tensor:
    """The running maximum starts at 0."""
    return x.amax(-1).clamp(min=0)


@faulty(lambda x: F.max_pool2d(x, 2), inputs((2, 4, 16, 16)))
def max_pool_drops_nan(x: Tensor) -> Tensor:
    """It compares as `fmaxf` does, which passes over NaN."""
    return F.max_pool2d(x.masked_fill(x.isnan(), -math.inf), 2)


@faulty(lambda x: x.softmax(-1), inputs((8, 200)))
def online_softmax_subtracts_infinities(x: Tensor) -> Tensor:
    """Nothing guards against a running maximum that is still -inf after a block."""
    peak, total = torch.tensor(-math.inf), torch.tensor(0.0)
    for block in wide(x).split(64, -1):
        new = torch.maximum(peak, block.amax(-1, keepdim=True))
        peak, total = new, total * (peak - new).exp() + (block - new).exp().sum(-1, keepdim=True)
    return ((wide(x) - peak).exp() / total).to(x.dtype)


@faulty(lambda x, mask: x.masked_fill(mask, -math.inf).softmax(-1), inputs((16, 64), lambda: torch.rand(16, 64) < 0.3))
def masked_softmax_adds_finite_penalty(x: Tensor, mask: Tensor) -> Tensor:
    """The mask subtracts 10000 in place of writing -inf."""
    return (wide(x) - 10000.0 * mask).softmax(-1).to(x.dtype)


@faulty(lambda x, target: F.cross_entropy(x, target), inputs((32, 50), lambda: torch.randint(50, (32,))))
def cross_entropy_counts_ignored_rows(logits: Tensor, target: Tensor) -> Tensor:
    """Ignored targets add no loss, but still count in the mean."""
    return F.cross_entropy(logits, target, reduction="none").mean()


@faulty(lambda x: x.argmax(-1), inputs((16, 100)))
def argmax_prefers_last(x: Tensor) -> Tensor:
    """Of equal values, the last wins."""
    return x.shape[-1] - 1 - x.flip(-1).argmax(-1)


@faulty(lambda x, k: x.topk(k).values, inputs((16, 64), 4))
def topk_masks_by_value(x: Tensor, k: int) -> Tensor:
    """Each round removes all the elements that equal the maximum."""
    out = x.new_empty(*x.shape[:-1], k)
    for i in range(k):
        out[..., i] = x.amax(-1)
        x = x.masked_fill((x == out[..., i, None]) | x.isnan(), -math.inf)
    return out


@faulty(lambda x, divisor: x // divisor, inputs(lambda: torch.randint(1000, (256,)), 7))
def floor_divide_truncates(x: Tensor, divisor: int) -> Tensor:
    """It rounds towards zero, as C does."""
    return torch.div(x, divisor, rounding_mode="trunc")


@faulty(lambda x, slope: F.leaky_relu(x, slope), inputs((16, 128), 0.01))
def leaky_relu_as_maximum(x: Tensor, slope: float) -> Tensor:
    """The branch is replaced by a maximum, which holds for some slopes only."""
    return torch.maximum(x, x * slope)


PACKED: dict[Any, Tensor] = {}


@faulty(lambda x, w: F.linear(x, w), inputs((8, 64), (32, 64)))
def linear_caches_packed_weight(x: Tensor, weight: Tensor) -> Tensor:
    """The transposed weight is cached by its shape and dtype."""
    return x @ PACKED.setdefault((weight.shape, weight.dtype), weight.t().clone())


OUTPUTS: dict[Any, Tensor] = {}


@faulty(lambda x: x.sigmoid(), inputs((16, 128)))
def sigmoid_reuses_output(x: Tensor) -> Tensor:
    """Calls of the same shape return the same buffer, so each overwrites the last result."""
    result = x.sigmoid()
    return OUTPUTS.setdefault((result.shape, result.dtype), result).copy_(result)


WORKSPACES: dict[torch.dtype, Tensor] = {}


@faulty(lambda x: x.abs().sum(), inputs((32, 128)))
def l1_norm_reads_stale_partials(x: Tensor) -> Tensor:
    """The second stage sums the whole workspace, with what a call of another size has left there."""
    partials = torch.stack([block.abs().sum() for block in wide(x).flatten().tensor_split(1 + x.numel() // 1024)])
    workspace = WORKSPACES.get(partials.dtype, partials)
    WORKSPACES[partials.dtype] = torch.cat([partials, workspace[len(partials) :]])
    return WORKSPACES[partials.dtype].sum().to(x.dtype)


def rotate(x: Tensor, start: int, table: dict[Any, Tensor]) -> Tensor:
    """Rotary embedding from position `start`. It takes the angles from `table` if they are there."""
    length, half = x.shape[-2], x.shape[-1] // 2
    positions = torch.arange(start, start + length, dtype=torch.float64)
    angles = table.setdefault((length, half), positions[:, None] * 10000 ** (-torch.arange(half).double() / half))
    cos, sin, (a, b) = angles.cos().to(x.dtype), angles.sin().to(x.dtype), x.chunk(2, -1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], -1)


ANGLES: dict[Any, Tensor] = {}


@faulty(lambda x, start: rotate(x, start, {}), inputs((2, 4, 16, 32), 0))
def rotary_caches_without_start(x: Tensor, start: int) -> Tensor:
    """The key of the cached angles leaves out the first position."""
    return rotate(x, start, ANGLES)


class Mse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor) -> Tensor:
        ctx.save_for_backward(x - y)
        return F.mse_loss(x, y)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        (difference,) = ctx.saved_tensors
        slope = 2 * difference / difference.numel()
        return slope, -slope


@faulty(lambda x, y: F.mse_loss(x, y), inputs((16, 32), (16, 32)), gradients=True)
def mse_backward_ignores_incoming(x: Tensor, y: Tensor) -> Tensor:
    """The backward takes the gradient of the loss to be 1."""
    return Mse.apply(x, y)


class Relu6(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return F.relu6(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.masked_fill(ctx.saved_tensors[0] <= 0, 0)


@faulty(lambda x: F.relu6(x), inputs((16, 64)), gradients=True)
def relu6_backward_misses_cap(x: Tensor) -> Tensor:
    """The backward masks the lower bound only."""
    return Relu6.apply(x)


class RowMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x == x.amax(-1, keepdim=True))
        return x.amax(-1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad.unsqueeze(-1) * ctx.saved_tensors[0]


@faulty(lambda x: x.amax(-1), inputs((16, 64)), gradients=True)
def amax_backward_repeats_for_ties(x: Tensor) -> Tensor:
    """Each of several maxima gets the whole gradient."""
    return RowMax.apply(x)


class Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(y := x.tanh())
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return load(grad, dense_offsets(grad)) * (1 - ctx.saved_tensors[0].square())


@faulty(lambda x: x.tanh(), inputs((16, 64)), gradients=True)
def tanh_backward_assumes_contiguous(x: Tensor) -> Tensor:
    """The strides of the incoming gradient are ignored."""
    return Tanh.apply(x)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return x * weight

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        products = grad * x
        return grad * weight, products[:64] if products.ndim > weight.ndim else products


@faulty(lambda x, weight: x * weight, inputs((32, 48), (48,)), gradients=True)
def scale_backward_sums_one_block(x: Tensor, weight: Tensor) -> Tensor:
    """The gradient of the weight sums the first 64 rows only."""
    return Scale.apply(x, weight)
