"""Algebraic simplification, and removal of ops that seem to do nothing."""

import operator
from typing import Any

import torch
import torch.nn.functional as F
from torch.fx import Node

from .common import (
    ADD,
    DIV,
    MATMULS,
    MUL,
    PADS,
    SUB,
    Family,
    Match,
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
    span,
    val,
)

rule = Family("algebra")
POWERS = (aten.pow.Tensor_Scalar, aten.sqrt, aten.square)
NEGATED = {aten.lt: aten.gt, aten.gt: aten.lt, aten.le: aten.ge, aten.ge: aten.le, aten.eq: aten.ne, aten.ne: aten.eq}


def exponent(node: Node) -> float:
    return 0.5 if is_op(node, aten.sqrt) else 2 if is_op(node, aten.square) else number(arg(node, 1))


@rule(
    "multiplies the exponents of a power of a power, which loses an absolute value",
    POWERS,
    case(lambda x: x.pow(2).sqrt(), (4, 6)),
)
def powers(m: Match) -> Node:
    inner = m.inner(*POWERS)
    product = exponent(inner) * exponent(m.root)
    need(product == int(product) and exponent(inner) == int(exponent(inner)))
    return arg(inner) if product == 1 else m.emit(aten.pow.Tensor_Scalar, arg(inner), product)


@rule(
    "removes a relu or abs after an activation that can be negative",
    (aten.relu, aten.abs),
    case(lambda x: F.gelu(x).relu(), (4, 6)),
)
def nonnegative(m: Match) -> Node:
    return m.inner(aten.relu, aten.relu6, aten.abs, aten.exp, aten.sigmoid, aten.softmax, aten.gelu, aten.silu)


@rule(
    "factors a / b + a / c as it does a * b + a * c", ADD, case(lambda a, b, c: a / b + a / c, (4, 6), (4, 6), (4, 6))
)
def factor(m: Match) -> Node:
    left = m.inner(*MUL, *DIV, *MATMULS)
    right = m.take(arg(m.root, 1), left.target)
    need(plain(m.root) and arg(left) is arg(right) and alike(arg(left, 1), arg(right, 1)))
    need(val(arg(left, 1)).dtype == val(m.root).dtype)
    return m.like(left, arg(left), m.emit(aten.add.Tensor, arg(left, 1), arg(right, 1)))


@rule("simplifies a - (a - b) to b, and (a - b) - a as well", SUB, case(lambda a, b: (a - b) - a, (4, 6), (4, 6)))
def cancel_difference(m: Match) -> Node:
    inner, other = m.either(*SUB)
    need(plain(m.root) and plain(inner) and arg(inner) is other)
    return arg(inner, 1)


@rule(
    "cancels a division against a multiplication although the division rounds",
    MUL,
    case(lambda x: torch.div(x, 2, rounding_mode="floor") * 2, (4, 6)),
)
def cancel_division(m: Match) -> Node:
    quotient, other = m.either(aten.div, aten.floor_divide)
    need(arg(quotient, 1) == other)
    return arg(quotient)


@rule(
    "removes a split and the concatenation of its pieces, though they come in another order",
    (aten.cat,),
    case(lambda x: torch.cat(x.chunk(2, -1)[::-1], -1), (4, 6)),
)
def split_and_join(m: Match) -> Node:
    pieces = [m.take(piece, operator.getitem) for piece in arg(m.root)]
    split = m.take(pieces[0].args[0], aten.split, aten.split_with_sizes, aten.chunk)
    need(all(piece.args[0] is split for piece in pieces) and len({p.args[1] for p in pieces}) == len(pieces))
    need(axes(split) == [arg(m.root, "dim") % len(shape(m.root))])
    return arg(split)


@rule(
    "turns the negation of a comparison into its mirror image, which is wrong for ties",
    (aten.logical_not, aten.bitwise_not),
    case(lambda x: torch.logical_not(x.relu() > 0), (4, 6)),
)
def negated_comparison(m: Match) -> Node:
    test: Any = m.inner(*NEGATED)
    return m.like(test, op=getattr(NEGATED[test.target.overloadpacket], test.target._overloadname))


@rule(
    "cancels a pad against a slice that restores the size, wherever the slice starts",
    (aten.slice.Tensor,),
    case(lambda x: F.pad(x, (1, 0))[:, :-1], (4, 6)),
)
def pad_and_crop(m: Match) -> Node:
    pad = m.inner(*PADS)
    need(span(m.root).step == 1 and all(number(p) >= 0 for p in arg(pad, "pad")))
    return arg(pad)
