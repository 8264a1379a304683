"""Matching and editing, and the checks that keep a rule from being wrong in more than its one way."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

aten = torch.ops.aten
Example = Callable[[], tuple[Callable, tuple[torch.Tensor, ...]]]

ACTIVATIONS = (aten.relu, aten.sigmoid, aten.tanh, aten.silu, aten.gelu, aten.hardswish)
UNARY = (*ACTIVATIONS, aten.exp, aten.neg, aten.abs, aten.sin, aten.cos)
ADD, SUB = (aten.add.Tensor, aten.add.Scalar), (aten.sub.Tensor, aten.sub.Scalar)
MUL, DIV = (aten.mul.Tensor, aten.mul.Scalar), (aten.div.Tensor, aten.div.Scalar)
BINARY = (*ADD, *SUB, *MUL, *DIV)
CASTS = (aten.to.dtype, aten._to_copy.default)
CONVS = (aten.conv1d.default, aten.conv2d.default)
MATMULS = (aten.matmul.default, aten.mm.default, aten.bmm.default)
PADS = (aten.pad.default, aten.constant_pad_nd.default)
PERMUTES = (aten.permute.default, aten.transpose.int, aten.t.default)
RESHAPES = (aten.reshape.default, aten.view.default, aten.flatten.using_ints)
# These can return their operand's memory, though their schemas do not say so.
UNMARKED_VIEWS = (aten.dropout, aten.feature_dropout, aten.type_as, aten._unsafe_view, aten.einsum)


@dataclass(frozen=True)
class Rewrite:
    name: str
    family: str
    apply: Callable[[GraphModule], bool]
    example: Example


class NoMatch(Exception):
    """The rule does not apply at this node."""


def need(condition: object) -> None:
    if not condition:
        raise NoMatch


def case(function: Callable, *shapes: tuple[int, ...]) -> Example:
    def example() -> tuple[Callable, tuple[torch.Tensor, ...]]:
        generator = torch.Generator().manual_seed(0)
        return function, tuple(torch.randn(size, generator=generator) for size in shapes)

    return example


def is_op(node: Any, *ops: Any) -> bool:
    """An entry of `ops` is one overload, or a packet that stands for all of its overloads."""
    return isinstance(node, Node) and (node.target in ops or getattr(node.target, "overloadpacket", None) in ops)


def schema(node: Node) -> Any:
    return getattr(node.target, "_schema", None)


def args(node: Node) -> dict[str, Any]:
    """Every argument by name, in the schema's order, with defaults filled in."""
    need(schema(node))
    return {
        a.name: node.args[i] if i < len(node.args) else node.kwargs.get(a.name, a.default_value)
        for i, a in enumerate(schema(node).arguments)
    }


def arg(node: Node, key: str | int = 0) -> Any:
    return list(args(node).values())[key] if isinstance(key, int) else args(node).get(key)


def val(node: Any) -> torch.Tensor:
    value: Any = node.meta.get("val") if isinstance(node, Node) else None
    need(isinstance(value, torch.Tensor) and all(isinstance(size, int) for size in (*value.shape, *value.stride())))
    return value


def shape(node: Any) -> list[int]:
    return list(val(node).shape)


def alike(a: Any, b: Any) -> bool:
    return shape(a) == shape(b) and val(a).dtype == val(b).dtype


def number(value: Any) -> Any:
    need(type(value) in (int, float))
    return value


def plain(node: Node) -> bool:
    return arg(node, "alpha") in (None, 1) and arg(node, "rounding_mode") is None


def axes(node: Node) -> list[int]:
    """The node's `dim` argument, counted from the front. None at all means every axis."""
    rank, dim = len(shape(arg(node))), arg(node, "dim")
    need(rank)
    return sorted(number(d) % rank for d in ([dim] if isinstance(dim, int) else dim or range(rank)))


def permutation(node: Node) -> list[int]:
    rank = len(shape(node))
    need(rank > 1)
    if is_op(node, aten.permute):
        return [d % rank for d in arg(node, "dims")]
    order = list(range(rank))
    a, b = (0, 1) if is_op(node, aten.t) else (arg(node, 1), arg(node, 2))
    order[a], order[b] = order[b], order[a]
    return order


def span(node: Node) -> range:
    """The indices that a slice takes."""
    start, end, step = (None if (v := arg(node, k)) is None else number(v) for k in ("start", "end", "step"))
    return range(shape(arg(node))[arg(node, "dim")])[start:end:step]


def pad_value(node: Node) -> Any:
    need(arg(node, "mode") in (None, "constant") and all(number(p) >= 0 for p in arg(node, "pad")))
    return number(arg(node, "value") or 0)


def base(node: Node) -> Node:
    """The node that owns the memory which `node` may share."""
    if node.target is operator.getitem:
        source = node.all_input_nodes[0]
        return node if base(source) is source else base(source)
    if is_op(node, *UNMARKED_VIEWS) or (schema(node) and any(r.alias_info for r in schema(node).returns)):
        return base((written(node) or node.all_input_nodes)[0])
    return node


def written(node: Node) -> list[Node]:
    if not schema(node):
        return []
    names = [a.name for a in schema(node).arguments if a.alias_info and a.alias_info.is_write]
    if arg(node, "training") or arg(node, "use_input_stats"):
        names += ["running_mean", "running_var"]
    found: list[Node] = []
    map_arg([arg(node, name) for name in names], found.append)
    return found


def pure(node: Node) -> bool:
    if not schema(node):
        return node.target is operator.getitem
    random = torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) and arg(node, "dropout_p") != 0
    return bool(schema(node).returns) and not random and not written(node)


def after(start: Node, stop: Node | None = None) -> list[Node]:
    """The nodes strictly between two, or from one to the end."""
    nodes = list(start.graph.nodes)
    return nodes[nodes.index(start) + 1 : nodes.index(stop) if stop else None]


def writers(nodes: list[Node], *values: Node) -> list[Node]:
    owners = {base(value) for value in values}
    return [n for n in nodes if any(base(w) in owners for w in written(n))]


def readers(nodes: list[Node], value: Node) -> list[Node]:
    return [n for n in nodes if any(base(a) is base(value) for a in n.all_input_nodes)]


def returned(node: Node) -> bool:
    return bool(readers([node.graph.output_node()], node))


def temporary(node: Node) -> bool:
    return base(node).op == "call_function"


def erase(node: Node) -> None:
    operands = node.all_input_nodes
    node.graph.erase_node(node)
    for operand in operands:
        if not operand._erased and not operand.users and pure(operand):
            erase(operand)


def blank(node: Node) -> torch.Tensor:
    value = val(node)
    return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")


@dataclass
class Match:
    root: Node
    seen: list[Node] = field(default_factory=list)
    made: list[Node] = field(default_factory=list)

    def take(self, node: Any, *ops: Any) -> Node:
        need(is_op(node, *ops))
        self.seen.append(node)
        return node

    def inner(self, *ops: Any) -> Node:
        return self.take(arg(self.root), *ops)

    def either(self, *ops: Any) -> tuple[Node, Any]:
        """The operand of a commutative root that is one of `ops`, and the other operand."""
        a, b = arg(self.root, 0), arg(self.root, 1)
        return (self.take(a, *ops), b) if is_op(a, *ops) else (self.take(b, *ops), a)

    def emit(self, op: Any, *operands: Any, **options: Any) -> Node:
        device = {"device": "meta"} if "device" in options else {}
        try:
            value = op(*map_arg(operands, blank), **{**map_arg(options, blank), **device})
        except (RuntimeError, IndexError, ValueError, TypeError, AssertionError) as error:
            raise NoMatch from error  # A compiler's shape inference would refuse it too.
        with self.root.graph.inserting_before(self.root):
            node = self.root.graph.call_function(op, operands, options)
        # Later passes read the device from this value, so it cannot stay on the meta device.
        node.meta["val"] = val(self.root).new_empty_strided(value.shape, value.stride(), dtype=value.dtype)
        self.made.append(node)
        return node

    def like(self, node: Node, *operands: Any, op: Any = None, **changes: Any) -> Node:
        """`node` again, with its leading operands, named arguments or op changed."""
        values = {**args(node), **dict(zip(args(node), operands, strict=False)), **changes}
        options = {a.name: (values.pop(a.name), a.default_value) for a in schema(node).arguments if a.kwarg_only}
        return self.emit(op or node.target, *values.values(), **{k: v for k, (v, d) in options.items() if v != d})

    def guard(self, new: Node, typed: bool) -> Node:
        """Make sure that `new` can stand for the root as far as writes, aliases and layout go."""
        root, matched = self.root, [*self.seen, self.root]
        need(not typed or alike(new, root))
        operands = [a for n in matched for a in n.all_input_nodes]
        need(not writers(after(min(matched), root) if self.seen else [], *operands))
        if base(new) is not base(root):
            changed = writers(after(root), root, new)
            need(base(root) is root or not changed)
            if base(new) not in self.made and (changed or returned(root)):
                new = self.emit(aten.clone.default, new)
        if val(new).stride() != val(root).stride():
            later = after(root)
            need(not any(is_op(n, aten.as_strided) for n in later))
            # Layout decides whether a later view is legal, and whether a later reshape copies.
            if any(is_op(n, aten.view, aten.view_as) or written(n) for n in later):
                need(val(root).is_contiguous() and not writers(later, root, new))
                new = self.emit(aten.contiguous.default, new)
        return new


Rule = Callable[[Match], Node | None]


@dataclass
class Family:
    """A decorator for rules. A rule returns the root's replacement, or None if it has edited the graph itself."""

    name: str
    guarded: bool = True  # Off for the families whose mistakes are about writes and aliases.
    rewrites: list[Rewrite] = field(default_factory=list)

    def __call__(self, name: str, roots: tuple, example: Example, typed: bool = True) -> Callable[[Rule], Rule]:
        """No `roots` means any op. With `typed` off, the replacement may differ in shape or dtype."""

        def register(rule: Rule) -> Rule:
            def apply(module: GraphModule) -> bool:
                nodes = [n for n in module.graph.nodes if schema(n) and (not roots or is_op(n, *roots))]
                fired = sum(self.attempt(rule, n, typed) for n in nodes if not n._erased)
                if fired:
                    module.recompile()
                return fired > 0

            self.rewrites.append(Rewrite(name, self.name, apply, example))
            return rule

        return register

    def attempt(self, rule: Rule, root: Node, typed: bool) -> bool:
        match = Match(root)
        try:
            val(root)
            new = rule(match)
            if new is not None and self.guarded:
                new = match.guard(new, typed)
        except NoMatch:
            for node in reversed(match.made):
                root.graph.erase_node(node)
            return False
        if new is not None:
            root.replace_all_uses_with(new)
            erase(root)
        return True
