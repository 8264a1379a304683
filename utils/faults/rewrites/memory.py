"""Memory that is reused while its contents are still needed."""

from typing import Any

from torch.fx import Node

from .common import (
    BINARY,
    UNARY,
    Family,
    Match,
    after,
    alike,
    arg,
    aten,
    base,
    case,
    need,
    plain,
    pure,
    readers,
    returned,
    temporary,
    val,
)

rule = Family("memory", guarded=False)
ELEMENTWISE = (*UNARY, *BINARY)
UPDATES = (
    aten.masked_fill,
    aten.index_put,
    aten.index_add.default,
    aten.scatter.src,
    aten.scatter.value,
    aten.scatter_add.default,
)


def hazards(root: Node, operand: Node) -> set[str]:
    """Every reason not to write the root's result over `operand`. Each rule overlooks one."""
    need(pure(root) and alike(operand, root))
    found = set()
    for reader in readers(after(root), operand):
        for value in reader.all_input_nodes:
            if value is operand:
                found.add("output" if reader.op == "output" else "user")
            elif base(value) is base(operand):
                found.add("view" if operand is base(operand) else "base")
    if not temporary(operand):
        found.add("input" if base(operand).op == "placeholder" else "weight")
    if any(a is not operand and base(a) is base(operand) for a in root.all_input_nodes):
        found.add("overlap")
    if val(operand).stride() != val(root).stride():
        found.add("layout")
    return found


def in_place(m: Match, *operands: Any) -> Node:
    target: Any = m.root.target
    op = getattr(getattr(aten, target.overloadpacket.__name__ + "_"), target._overloadname, None)
    need(op)
    return m.like(m.root, *operands, op=op)


def overlooking(m: Match, hazard: str) -> Node:
    need(hazards(m.root, arg(m.root)) <= {hazard})
    return in_place(m)


@rule(
    "runs an activation in place although its operand has a later user",
    UNARY,
    case(lambda x: (y := x * 2).relu() + y, (4, 6)),
)
def later_user(m: Match) -> Node:
    return overlooking(m, "user")


@rule(
    "runs an op in place although a view of its operand is still live",
    ELEMENTWISE,
    case(lambda x: (y := x.sin())[0] * (y + 2), (4, 6)),
)
def live_view(m: Match) -> Node:
    return overlooking(m, "view")


@rule(
    "runs an op in place on a view whose base is still live",
    ELEMENTWISE,
    case(lambda x: (y := x.sin())[0].exp() + y, (4, 6)),
)
def live_base(m: Match) -> Node:
    return overlooking(m, "base")


@rule("runs an op in place on the last use of a graph input", ELEMENTWISE, case(lambda x: x.sum() + x.relu(), (4, 6)))
def graph_input(m: Match) -> Node:
    need(not returned(m.root))  # Outputs get buffers of their own.
    return overlooking(m, "input")


@rule(
    "runs an op in place although its operand is also a graph output",
    ELEMENTWISE,
    case(lambda x: ((y := x.sin()), (y + 2).sum()), (4, 6)),
)
def graph_output(m: Match) -> Node:
    return overlooking(m, "output")


@rule(
    "runs a binary op in place although its other operand overlaps the first",
    BINARY,
    case(lambda x: (y := x.sin()) - y[:1], (4, 6)),
)
def overlap(m: Match) -> Node:
    return overlooking(m, "overlap")


@rule(
    "reuses the second operand's buffer by swapping operands that do not commute",
    BINARY,
    case(lambda x: x - x.sin(), (4, 6)),
)
def second_operand(m: Match) -> Node:
    a, b = arg(m.root), arg(m.root, 1)
    need(plain(m.root) and not hazards(m.root, b) and (not alike(a, m.root) or hazards(m.root, a)))
    return in_place(m, b, a)


@rule(
    "runs a masked or indexed update in place although the old value is read later",
    UPDATES,
    case(lambda x: (y := x.sin()).masked_fill(x > 0, 3.0) - y, (4, 6)),
)
def update(m: Match) -> Node:
    return overlooking(m, "user")
