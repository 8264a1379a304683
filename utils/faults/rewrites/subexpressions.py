"""Common subexpressions, merged although they are not the same."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch.fx import Node

from .common import (
    BINARY,
    CONVS,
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
    plain,
    pure,
    returned,
    schema,
    val,
    writers,
    written,
)

rule = Family("subexpressions", guarded=False)


def without(*names: str) -> Callable[[Node], object]:
    return lambda node: {k: v for k, v in args(node).items() if k not in names}


def twins(m: Match, key: Callable[[Node], object] = args) -> list[Node]:
    """Earlier calls of the root's op that have its key, shape and dtype."""
    root = m.root
    need(pure(root) and root.all_input_nodes and not is_op(root, aten.empty_like, aten.new_empty))
    same = [n for n in root.graph.nodes if n.target == root.target and n < root and key(n) == key(root)]
    return [n for n in same if alike(n, root) and val(n).stride() == val(root).stride()]


def stale(twin: Node, root: Node) -> list[Node]:
    return writers(after(twin, root), *twin.all_input_nodes, *root.all_input_nodes)


def shareable(twin: Node, root: Node) -> bool:
    return not writers(after(twin), twin, root)


def reuse(m: Match, found: list[Node]) -> Node:
    need(found)
    # Two outputs must not come to share memory.
    separate = base(m.root) is m.root and returned(m.root) and returned(found[0])
    return m.emit(aten.clone.default, found[0]) if separate else found[0]


def merge(m: Match, key: Callable[[Node], object]) -> Node:
    return reuse(m, [n for n in twins(m, key) if not stale(n, m.root) and shareable(n, m.root)])


def write_between(x: torch.Tensor) -> torch.Tensor:
    y = x * 2
    row = y[0]
    before = y.sin()
    row.add_(1)
    return before + y.sin()


def write_to_operand(x: torch.Tensor) -> torch.Tensor:
    y = x * 2
    row = y[0]
    before = row.sin()
    y.add_(1)
    return before + row.sin()


@rule(
    "merges calls that differ in a keyword-only argument",
    (),
    case(lambda x, y: (x + y) * torch.add(x, y, alpha=2), (4, 6), (4, 6)),
)
def keywords(m: Match) -> Node:
    return merge(m, without(*(a.name for a in schema(m.root).arguments if a.kwarg_only)))


@rule(
    "merges calls that differ in their axis when the shapes agree",
    (),
    case(lambda x: x.softmax(0) + x.softmax(1), (4, 6)),
)
def axis(m: Match) -> Node:
    return merge(m, without("dim", "dims"))


@rule(
    "merges binary ops with swapped operands although they do not commute",
    BINARY,
    case(lambda x, y: (x - y).relu() + (y - x).relu(), (4, 6), (4, 6)),
)
def swapped(m: Match) -> Node:
    need(plain(m.root))
    return merge(m, lambda n: ({arg(n), arg(n, 1)}, arg(n, "alpha")))


@rule(
    "merges slices of one size that start at different places",
    (aten.slice.Tensor, aten.select.int, aten.narrow),
    case(lambda x: x[1:] - x[:-1], (4, 6)),
)
def offsets(m: Match) -> Node:
    return merge(m, without("start", "end", "index"))


@rule(
    "merges layers that share input and weight but not the bias",
    (aten.linear, *CONVS),
    case(lambda x, w, b: F.linear(x, w) * F.linear(x, w, b), (4, 6), (5, 6), (5,)),
)
def optional_operand(m: Match) -> Node:
    return merge(m, without("bias"))


@rule(
    "merges calls whose scalar arguments have the same whole part",
    (),
    case(lambda x: (x * 0.25).sin() + x * 0.75, (4, 6)),
)
def truncated_key(m: Match) -> Node:
    return merge(m, lambda n: [int(v) if isinstance(v, float) and math.isfinite(v) else v for v in args(n).values()])


@rule("merges calls across a write that reaches their operand through a view", (), case(write_between, (4, 6)))
def write_through_view(m: Match) -> Node:
    def noticed(write: Node) -> bool:
        return any(w in m.root.all_input_nodes or w is base(w) for w in written(write))

    return reuse(m, [n for n in twins(m) if shareable(n, m.root) and not any(map(noticed, stale(n, m.root)))])


@rule("merges calls on a view across a write to its base", (), case(write_to_operand, (4, 6)))
def write_to_base(m: Match) -> Node:
    def noticed(write: Node) -> bool:
        return any(w in m.root.all_input_nodes or w is not base(w) for w in written(write))

    return reuse(m, [n for n in twins(m) if shareable(n, m.root) and not any(map(noticed, stale(n, m.root)))])


@rule(
    "merges equal calls although one result is then written to", (), case(lambda x: x.sin() * x.sin().add_(1), (4, 6))
)
def written_result(m: Match) -> Node:
    return reuse(m, [n for n in twins(m) if not stale(n, m.root)])
