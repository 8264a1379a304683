"""Triton kernels. To run them on CPU tensors, set `TRITON_INTERPRET=1` before importing this module."""

from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from utils.planted import base
from utils.planted.base import Kernel, inputs

RIGHT: list[Kernel] = []
FAULTY: list[Kernel] = []
right = partial(base.listed, RIGHT)
faulty = partial(base.listed, FAULTY)


def require_floats(*tensors: Tensor) -> None:
    assert tensors[0].dtype in (torch.float16, torch.float32), "only float16 and float32 are supported"
    assert all(x.dtype == tensors[0].dtype for x in tensors), "the dtypes must agree"
    assert all(x.ndim and x.numel() for x in tensors), "0-d and empty tensors are not supported"


def as_rows(x: Tensor) -> Tensor:
    require_floats(x)
    return x.contiguous().view(-1, x.shape[-1])


@triton.jit
def _softmax(x: Any, out: Any, n: Any, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0).to(tl.int64) * n + columns
    row = tl.load(x + offsets, mask=columns < n, other=-float("inf")).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + offsets, powers / tl.sum(powers, 0), mask=columns < n)


@right(lambda x: x.softmax(-1), inputs((8, 100)))
def softmax(x: Tensor) -> Tensor:
    """One program for each row."""
    rows, out = as_rows(x), x.new_empty(x.shape)
    _softmax[(len(rows),)](rows, out, x.shape[-1], triton.next_power_of_2(x.shape[-1]))
    return out


@triton.jit
def _layer_norm(x: Any, weight: Any, bias: Any, out: Any, n: Any, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    offsets, mask = tl.program_id(0).to(tl.int64) * n + columns, columns < n
    row = tl.load(x + offsets, mask=mask, other=0.0).to(tl.float32)
    centred = tl.where(mask, row - tl.sum(row, 0) / n, 0.0)
    normed = centred / tl.sqrt(tl.sum(centred * centred, 0) / n + 1e-5)
    result = normed * tl.load(weight + columns, mask=mask) + tl.load(bias + columns, mask=mask)
    tl.store(out + offsets, result, mask=mask)


@right(base.layer_norm, inputs((8, 96), (96,), (96,)))
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """One program for each row, with the variance in two passes."""
    require_floats(x, weight, bias)
    assert weight.shape == bias.shape == x.shape[-1:]
    rows, out, n = as_rows(x), x.new_empty(x.shape), x.shape[-1]
    _layer_norm[(len(rows),)](rows, weight.contiguous(), bias.contiguous(), out, n, triton.next_power_of_2(n))
    return out


@triton.jit
def _matmul(
    a: Any, b: Any, out: Any, M: Any, N: Any, K: Any, a_m: Any, a_k: Any, b_k: Any, b_n: Any, BLOCK: tl.constexpr
) -> None:
    m = (tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[:, None]
    n = (tl.program_id(1).to(tl.int64) * BLOCK + tl.arange(0, BLOCK))[None, :]
    total = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, K, BLOCK):
        k = start + tl.arange(0, BLOCK).to(tl.int64)
        left = tl.load(a + m * a_m + k[None, :] * a_k, mask=(m < M) & (k[None, :] < K), other=0.0)
        top = tl.load(b + k[:, None] * b_k + n * b_n, mask=(k[:, None] < K) & (n < N), other=0.0)
        total += tl.dot(left, top, input_precision="ieee")
    tl.store(out + m * N + n, total, mask=(m < M) & (n < N))


def launch_matmul(a: Tensor, b: Tensor, strides: tuple[int, ...]) -> Tensor:
    require_floats(a, b)
    assert a.ndim == b.ndim == 2 and a.shape[1] == b.shape[0]
    (m, k), n = a.shape, b.shape[1]
    out = a.new_empty(m, n)
    _matmul[(triton.cdiv(m, 32), triton.cdiv(n, 32))](a, b, out, m, n, k, *strides, 32)
    return out


@right(lambda a, b: torch.mm(a, b), inputs((48, 80), (80, 40)))
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """Tiles of 32 by 32, read through the operands' strides."""
    return launch_matmul(a, b, a.stride() + b.stride())


@triton.jit
def _attention(
    q: Any, k: Any, v: Any, out: Any, M: Any, N: Any, D: Any, scale: Any, BLOCK: tl.constexpr, WIDTH: tl.constexpr
) -> None:
    head, d = tl.program_id(0).to(tl.int64), tl.arange(0, WIDTH)[None, :]
    m = (tl.program_id(1) * BLOCK + tl.arange(0, BLOCK))[:, None]
    queries = tl.load(q + (head * M + m) * D + d, mask=(m < M) & (d < D), other=0.0)
    peak = tl.full((BLOCK,), -float("inf"), tl.float32)
    total = tl.zeros((BLOCK,), tl.float32)
    result = tl.zeros((BLOCK, WIDTH), tl.float32)
    for start in range(0, N, BLOCK):
        n = start + tl.arange(0, BLOCK)
        offsets, mask = (head * N + n[:, None]) * D + d, (n[:, None] < N) & (d < D)
        keys = tl.load(k + offsets, mask=mask, other=0.0)
        values = tl.load(v + offsets, mask=mask, other=0.0).to(tl.float32)
        scores = tl.dot(queries, tl.trans(keys), input_precision="ieee") * scale
        scores = tl.where(n[None, :] < N, scores, -float("inf"))
        new = tl.maximum(peak, tl.max(scores, 1))
        shift = tl.where(new == -float("inf"), 0.0, new)
        weights, decay = tl.exp(scores - shift[:, None]), tl.exp(peak - shift)
        total = total * decay + tl.sum(weights, 1)
        result = result * decay[:, None] + tl.dot(weights, values, input_precision="ieee")
        peak = new
    tl.store(out + (head * M + m) * D + d, result / total[:, None], mask=(m < M) & (d < D))


@right(base.attention, inputs(*[(1, 2, 48, 16)] * 3))
def flash_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """One program for each head and block of queries, with an online softmax over the keys."""
    require_floats(q, k, v)
    assert q.ndim == k.ndim == 4 and k.shape == v.shape and q.shape[:2] == k.shape[:2] and q.shape[3] == k.shape[3]
    batch, heads, m, d = q.shape
    out, width = q.new_empty(q.shape), max(16, triton.next_power_of_2(d))
    grid = (batch * heads, triton.cdiv(m, 32))
    _attention[grid](q.contiguous(), k.contiguous(), v.contiguous(), out, m, k.shape[2], d, d**-0.5, 32, width)
    return out


@faulty(lambda x: x.softmax(-1), inputs((8, 200)))
def softmax_caps_block(x: Tensor) -> Tensor:
    """The block is capped at 2048, and the kernel has no loop."""
    rows, out = as_rows(x), x.new_empty(x.shape)
    _softmax[(len(rows),)](rows, out, x.shape[-1], min(2048, triton.next_power_of_2(x.shape[-1])))
    return out


@faulty(lambda a, b: torch.mm(a, b), inputs((48, 80), (80, 40)))
def matmul_assumes_unit_stride(a: Tensor, b: Tensor) -> Tensor:
    """The inner stride of the second operand is taken to be 1."""
    # A broadcast operand is copied, so that the wrong stride stays inside the storage.
    b = b.contiguous() if 0 in b.stride() else b
    return launch_matmul(a, b, (*a.stride(), b.stride(0), 1))


@triton.jit
def _rms_norm(x: Any, weight: Any, out: Any, n: Any, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    offsets, mask = tl.program_id(0).to(tl.int64) * n + columns, columns < n
    row = tl.load(x + offsets, mask=mask, other=0.0).to(tl.float32)
    normed = row / tl.sqrt(tl.sum(row * row, 0) / BLOCK + 1e-6)
    tl.store(out + offsets, normed * tl.load(weight + columns, mask=mask), mask=mask)


@faulty(base.rms_norm, inputs((8, 128), (128,)))
def rms_norm_divides_by_block(x: Tensor, weight: Tensor) -> Tensor:
    """The mean divides by the size of the block."""
    assert weight.shape == x.shape[-1:]
    rows, out, n = as_rows(x), x.new_empty(x.shape), x.shape[-1]
    _rms_norm[(len(rows),)](rows, weight.contiguous(), out, n, triton.next_power_of_2(n))
    return out


@triton.jit
def _softplus(x: Any, out: Any, n: Any, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + offsets, mask=offsets < n).to(tl.float32)
    tl.store(out + offsets, tl.log(1 + tl.exp(values)), mask=offsets < n)


@faulty(lambda x: torch.nn.functional.softplus(x), inputs((8, 200)))
def softplus_without_threshold(x: Tensor) -> Tensor:
    """The formula is used as written, at every magnitude."""
    out = x.new_empty(x.shape)
    _softplus[(triton.cdiv(x.numel(), 1024),)](as_rows(x), out, x.numel(), 1024)
    return out


@triton.jit
def _row_min(x: Any, out: Any, n: Any, BLOCK: tl.constexpr) -> None:
    row, columns = tl.program_id(0).to(tl.int64), tl.arange(0, BLOCK)
    values = tl.load(x + row * n + columns, mask=columns < n, other=0.0)
    has_nan = tl.sum((values != values).to(tl.int32), 0) > 0
    tl.store(out + row, tl.where(has_nan, float("nan"), tl.min(values, 0)))


@faulty(lambda x: x.amin(-1), inputs((8, 100)))
def min_pads_with_zero(x: Tensor) -> Tensor:
    """Masked lanes load 0 in place of inf."""
    rows, out = as_rows(x), x.new_empty(x.shape[:-1])
    _row_min[(len(rows),)](rows, out, x.shape[-1], triton.next_power_of_2(x.shape[-1]))
    return out


@triton.jit
def _logsumexp(x: Any, out: Any, n: Any, BLOCK: tl.constexpr) -> None:
    row = tl.program_id(0).to(tl.int64)
    peak = tl.full((), -float("inf"), tl.float32)
    total = tl.zeros((), tl.float32)
    shift = tl.zeros((), tl.float32)
    for start in range(0, n, BLOCK):
        columns = start + tl.arange(0, BLOCK)
        values = tl.load(x + row * n + columns, mask=columns < n, other=-float("inf")).to(tl.float32)
        peak = tl.maximum(peak, tl.max(values, 0))
        shift = tl.where(tl.abs(peak) == float("inf"), 0.0, peak)
        total += tl.sum(tl.exp(values - shift), 0)
    tl.store(out + row, shift + tl.log(total))


@faulty(lambda x: x.logsumexp(-1), inputs((8, 200)))
def logsumexp_without_rescaling(x: Tensor) -> Tensor:
    """The running sum is not rescaled when a later block raises the maximum."""
    rows, out = as_rows(x), x.new_empty(x.shape[:-1])
    _logsumexp[(len(rows),)](rows, out, x.shape[-1], 256)
    return out
