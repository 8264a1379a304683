"""Pickles programs and tensors, with their strides and shared memory, for the backend's process or for a file."""

import ctypes
import functools
import io
import marshal
import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import torch
from torch._ops import OpOverload, OpOverloadPacket
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_aggregate, map_arg

from lowering_tests.errors import summarize
from lowering_tests.graph import custom_ops
from lowering_tests.graph.branches import COND
from lowering_tests.graph.memory import make_room_for, new_storage
from lowering_tests.graph.program import Program, lasting_meta
from lowering_tests.graph.schema import find_overload
from lowering_tests.graph.tensors import is_plain
from lowering_tests.graph.weights import constants_of


class CannotSend(Exception):
    """The value holds something that cannot go to another process."""


@dataclass
class _Branch:
    """One of `torch.cond`. A user's own `GraphModule` is pickled as FX does it."""

    module: GraphModule

    def __reduce__(self) -> Any:
        return _load_branch, (Program(self.module.graph, constants_of(self.module)),)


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


def _load_packet(namespace: str, name: str) -> OpOverloadPacket:
    return getattr(getattr(torch.ops, namespace), name)


def _load_cond() -> Any:
    return COND


def _load_branch(program: Program) -> GraphModule:
    return GraphModule(program.constants, program.graph)


def _rows(graph: Graph) -> list[tuple[Any, ...]]:
    references = {node: _Reference(position) for position, node in enumerate(graph.nodes)}
    return [
        (node.op, node.target, node.name, map_arg((node.args, node.kwargs), references.get), lasting_meta(node))
        for node in graph.nodes
    ]


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=pickle.HIGHEST_PROTOCOL)
        #: By identity, each with its number. Their bytes follow the pickle, straight from where they lie.
        self.storages: dict[int, tuple[int, torch.UntypedStorage]] = {}
        self.by_value: list[ModuleType] = []

    @functools.cached_property
    def _running(self) -> set[str]:
        return custom_ops.running_files()

    def persistent_id(self, value: Any) -> int | None:
        if not isinstance(value, torch.UntypedStorage):
            return None
        return self.storages.setdefault(value._cdata, (len(self.storages), value))[0]

    def reducer_override(self, value: Any) -> Any:
        if type(value) is torch.Tensor and is_plain(value):
            geometry = value.storage_offset(), tuple(value.shape), value.stride()
            return _load_tensor, (value.untyped_storage(), value.dtype, *geometry)
        if isinstance(value, OpOverload):
            return find_overload, (value._schema.name, value._schema.overload_name)
        if isinstance(value, torch.library.CustomOpDef):
            return custom_ops.definition_of, (value._qualname, custom_ops.homes_of(value))
        if isinstance(value, OpOverloadPacket):
            return _load_packet, tuple(value._qualified_op_name.split("::"))
        if value is COND:
            return _load_cond, ()
        if isinstance(value, Program):
            derivation = value.derivation if value.is_trained else None
            held = value.constants.items()
            constants = {name: _Branch(each) if isinstance(each, GraphModule) else each for name, each in held}
            fields = constants, value.state, value.folded, derivation
            return _load_program, (_rows(value.graph), *fields)
        if isinstance(value, torch.memory_format | torch.layout):
            return _torch_constant, (str(value).removeprefix("torch."),)
        if isinstance(value, CodeType):
            # cloudpickle would drop the file's name, which graph breaks and tracebacks show.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, type | FunctionType):
            self._send_by_value_if_need_be(sys.modules.get(value.__module__))
        return super().reducer_override(value)

    def _send_by_value_if_need_be(self, module: ModuleType | None) -> None:
        """The other process cannot import some modules by their names, and must not run a user's script again."""
        if not module or module in self.by_value or module.__name__.partition(".")[0] in ("torch", "lowering_tests"):
            return
        if custom_ops.is_loose(module) or vars(module).get("__file__") in self._running:
            self.by_value.append(module)
            cloudpickle.register_pickle_by_value(module)
            # Dynamo would import the module of that `__name__`, to look a function's globals up there.
            self.globals_ref[id(vars(module))] = {"__file__": getattr(module, "__file__", "")}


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


def packed(value: Any, known: Sequence[torch.UntypedStorage] = ()) -> Message:
    """`known` are the storages of the message that this one answers, which stay where they are."""
    pickler = _Pickler(file := io.BytesIO())
    pickler.storages = {storage._cdata: (number, storage) for number, storage in enumerate(known)}
    try:
        pickler.dump(value)
    except Exception as error:
        raise CannotSend(summarize(error)) from error
    finally:
        for module in pickler.by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return Message(file.getvalue(), [storage for _, storage in pickler.storages.values()][len(known) :])


def send(connection: Connection, message: Message) -> None:
    connection.send((message.pickled, [storage.nbytes() for storage in message.storages]))
    with open(connection.fileno(), "wb", closefd=False) as stream:
        stream.writelines(map(_bytes_of, message.storages))


def receive(connection: Connection) -> Message:
    pickled, sizes = connection.recv()
    make_room_for(sum(sizes))
    storages = list(map(new_storage, sizes))
    for rest in map(_bytes_of, storages):
        while rest:
            if not (count := os.readv(connection.fileno(), [rest])):
                raise EOFError
            rest = rest[count:]
    return Message(pickled, storages)
