"""Runs TorchScript statements: containers and control flow in Python, ops through `torch.ops`."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from lowering_tests.capture.script_ir import Block, Statement
from lowering_tests.common.limits import MOST_OPS, TOO_MANY_OPS
from lowering_tests.errors import CaptureError
from lowering_tests.graph.schema import decode_enum, shortest_call


def _in_place(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(container: Any, *args: Any) -> Any:
        method(container, *args)
        return container

    return call


def _raise(message: str, *_: Any) -> None:
    raise CaptureError(f"the scripted code raises before it reaches an op: {message}")


_STRUCTURE: dict[str, Callable[..., Any]] = {
    "prim::ListConstruct": lambda *items: list(items),
    "prim::TupleConstruct": lambda *items: items,
    "prim::DictConstruct": lambda *flat: dict(zip(flat[::2], flat[1::2], strict=True)),
    "prim::TupleIndex": operator.getitem,
    "prim::unchecked_cast": lambda value: value,
    "prim::data": lambda value: value,
    "aten::_unwrap_optional": lambda value: value,
    "prim::Uninitialized": lambda: None,
    "prim::RaiseException": _raise,
    "prim::Print": lambda *_: None,
    "aten::warn": lambda *_: None,
    "aten::format": lambda text, *values: text.format(*values),
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
}
# These apply where the first argument is a container: torch's own would work on a copy, and only on real tensors.
_CONTAINERS: dict[str, Callable[..., Any]] = {
    "aten::__getitem__": operator.getitem,
    "aten::len": len,
    "aten::list": list,
    "aten::copy": lambda container: container.copy(),
    "aten::add": lambda one, other: [*one, *other],
    "aten::add_": operator.iadd,
    "aten::mul": operator.mul,
    "aten::slice": lambda items, start, end, step: items[start:end:step],
    "aten::append": _in_place(list.append),
    "aten::extend": list.extend,
    "aten::insert": list.insert,
    "aten::reverse": list.reverse,
    "aten::pop": lambda container, *key: container.pop(*key),
    "aten::_set_item": _in_place(operator.setitem),
    "aten::keys": list,
    "aten::values": lambda mapping: list(mapping.values()),
    "aten::items": lambda mapping: list(mapping.items()),
}
_UNPACKING = ("prim::ListUnpack", "prim::TupleUnpack")


class Walker:
    """Runs statements on real values. A subclass records them instead."""

    def __init__(self, variables: dict[int, Any]) -> None:
        self.variables = variables

    def run_block(self, block: Block, inputs: Sequence[Any]) -> list[Any]:
        self.variables.update(zip(block.inputs, inputs, strict=True))
        for statement in block.statements:
            results = self.run_statement(statement, [self.variables[each] for each in statement.inputs])
            self.variables.update(zip(statement.outputs, results, strict=True))
        return [self.variables[each] for each in block.outputs]

    def run_statement(self, statement: Statement, inputs: list[Any]) -> Sequence[Any]:
        kind = statement.kind
        if kind == "prim::If":
            return self.branch(statement, inputs[0])
        if kind == "prim::Loop":
            return self.loop(statement, 0, inputs)
        if kind in _UNPACKING:
            return inputs[0]
        if kind == "prim::isinstance":
            return [_type_name(self.concrete(inputs[0])) in {name.rstrip("]") for name in statement.types}]
        if kind in _STRUCTURE:
            result = _STRUCTURE[kind](*inputs)
        elif kind in _CONTAINERS and isinstance(inputs[0], list | tuple | dict):
            result = _CONTAINERS[kind](inputs[0], *(self.key(kind, each) for each in inputs[1:]))
        elif op := statement.op:
            parameters = op._schema.arguments
            arguments = {each.name: decode_enum(each, value) for each, value in zip(parameters, inputs, strict=True)}
            result = self.call(op, *shortest_call(op, arguments))
        else:
            raise CaptureError(f"the TorchScript node {kind} has no counterpart in an FX graph")
        return [result] * len(statement.outputs) if len(statement.outputs) < 2 else result

    def call(self, op: torch._ops.OpOverload, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        return op(*args, **kwargs)

    def concrete(self, value: Any) -> Any:
        return value

    def key(self, kind: str, value: Any) -> Any:
        """An argument of a container op."""
        return value

    def branch(self, statement: Statement, condition: Any) -> Sequence[Any]:
        return self.run_block(statement.blocks[0 if self.concrete(condition) else 1], [])

    def loop(self, statement: Statement, iteration: int, inputs: Sequence[Any]) -> Sequence[Any]:
        limit, condition, *carried = inputs
        while not self.is_data_dependent([limit, condition]):
            if iteration >= self.concrete(limit) or not self.concrete(condition):
                return carried
            if iteration >= MOST_OPS:
                raise CaptureError(TOO_MANY_OPS)
            condition, *carried = self.run_block(statement.blocks[0], [iteration, *carried])
            iteration += 1
        return self.leave_in_eager(statement, iteration, [limit, condition, *carried])

    def is_data_dependent(self, value: Any) -> bool:
        return False

    def leave_in_eager(self, statement: Statement, iteration: int, inputs: Sequence[Any]) -> Sequence[Any]:
        raise NotImplementedError


def _type_name(value: Any) -> str:
    if isinstance(value, list):
        return f"{_type_name(value[0]) if value else 'int'}["
    return "Tensor" if isinstance(value, torch.Tensor) else type(value).__name__


@dataclass(eq=False)
class EagerControlFlow:
    """A node's target for an `if` or a loop that depends on data. It stays in eager, with all the ops inside it."""

    statement: Statement
    #: How many iterations of a loop were unrolled before its condition came to depend on data.
    iteration: int
    __name__ = "control_flow"

    @property
    def inner_ops(self) -> list[str]:
        """The ops inside it that give tensors."""
        ops = filter(None, (statement.op for statement in self.statement.walk()))
        return [op._schema.name for op in ops if any("Tensor" in str(each.type) for each in op._schema.returns)]

    @property
    def writes(self) -> bool:
        return any(statement.op and statement.op._schema.is_mutable for statement in self.statement.walk())

    def __call__(self, inputs: list[Any], free: list[Any]) -> list[Any]:
        walker = Walker(dict(zip(self.statement.free_variables(), free, strict=True)))
        if self.statement.kind == "prim::If":
            return list(walker.branch(self.statement, inputs[0]))
        return list(walker.loop(self.statement, self.iteration, inputs))
