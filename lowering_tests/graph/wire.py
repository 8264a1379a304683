"""Pickles programs and tensors, with their strides and shared memory, for the backend's process or for a file."""

import ctypes
import io
import os
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate, map_arg

from lowering_tests.graph.branches import COND
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import find_overload
from lowering_tests.graph.tensors import is_plain


class _Reference(int):
    """A node, by its position in the graph."""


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


def _kept_meta(node: Node) -> dict[str, Any]:
    return {key: node.meta[key] for key in ("source", "label", "parameter", "from_shapes") if key in node.meta}


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=pickle.HIGHEST_PROTOCOL)
        #: By identity, each with its number. Their bytes follow the pickle, straight from where they lie.
        self.storages: dict[int, tuple[int, torch.UntypedStorage]] = {}

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, torch.UntypedStorage):
            return None
        return self.storages.setdefault(value._cdata, (len(self.storages), value))[0]

    def reducer_override(self, value: Any) -> Any:
        if is_plain(value):
            geometry = value.storage_offset(), tuple(value.shape), value.stride()
            return _load_tensor, (value.untyped_storage(), value.dtype, *geometry)
        if isinstance(value, OpOverload):
            return find_overload, (value._schema.name, value._schema.overload_name)
        if value is COND:
            return _load_cond, ()
        if isinstance(value, GraphModule):
            constants = {node.target: getattr(value, node.target) for node in value.graph.find_nodes(op="get_attr")}
            return _load_branch, (Program(value.graph, constants),)
        if isinstance(value, Program):
            derivation = value.derivation if value.is_trained else None
            fields = value.constants, value.state, value.folded, derivation, value.traced
            return _load_program, (_rows(value.graph), *fields)
        if isinstance(value, torch.memory_format | torch.layout):
            return _torch_constant, (str(value).removeprefix("torch."),)
        return NotImplemented


def _torch_constant(name: str) -> Any:
    return getattr(torch, name)


@dataclass
class Message:
    pickled: bytes
    storages: list[torch.UntypedStorage]

    def load(self, known: Sequence[torch.UntypedStorage] = ()) -> Any:
        unpickler = _Unpickler(io.BytesIO(self.pickled))
        unpickler.storages = [*known, *self.storages]
        return unpickler.load()


class _Unpickler(pickle.Unpickler):
    storages: list[torch.UntypedStorage]

    def persistent_load(self, number: int) -> torch.UntypedStorage:
        return self.storages[number]


def _bytes_of(storage: torch.UntypedStorage) -> memoryview:
    # Not through `.numpy()`, after which a storage could never be resized.
    size = storage.nbytes()
    return memoryview((ctypes.c_char * size).from_address(storage.data_ptr()) if size else bytearray()).cast("B")


def _message(value: Any, known: Sequence[torch.UntypedStorage] = ()) -> Message:
    pickler = _Pickler(file := io.BytesIO())
    pickler.storages = {storage._cdata: (number, storage) for number, storage in enumerate(known)}
    pickler.dump(value)
    return Message(file.getvalue(), [storage for _, storage in pickler.storages.values()][len(known) :])


def dumps(value: Any) -> bytes:
    message = _message(value)
    return pickle.dumps((message.pickled, [bytes(_bytes_of(storage)) for storage in message.storages]))


def loads(data: bytes) -> Any:
    pickled, contents = pickle.loads(data)
    storages = [torch.UntypedStorage(len(content)) for content in contents]
    for storage, content in zip(storages, contents, strict=True):
        _bytes_of(storage)[:] = content
    return Message(pickled, storages).load()


def send(connection: Connection, value: Any, known: Sequence[torch.UntypedStorage] = ()) -> list[torch.UntypedStorage]:
    """Returns the storages that it has sent. `known` are those of the message that this one answers, which stay."""
    message = _message(value, known)
    connection.send((message.pickled, [storage.nbytes() for storage in message.storages]))
    with open(connection.fileno(), "wb", closefd=False) as stream:
        stream.writelines(map(_bytes_of, message.storages))
    return message.storages


def receive(connection: Connection) -> Message:
    pickled, sizes = connection.recv()
    storages = list(map(torch.UntypedStorage, sizes))
    for rest in map(_bytes_of, storages):
        while rest:
            if not (count := os.readv(connection.fileno(), [rest])):
                raise EOFError
            rest = rest[count:]
    return Message(pickled, storages)
