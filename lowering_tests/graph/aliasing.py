"""Which nodes may share memory, and which are written to. Errs on the side of sharing."""

from collections.abc import Collection, Iterable
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node

from lowering_tests.graph.schema import bound_arguments, is_getitem, op_name

# These update their running statistics though their schemas do not say so; the flag tells when.
_UNDECLARED_WRITES = {
    "aten::batch_norm": "training",
    "aten::native_batch_norm": "training",
    "aten::_batch_norm_impl_index": "training",
    "aten::instance_norm": "use_input_stats",
}
# These may return their input, or a view of it, though their schemas do not say so.
_UNDECLARED_ALIASES = {"aten::dropout", "aten::feature_dropout", "aten::type_as", "aten::_unsafe_view", "aten::einsum"}


def _nodes_in(value: Any) -> list[Node]:
    found: list[Node] = []
    torch.fx.node.map_arg(value, found.append)
    return found


def written_arguments(node: Node) -> list[Node]:
    """The nodes whose memory this node writes to."""
    op = node.target
    if not isinstance(op, OpOverload):
        return node.all_input_nodes if getattr(op, "writes", False) else []
    flag = _UNDECLARED_WRITES.get(op._schema.name)
    if not flag and not op._schema.is_mutable:
        return []
    arguments = bound_arguments(node)
    if flag:
        return _nodes_in([arguments["running_mean"], arguments["running_var"]]) if arguments[flag] else []
    return _nodes_in([arguments[each.name] for each in op._schema.arguments if each.is_write])


def aliased_arguments(node: Node) -> list[Node]:
    """The nodes whose memory this node's result may share."""
    op = node.target
    if not isinstance(op, OpOverload):
        return node.all_input_nodes if is_getitem(node) or hasattr(op, "writes") else []
    if op_name(node) in _UNDECLARED_ALIASES:
        return node.all_input_nodes[:1]
    if not any(result.alias_info for result in op._schema.returns):
        return []
    arguments = bound_arguments(node)
    return _nodes_in([arguments[each.name] for each in op._schema.arguments if each.alias_info])


def memory_roots(graph: Graph) -> dict[Node, set[Node]]:
    """For each node, the nodes that may have allocated its memory."""
    roots: dict[Node, set[Node]] = {}
    for node in graph.nodes:
        shared = aliased_arguments(node) if node.op == "call_function" else []
        roots[node] = {node}.union(*(roots[source] for source in shared))
    return roots


def written_roots(graph: Graph) -> set[Node]:
    targets = [target for node in graph.nodes if node.op == "call_function" for target in written_arguments(node)]
    if not targets:
        return set()
    roots = memory_roots(graph)
    return set().union(*(roots[target] for target in targets))


def written_inputs(graph: torch.fx.GraphModule | Graph) -> list[int]:
    """The positions of the inputs that the graph may write to, directly or through a view."""
    nodes = graph if isinstance(graph, Graph) else graph.graph
    written = written_roots(nodes)
    return [position for position, node in enumerate(nodes.find_nodes(op="placeholder")) if node in written]


def depends_on_inputs(graph: Graph) -> set[Node]:
    """The nodes that a compiler cannot compute ahead of time."""
    starts = {node for node in graph.nodes if node.op == "placeholder" or op_name(node).startswith("aten::rand")}
    return starts | fed_by(graph, starts)


def fed_by(graph: Graph, starts: Collection[Node]) -> set[Node]:
    """The nodes that may read a value which depends on one of `starts`."""
    if not starts:
        return set()
    roots, fed, written = memory_roots(graph), set[Node](), set[Node]()
    for node in graph.nodes:
        if any(source in starts or source in fed or roots[source] & written for source in node.all_input_nodes):
            fed.add(node)
        if node.op == "call_function" and (node in fed or node in starts):
            written = written.union(*(roots[target] for target in written_arguments(node)))
    return fed


def downstream(graph: Graph, starts: Collection[Node]) -> set[Node]:
    """The nodes whose values, when the graph ends, may depend on one of `starts`."""
    reached = {*starts, *fed_by(graph, starts)}
    targets = [target for node in reached if node.op == "call_function" for target in written_arguments(node)]
    if not targets:
        return reached
    roots = memory_roots(graph)
    written = set().union(*(roots[target] for target in targets))
    return reached | {node for node in roots if roots[node] & written}


def upstream(nodes: Iterable[Node]) -> set[Node]:
    """These nodes, and all that they are made from."""
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.all_input_nodes
    return found
