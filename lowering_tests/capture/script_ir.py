"""A TorchScript graph as plain data, which can be walked, and pickled, without TorchScript."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from lowering_tests.graph.schema import find_overload

_NO_SCHEMA = "(no schema)"


@dataclass
class Statement:
    kind: str
    schema: str
    inputs: list[int]
    outputs: list[int]
    blocks: list["Block"]
    #: The types that `prim::isinstance` asks about.
    types: tuple[str, ...] = ()

    @property
    def op(self) -> torch._ops.OpOverload | None:
        return _overload(self.schema)

    def walk(self) -> Iterator["Statement"]:
        yield self
        for block in self.blocks:
            for statement in block.statements:
                yield from statement.walk()

    def free_variables(self) -> list[int]:
        """The variables that it reads and does not define."""
        read: set[int] = set()
        defined: set[int] = set()
        for statement in self.walk():
            read.update(statement.inputs, *(block.outputs for block in statement.blocks))
            defined.update(statement.outputs, *(block.inputs for block in statement.blocks))
        return sorted(read - defined)


@dataclass
class Block:
    inputs: list[int]
    statements: list[Statement]
    outputs: list[int]


@functools.cache
def _overload(schema: str) -> torch._ops.OpOverload | None:
    if schema == _NO_SCHEMA:
        return None
    name, _, overload = schema.partition("(")[0].partition(".")
    return find_overload(name, overload)


def read_graph(graph: Any, module: Any) -> tuple[Block, dict[int, Any]]:
    """The graph without its `self` input, and the values of its constants and attributes by variable."""
    constants: dict[int, Any] = {}
    if module is not None:
        constants[next(graph.inputs()).unique()] = module
    block = _read_block(graph, constants, {})
    block.inputs = block.inputs[module is not None :]
    return block, constants


def _read_block(block: Any, constants: dict[int, Any], attributes: dict[tuple[int, str], Any]) -> Block:
    statements = []
    for node in block.nodes():
        kind = node.kind()
        inputs, outputs = _variables(node.inputs()), _variables(node.outputs())
        if kind == "prim::Constant":
            is_function = node.output().type().kind() == "FunctionType"
            constants[outputs[0]] = None if is_function else node.output().toIValue()
        elif kind == "prim::GetAttr" and inputs[0] in constants:
            # Each read makes a new Python object, and two reads of one attribute must give one constant.
            owner, name = constants[inputs[0]], node.s("name")
            if (id(owner), name) not in attributes:
                attributes[id(owner), name] = owner.getattr(name) if hasattr(owner, "getattr") else getattr(owner, name)
            constants[outputs[0]] = attributes[id(owner), name]
        else:
            blocks = [_read_block(inner, constants, attributes) for inner in node.blocks()]
            types = tuple(str(node).partition("types=[")[2].partition("]](")[0].split(", ")) if "isinst" in kind else ()
            statements.append(Statement(kind, node.schema(), inputs, outputs, blocks, types))
    return Block(_variables(block.inputs()), statements, _variables(block.outputs()))


def _variables(values: Any) -> list[int]:
    return [value.unique() for value in values]
