"""One op moved across another."""

import torch
import torch.nn.functional as F
from torch.fx import Node

from .common import (
    ACTIVATIONS,
    ADD,
    BINARY,
    CASTS,
    DIV,
    MUL,
    PADS,
    PERMUTES,
    SUB,
    UNARY,
    Family,
    Match,
    alike,
    arg,
    aten,
    axes,
    case,
    need,
    number,
    pad_value,
    plain,
    shape,
    val,
)

rule = Family("moves")
ALONG_AXIS = (aten.softmax.int, aten.log_softmax.int, aten.cumsum.default)


@rule("moves a scale past a relu although it is negative", (aten.relu,), case(lambda x: (x * -2.0).relu(), (4, 6)))
def scale_past_relu(m: Match) -> Node:
    scale = m.inner(*MUL, *DIV)
    need(number(arg(scale, 1)) != 0 and alike(scale, arg(scale)))
    return m.like(scale, m.like(m.root, arg(scale)))


@rule(
    "sinks a transpose below a softmax or a running sum without mapping its axis",
    ALONG_AXIS,
    case(lambda x: x.transpose(0, 1).softmax(-1), (4, 6)),
)
def transpose_past_axis(m: Match) -> Node:
    transpose = m.inner(*PERMUTES)
    return m.like(transpose, m.like(m.root, arg(transpose)))


@rule(
    "hoists a slice above a softmax or a running sum on the same axis",
    (aten.slice.Tensor,),
    case(lambda x: x.softmax(-1)[:, 1:3], (4, 6)),
)
def slice_above_axis(m: Match) -> Node:
    inner = m.inner(*ALONG_AXIS)
    need(len(inner.users) == 1)
    return m.like(inner, m.like(m.root, arg(inner)))


@rule(
    "hoists an elementwise op above a zero pad although it does not keep zero",
    UNARY,
    case(lambda x: F.pad(x, (1, 1)).sigmoid(), (4, 6)),
)
def unary_above_pad(m: Match) -> Node:
    pad = m.inner(*PADS)
    need(pad_value(pad) == 0)
    return m.like(pad, m.like(m.root, arg(pad)))


@rule(
    "sinks an activation below a maximum although it is not monotonic",
    (aten.max_pool2d, aten.amax, aten.max.default),
    case(lambda x: F.silu(x * 2).amax(-1), (32, 2)),
)
def activation_past_maximum(m: Match) -> Node:
    activation = m.inner(*ACTIVATIONS)
    need(len(activation.users) == 1)
    return m.like(activation, m.like(m.root, arg(activation)))


@rule(
    "hoists a sum above a linear layer and counts the bias once",
    (aten.sum.dim_IntList, aten.mean.dim),
    case(lambda x, w, b: F.linear(x, w, b).sum(0), (4, 6), (5, 6), (5,)),
)
def sum_above_linear(m: Match) -> Node:
    linear = m.inner(aten.linear.default)
    need(len(shape(arg(linear, "weight"))) == 2 and len(shape(linear)) - 1 not in axes(m.root))
    need(val(linear).dtype == val(m.root).dtype)
    return m.like(linear, m.like(m.root, arg(linear), dim=axes(m.root)))


@rule(
    "sinks a transpose below a binary op and leaves its broadcast operand as it was",
    BINARY,
    case(lambda x, b: x.transpose(0, 1) + b, (4, 4), (4,)),
)
def transpose_past_broadcast(m: Match) -> Node:
    transpose, other = m.inner(*PERMUTES), arg(m.root, 1)
    need(not isinstance(other, Node) or len(shape(other)) < len(shape(transpose)))
    return m.like(transpose, m.like(m.root, arg(transpose)))


@rule(
    "hoists a cast above arithmetic although it casts to integers",
    CASTS,
    case(lambda x, y: (x + y).to(torch.int64), (4, 6), (4, 6)),
)
def cast_above_arithmetic(m: Match) -> Node:
    inner, dtype = m.inner(*ADD, *SUB, *MUL), val(m.root).dtype
    need(plain(inner) and alike(arg(inner), arg(inner, 1)) and dtype.itemsize >= val(inner).dtype.itemsize)
    return m.like(inner, *(m.emit(aten._to_copy.default, arg(inner, i), dtype=dtype) for i in (0, 1)))
