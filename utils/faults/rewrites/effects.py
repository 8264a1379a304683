"""Dead-code removal and reordering around writes and views."""

import torch
from torch.fx import Node

from .common import (
    PERMUTES,
    Family,
    Match,
    after,
    alike,
    arg,
    args,
    aten,
    base,
    case,
    is_op,
    need,
    pure,
    readers,
    returned,
    schema,
    temporary,
    val,
    writers,
    written,
)

rule = Family("effects", guarded=False)
OVERWRITES = (aten.copy_, aten.fill_, aten.zero_)


def destination(node: Node) -> Node:
    """What an op that changes the elements of its first operand writes to."""
    need(written(node) == [arg(node)] if node.all_input_nodes else False)
    need(not {torch.Tag.inplace_view, torch.Tag.nondeterministic_seeded} & set(getattr(node.target, "tags", ())))
    return arg(node)


def origin(node: Node) -> Node:
    """The tensor itself, behind the in-place ops that returned it."""
    return origin(arg(node)) if node.all_input_nodes and written(node) == node.all_input_nodes[:1] else node


def loads(nodes: list[Node], value: Node) -> list[Node]:
    """The readers that need the elements, which taking a view does not."""
    views = (aten.slice, aten.select, aten.view, aten.narrow, aten.unsqueeze, *PERMUTES)
    return [n for n in readers(nodes, value) if not is_op(n, *views)]


def row_write(x: torch.Tensor) -> torch.Tensor:
    y = x.sin()
    y[0].add_(2)
    return y


def input_write(x: torch.Tensor, total: torch.Tensor) -> torch.Tensor:
    total.add_(x)
    return x.sin()


def partial_overwrite(x: torch.Tensor) -> torch.Tensor:
    y = x.sin().mul_(3)
    y[0].zero_()
    return y


def read_then_overwrite(x: torch.Tensor) -> torch.Tensor:
    y = x.sin().add_(2)
    return y.cos() + y.copy_(x)


def read_then_write(x: torch.Tensor) -> torch.Tensor:
    y = x.sin()
    return y[0].cos() + y.add_(2)


def early_view(x: torch.Tensor) -> torch.Tensor:
    y = x.sin()
    row = y[0]
    return y.add_(2) * row


@rule("removes a write through a view because the view is not used again", (), case(row_write, (4, 6)))
def unused_view_write(m: Match) -> Node:
    target = destination(m.root)
    need(temporary(target) and not m.root.users and not set(target.users) & set(after(m.root)))
    need(origin(target) is not base(target) or not readers(after(m.root), target))
    return target


@rule("removes a write that nothing reads, although it goes to an input", (), case(input_write, (4, 6), (4, 6)))
def unread_write(m: Match) -> Node:
    target = destination(m.root)
    need(not readers(after(m.root), target))
    return target


@rule("removes a store that a later one overwrites only in part", (), case(partial_overwrite, (4, 6)))
def partly_dead_store(m: Match) -> Node:
    target = destination(m.root)
    later = loads(after(m.root), target)
    need(later and is_op(later[0], *OVERWRITES))
    need([a for a in later[0].all_input_nodes if base(a) is base(target)] == [arg(later[0])])
    return target


@rule("removes a store that is overwritten later, although it is read first", (), case(read_then_overwrite, (4, 6)))
def read_dead_store(m: Match) -> Node:
    target = destination(m.root)
    later = writers(after(m.root), target)
    need(later and is_op(later[0], *OVERWRITES) and origin(arg(later[0])) is origin(target))
    return target


@rule("sinks an op to its first user, past a write to its operand", (), case(read_then_write, (4, 6)))
def sink_read(m: Match) -> None:
    need(pure(m.root) and base(m.root) is m.root and m.root.users)
    user = min(m.root.users)
    need(after(m.root, user))
    user.prepend(m.root)


@rule("hoists a write above a read that goes through a view", (), case(read_then_write, (4, 6)))
def hoist_write(m: Match) -> None:
    target, operands = destination(m.root), m.root.all_input_nodes
    earlier = [n for n in m.root.graph.nodes if n < m.root]
    inputs = [n for n in earlier if n.op == "placeholder"]
    last = max([*inputs, *operands, *writers(earlier, *operands), *(n for n in earlier if n in target.users)])
    need(after(last, m.root))
    last.append(m.root)


@rule(
    "removes a clone whose source is written to afterwards",
    (aten.clone,),
    case(lambda x: (y := x.sin()).clone() * y.add_(2), (4, 6)),
)
def snapshot(m: Match) -> Node:
    source = arg(m.root)
    need(val(source).stride() == val(m.root).stride())
    need(not writers(after(m.root), m.root) and not returned(m.root))
    return source


@rule("makes an in-place op functional and leaves earlier views on the old value", (), case(early_view, (4, 6)))
def functionalize(m: Match) -> Node:
    target = destination(m.root)
    name, overload = schema(m.root).name.removeprefix("aten::"), schema(m.root).overload_name or "default"
    need(temporary(target) and origin(target) is base(target) and name.endswith("_"))
    op = getattr(getattr(aten, name[:-1], None), overload, None)
    need(op and [a.name for a in op._schema.arguments] == list(args(m.root)))  # type: ignore[union-attr]
    new = m.like(m.root, op=op)
    need(alike(new, target) and val(new).stride() == val(target).stride())
    for user in after(m.root):
        user.replace_input_with(target, new)
    return new
