"""Fusions whose matchers accept too much."""

import torch
import torch.nn.functional as F
from torch.fx import Node

from .common import (
    ACTIVATIONS,
    ADD,
    CONVS,
    DIV,
    MATMULS,
    MUL,
    PADS,
    Family,
    Match,
    after,
    alike,
    arg,
    aten,
    axes,
    case,
    is_op,
    need,
    number,
    plain,
    shape,
    val,
    writers,
)

rule = Family("fusions")


@rule("fuses x * sigmoid(y) into silu although y is not x", MUL, case(lambda x, y: x * y.sigmoid(), (4, 6), (4, 6)))
def silu(m: Match) -> Node:
    gate, x = m.either(aten.sigmoid)
    need(alike(x, gate))
    return m.emit(aten.silu.default, x)


@rule(
    "fuses exp over its sum into a softmax on the last axis, whichever axis was summed",
    DIV,
    case(lambda x: (e := x.exp()) / e.sum(0, keepdim=True), (4, 6)),
)
def softmax(m: Match) -> Node:
    exp, total = m.inner(aten.exp), m.take(arg(m.root, 1), aten.sum.dim_IntList)
    need(arg(total) is exp and arg(total, "keepdim") and len(axes(total)) == 1 and alike(arg(exp), exp))
    return m.emit(aten.softmax.int, arg(exp), -1)


@rule(
    "fuses the root of a sum of powers into an L2 norm, whatever the exponent",
    (aten.sqrt,),
    case(lambda x: x.pow(4).sum(-1).sqrt(), (4, 6)),
)
def norm(m: Match) -> Node:
    total = m.inner(aten.sum.dim_IntList)
    power = m.take(arg(total), aten.pow.Tensor_Scalar)
    return m.emit(aten.linalg_vector_norm.default, arg(power), 2, axes(total), arg(total, "keepdim"))


@rule(
    "fuses a matrix product and an add into addmm, and drops the add's alpha",
    ADD,
    case(lambda x, w, b: torch.add(x @ w, b, alpha=3), (4, 6), (6, 5), (5,)),
)
def addmm(m: Match) -> Node:
    product, bias = m.either(*MATMULS)
    need(len(shape(arg(product))) == len(shape(arg(product, 1))) == 2 and val(bias).dtype == val(product).dtype)
    need(shape(product) == shape(m.root))
    return m.emit(aten.addmm.default, bias, arg(product), arg(product, 1))


@rule(
    "fuses a pad into a convolution although it does not pad with zeros",
    CONVS,
    case(lambda x, w: F.conv2d(F.pad(x, (1, 1, 1, 1), mode="reflect"), w), (1, 2, 5, 5), (3, 2, 3, 3)),
)
def padded_convolution(m: Match) -> Node:
    pad, rank = m.inner(*PADS), len(shape(arg(m.root, "weight"))) - 2
    widths = [number(p) for p in arg(pad, "pad")]
    need(len(widths) <= 2 * rank and widths[::2] == widths[1::2] and all(p >= 0 for p in widths))
    extra, own = (widths[::2] + [0] * rank)[:rank][::-1], (list(arg(m.root, "padding")) * rank)[:rank]
    return m.like(m.root, arg(pad), padding=[a + b for a, b in zip(own, extra, strict=True)])


@rule(
    "fuses an activation into a layer whose plain result has another user",
    ACTIVATIONS,
    case(lambda x, w: (y := F.linear(x, w)).relu() + y, (4, 6), (5, 6)),
)
def epilogue(m: Match) -> None:
    layer = m.inner(aten.linear, *CONVS, *MATMULS)
    need(alike(layer, m.root) and not writers(after(layer), layer, m.root))
    layer.append(m.root)
    layer.replace_all_uses_with(m.root, delete_user_cb=lambda user: user is not m.root)


@rule(
    "fuses attention with the default scale, whatever the scores were scaled by",
    MATMULS,
    case(lambda q, k, v: (q @ k.transpose(-1, -2) * 2.0).softmax(-1) @ v, (2, 4, 8), (2, 4, 8), (2, 4, 8)),
)
def attention(m: Match) -> Node:
    weights = m.inner(aten.softmax.int, aten._softmax)
    scores = arg(weights)
    if is_op(scores, *MUL, *DIV):
        number(arg(m.take(scores, *MUL, *DIV), 1))
        scores = arg(scores)
    scores = m.take(scores, *MATMULS)
    q, k, v = arg(scores), arg(scores, 1), arg(m.root, 1)
    need(axes(weights) == [len(shape(weights)) - 1] and len(shape(q)) == len(shape(k)) == len(shape(v)) > 2)
    need(shape(q)[:-2] == shape(k)[:-2] == shape(v)[:-2] and val(q).dtype == val(v).dtype)
    return m.emit(aten.scaled_dot_product_attention.default, q, m.emit(aten.transpose.int, k, -1, -2), v)


@rule(
    "fuses an add into a convolution's bias although it runs along another axis than the channels",
    ADD,
    case(lambda x, w, b: F.conv2d(x, w) + b, (1, 2, 6, 6), (4, 2, 3, 3), (4,)),
)
def convolution_bias(m: Match) -> Node:
    conv, addend = m.either(*CONVS)
    channels = shape(arg(conv, "weight"))[0]
    need(plain(m.root) and val(addend).numel() == channels and channels in shape(addend))
    need(val(addend).dtype == val(conv).dtype)
    bias = m.emit(aten.reshape.default, addend, [channels])
    if arg(conv, "bias") is not None:
        bias = m.emit(aten.add.Tensor, bias, arg(conv, "bias"))
    return m.like(conv, bias=bias)
