"""Builds a `Program`, in one normal form whichever capture feeds it."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node

from lowering_tests.common.limits import MOST_NODES
from lowering_tests.errors import CaptureError
from lowering_tests.graph.aliasing import written_arguments, written_roots
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import bind, is_getitem, is_op, shortest_call, source_name
from lowering_tests.graph.source import has_source
from lowering_tests.graph.tensors import copy_tensors, is_scalar, scalar_dtype


class ProgramBuilder:
    def __init__(self, input_count: int) -> None:
        self._graph = Graph()
        self.inputs = [self._graph.placeholder(f"x{position}") for position in range(input_count)]
        self._constants: dict[Node, Any] = {}
        self._constant_nodes: dict[int, Node] = {}
        #: Source ops that were resolved from shapes.
        self.folded: list[str] = []

    def input(self) -> Node:
        self.inputs.append(self._graph.placeholder(f"x{len(self.inputs)}"))
        return self.inputs[-1]

    def constant(self, value: Any, meta: Mapping[str, Any] = {}) -> Node:
        """`meta` says how the module holds it, as `weight_meta` does."""
        if id(value) not in self._constant_nodes:
            node = self._constant_nodes[id(value)] = self._graph.get_attr(f"weight{len(self._constants)}")
            self._constants[node] = value
            node.meta.update(meta)
        return self._constant_nodes[id(value)]

    def call(self, target: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Node:
        kwargs = dict(kwargs or {})
        if len(self._graph.nodes) >= MOST_NODES:
            raise CaptureError(f"the graph has more than {MOST_NODES:,} nodes, which is the most that a check takes")
        if isinstance(target, OpOverload):
            args, kwargs = shortest_call(target, bind(target, args, kwargs))
        return self._graph.call_function(target, tuple(args), kwargs)

    def item(self, container: Node, index: int) -> Node:
        return self.call(operator.getitem, (container, index))

    def finish(self, outputs: Sequence[Any], keeps_unread_inputs: bool = True) -> Program:
        """Drops what no output or write needs, since an op whose result is never seen proves nothing."""
        results = [self._as_node(output) for output in outputs if isinstance(output, Node) or is_scalar(output)]
        live = self._live_nodes(results)
        self.inputs = [node for node in self.inputs if keeps_unread_inputs or node in live]
        dead = [node for node in self._graph.nodes if node not in live]
        self.folded += [source_name(node) for node in dead if is_op(node) and node.meta.get("from_shapes")]
        written = written_roots(self._graph)
        state = [node for node in self._constants if node in written and torch.is_tensor(self._constants[node])]

        graph = Graph()
        copies = {node: graph.placeholder(f"x{position}") for position, node in enumerate([*self.inputs, *state])}
        constants: dict[str, Any] = {}
        for node in state:
            copies[node].meta = {key: node.meta[key] for key in ("path", "holding") if key in node.meta}

        def copy_of(node: Node) -> Node:
            if node not in copies:
                name, value = f"weight{len(constants)}", self._constants[node]
                constants[name] = value.detach() if isinstance(value, torch.Tensor) and not has_source(value) else value
                copies[node] = graph.get_attr(name)
                copies[node].meta = node.meta
            return copies[node]

        def add(node: Node) -> None:
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), copy_of)
            copies[node] = graph.call_function(node.target, args, kwargs)  # type: ignore[arg-type]
            copies[node].meta = node.meta
            # A list never crosses from one group to the next, because its items follow it at once.
            for user in node.users:
                if is_getitem(user) and user in live:
                    add(user)

        for node in self._graph.nodes:
            if node.op == "call_function" and node in live and node not in copies:
                add(node)
        graph.output(tuple(map(copy_of, results)))
        return Program(graph, constants, copy_tensors(map(self._constants.get, state)), sorted(set(self.folded)))

    def _as_node(self, output: Any) -> Node:
        if isinstance(output, Node):
            return output
        # A size that the module returns: the backend still has to produce it.
        node = self.call(torch.ops.aten.scalar_tensor.default, (output,), {"dtype": scalar_dtype(output)})
        node.meta.update(source="prim::NumToTensor", from_shapes=True)
        return node

    def _live_nodes(self, results: Sequence[Node]) -> set[Node]:
        live = set(results)
        for node in reversed(self._graph.nodes):
            if node in live or (node.op == "call_function" and written_arguments(node)):
                live.update((node, *node.all_input_nodes))
        return live
