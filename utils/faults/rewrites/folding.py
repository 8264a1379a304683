"""Constant folding, and folding into weights."""

from typing import Any

import torch
import torch.nn.functional as F
from torch.fx import Node

from .common import (
    ADD,
    BINARY,
    CONVS,
    DIV,
    MUL,
    PADS,
    SUB,
    Family,
    Match,
    alike,
    arg,
    aten,
    case,
    is_op,
    need,
    number,
    plain,
    shape,
    temporary,
    val,
)

rule = Family("folding")
ZEROS, ONES = (aten.zeros, aten.zeros_like, aten.new_zeros), (aten.ones, aten.ones_like, aten.new_ones)
UNIFORM = (*ZEROS, *ONES, aten.full, aten.full_like, aten.new_full)


def fill(m: Match, node: Any) -> Any:
    """The one value of a uniform constant."""
    m.take(node, *UNIFORM)
    value = 0 if is_op(node, *ZEROS) else 1 if is_op(node, *ONES) else number(arg(node, "fill_value"))
    return torch.tensor(value, dtype=torch.float64).to(val(node).dtype).item()


def full(m: Match, value: Any) -> Node:
    return m.emit(aten.full.default, shape(m.root), value, dtype=val(m.root).dtype, device=val(m.root).device)


def filled_in(x: torch.Tensor) -> torch.Tensor:
    mask = torch.ones(4, 6)
    mask[0].zero_()
    return x * mask


@rule("folds a uniform constant into a scalar although part of it was written to", BINARY, case(filled_in, (4, 6)))
def written_constant(m: Match) -> Node:
    # A match of its own hides the constant from the check for writes, which is the mistake.
    return m.like(m.root, other=number(fill(Match(m.root), arg(m.root, 1))))


@rule(
    "folds away an add of zeros or a product with ones that broadcasts",
    (*ADD, *MUL),
    case(lambda x: (x + torch.zeros(4, 6)).sum(), (6,)),
    typed=False,
)
def identity(m: Match) -> Node:
    constant, x = m.either(*UNIFORM)
    need(plain(m.root) and fill(m, constant) == is_op(m.root, *MUL) and val(x).dtype == val(m.root).dtype)
    return x


@rule(
    "folds the sum of a uniform constant over all its elements, whichever axes were summed",
    (aten.sum.default, aten.sum.dim_IntList),
    case(lambda x: x.sum(0) / torch.ones_like(x).sum(0), (4, 6)),
)
def constant_sum(m: Match) -> Node:
    return full(m, fill(m, arg(m.root)) * val(arg(m.root)).numel())


@rule(
    "folds a pad or concatenation of uniform constants to the first one's value",
    (*PADS, aten.cat),
    case(lambda x: x * F.pad(torch.ones(4), (1, 1)), (4, 6)),
)
def constant_layout(m: Match) -> Node:
    parts = arg(m.root) if is_op(m.root, aten.cat) else [arg(m.root)]
    values = [fill(m, part) for part in parts]
    return full(m, values[0])


@rule(
    "folds a scalar into an arange's bounds and, for a product, leaves the step unscaled",
    (*ADD, *MUL),
    case(lambda x: x + torch.arange(6) * 2, (4, 6)),
)
def scaled_range(m: Match) -> Node:
    source, scalar = m.inner(aten.arange), number(arg(m.root, 1))
    start, step = number(arg(source, "start") or 0), number(arg(source, "step") or 1)
    need(plain(m.root) and all(float(v).is_integer() for v in (start, step, scalar)))
    start = start + scalar if is_op(m.root, *ADD) else start * scalar
    end, result = start + step * shape(source)[0], val(m.root)
    return m.emit(aten.arange.start_step, start, end, step, dtype=result.dtype, device=result.device)


@rule(
    "folds a scale into a layer's weight and leaves its bias unscaled",
    (*MUL, *DIV),
    case(lambda x, w, b: F.linear(x, w, b) * 3.0, (4, 6), (5, 6), (5,)),
)
def scaled_weight(m: Match) -> Node:
    layer = m.inner(aten.linear.default, *CONVS)
    need(number(arg(m.root, 1)) != 0 and not temporary(arg(layer, "weight")) and alike(layer, m.root))
    return m.like(layer, weight=m.like(m.root, arg(layer, "weight")))


@rule(
    "folds a shift of a convolution's input into its bias although it pads with zeros",
    CONVS,
    case(lambda x, w: F.conv2d(x + 2.0, w, padding=1), (1, 2, 5, 5), (3, 2, 3, 3)),
)
def shifted_input(m: Match) -> Node:
    shift, weight = m.inner(*ADD, *SUB), arg(m.root, "weight")
    need(plain(shift) and alike(shift, arg(shift)) and not temporary(weight))
    amount = number(arg(shift, 1)) * (1 if is_op(shift, *ADD) else -1)
    bias = m.emit(aten.mul.Tensor, m.emit(aten.sum.dim_IntList, weight, list(range(1, len(shape(weight))))), amount)
    if arg(m.root, "bias") is not None:
        bias = m.emit(aten.add.Tensor, bias, arg(m.root, "bias"))
    return m.like(m.root, arg(shift), bias=bias)


@rule(
    "folds two linear layers into one and loses the first one's bias",
    (aten.linear.default,),
    case(lambda x, v, b, w: F.linear(F.linear(x, v, b), w), (4, 6), (5, 6), (5,), (3, 5)),
)
def stacked_linears(m: Match) -> Node:
    first = m.inner(aten.linear.default)
    v, w = arg(first, "weight"), arg(m.root, "weight")
    need(len(first.users) == 1 and not temporary(v) and not temporary(w))
    return m.like(m.root, arg(first), m.emit(aten.mm.default, w, v))
