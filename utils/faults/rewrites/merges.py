"""Two neighbours of one kind, merged into one."""

import math

import torch
import torch.nn.functional as F
from torch.fx import Node

from .common import (
    ADD,
    CASTS,
    PADS,
    PERMUTES,
    RESHAPES,
    SUB,
    Family,
    Match,
    arg,
    aten,
    axes,
    case,
    is_op,
    need,
    number,
    pad_value,
    permutation,
    plain,
    shape,
    span,
    val,
)

rule = Family("merges")
CLAMPS = (aten.clamp.default, aten.clamp_min.default, aten.clamp_max.default, aten.hardtanh, aten.relu, aten.relu6)


def limits(node: Node) -> tuple[float, float]:
    if is_op(node, aten.relu, aten.relu6):
        return 0, 6 if is_op(node, aten.relu6) else math.inf
    low, high = (arg(node, key + "_val" if is_op(node, aten.hardtanh) else key) for key in ("min", "max"))
    low, high = -math.inf if low is None else number(low), math.inf if high is None else number(high)
    need(low <= high)
    return low, high


@rule(
    "composes two transposes in the wrong order",
    PERMUTES,
    case(lambda x: x.transpose(0, 1).transpose(1, 2), (3, 3, 3)),
    typed=False,
)
def transposes(m: Match) -> Node:
    inner = m.inner(*PERMUTES)
    return m.emit(aten.permute.default, arg(inner), [permutation(m.root)[d] for d in permutation(inner)])


@rule(
    "merges two slices without scaling the second's start by the first's step",
    (aten.slice.Tensor,),
    case(lambda x: x[::2][1:3], (8, 3)),
)
def slices(m: Match) -> Node:
    inner = m.inner(aten.slice.Tensor)
    need(axes(inner) == axes(m.root))
    first, second = span(inner), span(m.root)
    start, step = first.start + second.start, first.step * second.step
    return m.like(inner, start=start, end=start + len(second) * step, step=step)


@rule(
    "merges two pads that fill with different values",
    PADS,
    case(lambda x: F.pad(F.pad(x, (1, 1), value=2.0), (1, 0)), (4, 6)),
)
def pads(m: Match) -> Node:
    inner = m.inner(*PADS)
    pad_value(inner)
    a, b = list(arg(inner, "pad")), list(arg(m.root, "pad"))
    widths = [sum(a[i : i + 1] + b[i : i + 1]) for i in range(max(len(a), len(b)))]
    return m.emit(aten.constant_pad_nd.default, arg(inner), widths, pad_value(m.root))


@rule("merges two clamps whose ranges do not meet", CLAMPS, case(lambda x: x.clamp(-1, 0).clamp(1, 2), (4, 6)))
def clamps(m: Match) -> Node:
    inner = m.inner(*CLAMPS)
    (a, b), (c, d) = limits(inner), limits(m.root)
    return m.emit(aten.clamp.default, arg(inner), *(None if math.isinf(v) else v for v in (max(a, c), min(b, d))))


@rule(
    "merges two casts although the first drops the fraction",
    CASTS,
    case(lambda x: (x * 3).to(torch.int32).to(torch.float32), (4, 6)),
)
def casts(m: Match) -> Node:
    inner = m.inner(*CASTS)
    source, middle = val(arg(inner)).dtype, val(inner).dtype
    need(middle.itemsize >= source.itemsize)  # Width stands in for "loses nothing".
    return m.emit(aten._to_copy.default, arg(inner), dtype=val(m.root).dtype)


@rule(
    "merges two reductions without renumbering the axes that the first removed",
    (aten.sum.dim_IntList, aten.mean.dim, aten.amax, aten.amin),
    case(lambda x: x.sum(0).sum(1), (4, 4, 4)),
    typed=False,
)
def reductions(m: Match) -> Node:
    inner = m.inner(m.root.target)
    need(arg(inner, "keepdim") == arg(m.root, "keepdim") and val(inner).dtype == val(m.root).dtype)
    return m.like(inner, dim=sorted({*axes(inner), *axes(m.root)}))


@rule(
    "merges a chain of scalar adds and subtractions as if the second had the first's sign",
    (*ADD, *SUB),
    case(lambda x: x - 1.5 + 2.0, (4, 6)),
)
def scalar_chain(m: Match) -> Node:
    inner = m.inner(*ADD, *SUB)
    need(plain(inner) and plain(m.root))
    return m.like(inner, other=number(arg(inner, 1)) + number(arg(m.root, 1)))


@rule(
    "merges a transpose into a reshape because one swapped axis has size 1, though others lie between",
    RESHAPES,
    case(lambda x: x.transpose(0, 2).reshape(2, 6), (1, 3, 4)),
)
def reshapes(m: Match) -> Node:
    inner = m.inner(*PERMUTES)
    moved = [d for i, d in enumerate(permutation(inner)) if i != d]
    need(len(moved) == 2 and any(shape(inner)[d] == 1 for d in moved))
    return m.emit(aten.reshape.default, arg(inner), shape(m.root))
