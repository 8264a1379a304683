"""Rewrites chosen nodes with PyTorch's decompositions, and leaves the others as written."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.utils import _pytree as pytree

from lowering_tests.graph.program import resolve
from lowering_tests.graph.schema import is_getitem
from lowering_tests.graph.tensors import copy_tensors
from lowering_tests.graph.weights import Holding, module_of

Lookup = Callable[[Any], Callable[..., Any] | None]
_MAX_DEPTH = 12


def decompose(graph: GraphModule, example_inputs: Sequence[torch.Tensor], lookup: Lookup) -> GraphModule:
    """`lookup` gives an op's decomposition, or None. Each new node names its origin in `meta["origin"]`."""
    for _ in range(_MAX_DEPTH):
        rewritten = _decompose_once(graph, example_inputs, lookup)
        if [node.target for node in rewritten.graph.nodes] == [node.target for node in graph.graph.nodes]:
            break
        graph = rewritten
    return graph


def _decompose_once(graph: GraphModule, example_inputs: Sequence[torch.Tensor], lookup: Lookup) -> GraphModule:
    rules = {node: lookup(node.target) for node in graph.graph.nodes if node.op == "call_function"}
    if not any(rules.values()):
        return graph
    interpreter = torch.fx.Interpreter(graph, garbage_collect_values=False)
    interpreter.run(*copy_tensors(example_inputs))
    result = Graph()
    constants = {str(node.target): interpreter.env[node] for node in graph.graph.find_nodes(op="get_attr")}
    copies: dict[Node, Any] = {}
    for node in graph.graph.nodes:
        if rule := rules.get(node):
            copies[node] = _inline(node, rule, interpreter.env, copies, result, constants)
        elif is_getitem(node) and not isinstance(copies[node.args[0]], Node):
            copies[node] = copies[node.args[0]][node.args[1]]
        else:
            copies[node] = result.node_copy(node, copies.__getitem__)
    return module_of(result, constants)


def _inline(
    node: Node,
    rule: Callable[..., Any],
    values: dict[Node, Any],
    copies: dict[Node, Any],
    result: Graph,
    constants: dict[str, Any],
) -> Any:
    from torch.fx.experimental.proxy_tensor import make_fx

    sources = [source for source in node.all_input_nodes if isinstance(values[source], torch.Tensor)]

    def call(*tensors: torch.Tensor) -> Any:
        known = values | dict(zip(sources, tensors, strict=True))
        return rule(*resolve(node.args, known), **resolve(node.kwargs, known))

    # Fake tensors refuse to branch on values, which real ones would silently bake in.
    traced = make_fx(call, tracing_mode="fake", _allow_non_fake_inputs=True)(*copy_tensors(map(values.get, sources)))
    inner = dict(zip(traced.graph.find_nodes(op="placeholder"), map(copies.get, sources), strict=True))
    for each in traced.graph.nodes:
        if each.op == "get_attr":
            name = f"decomposed_{len(constants)}"
            constants[name] = getattr(traced, each.target)
            inner[each] = result.get_attr(name)
            inner[each].meta["holding"] = Holding.ATTRIBUTE
        elif each.op == "call_function":
            copy = inner[each] = result.node_copy(each, inner.__getitem__)  # type: ignore[arg-type]
            copy.meta = {
                "origin": node.meta.get("origin", node.name),
                "val": pytree.tree_map_only(torch.Tensor, _as_meta, each.meta.get("val")),
            }
    return torch.fx.node.map_arg(traced.graph.output_node().args[0], inner.__getitem__)  # type: ignore[arg-type]


def _as_meta(fake: torch.Tensor) -> torch.Tensor:
    shape = [size if isinstance(size, int) else 0 for size in fake.shape]
    return torch.empty(shape, dtype=fake.dtype, device="meta")
