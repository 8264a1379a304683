"""Pickles programs and tensors for the trip to the backend's process, with their strides and shared memory."""

import io
import pickle
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate, map_arg

from lowering_tests.graph.branches import COND
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import find_overload
from lowering_tests.graph.tensors import is_plain, storage_id


class _Reference(int):
    """A node, by its position in the graph."""


class _Memory:
    """One storage's bytes. Pickle keeps one copy however many tensors view it."""

    def __init__(self, storage: torch.UntypedStorage) -> None:
        self.bytes = torch.empty(0, dtype=torch.uint8).set_(storage)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load_storage, (self.bytes.numpy(),)


def _load_storage(data: Any) -> torch.UntypedStorage:
    # The copy is aligned as torch aligns, and can be resized.
    return torch.from_numpy(data).clone().untyped_storage()


def _load_tensor(storage: torch.UntypedStorage, dtype: torch.dtype, *geometry: Any) -> torch.Tensor:
    return torch.empty(0, dtype=dtype).set_(storage, *geometry)


def _load_program(rows: list[tuple[Any, ...]], *fields: Any) -> Program:
    graph = Graph()
    nodes: list[Node] = []
    for op, target, name, arguments, meta in rows:
        args, kwargs = map_aggregate(arguments, lambda item: nodes[item] if isinstance(item, _Reference) else item)
        nodes.append(graph.create_node(op, target, args, kwargs, name))
        nodes[-1].meta.update(meta)
    return Program(graph, *fields)


def _load_cond() -> Any:
    return COND


def _load_branch(program: Program) -> GraphModule:
    return GraphModule(program.constants, program.graph)


def _rows(graph: Graph) -> list[tuple[Any, ...]]:
    references = {node: _Reference(position) for position, node in enumerate(graph.nodes)}
    return [
        (node.op, node.target, node.name, map_arg((node.args, node.kwargs), references.get), _kept_meta(node))
        for node in graph.nodes
    ]


def _kept_meta(node: Node) -> dict[str, str]:
    return {key: node.meta[key] for key in ("source", "label") if key in node.meta}


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=pickle.HIGHEST_PROTOCOL)
        self._memories: dict[int, _Memory] = {}

    def reducer_override(self, value: Any) -> Any:
        if is_plain(value):
            if storage_id(value) not in self._memories:
                self._memories[storage_id(value)] = _Memory(value.untyped_storage())
            geometry = value.storage_offset(), tuple(value.shape), value.stride()
            return _load_tensor, (self._memories[storage_id(value)], value.dtype, *geometry)
        if isinstance(value, OpOverload):
            return find_overload, (value._schema.name, value._schema.overload_name)
        if value is COND:
            return _load_cond, ()
        if isinstance(value, GraphModule):
            constants = {node.target: getattr(value, node.target) for node in value.graph.find_nodes(op="get_attr")}
            return _load_branch, (Program(value.graph, constants),)
        if isinstance(value, Program):
            derivation = value.derivation if value.is_trained else None
            return _load_program, (_rows(value.graph), value.constants, value.state, value.folded, derivation)
        if isinstance(value, torch.memory_format | torch.layout):
            return _torch_constant, (str(value).removeprefix("torch."),)
        return NotImplemented


def _torch_constant(name: str) -> Any:
    return getattr(torch, name)


def dumps(value: Any) -> bytes:
    """`pickle.loads` reads the result."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
