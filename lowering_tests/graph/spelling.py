"""A graph's calls as a person would write them, where that reaches the very same overload."""

import keyword
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.graph.dispatch import dispatched
from lowering_tests.graph.program import Values, resolve
from lowering_tests.graph.schema import bind, bound_arguments, shortest_call
from lowering_tests.graph.source import literal, statement
from lowering_tests.graph.tensors import is_plain

_OPERATORS = {
    "add": ("+", operator.add),
    "sub": ("-", operator.sub),
    "mul": ("*", operator.mul),
    "div": ("/", operator.truediv),
    "matmul": ("@", operator.matmul),
}


def expression(node: Node, names: Mapping[Node, str], values: Values) -> str:
    """`F.avg_pool2d(x, [2, 2], divisor_override=3)`. `values` are eager's, and may be empty."""
    op = node.target
    if not isinstance(op, OpOverload):
        return statement(node, names).partition(" = ")[2]
    args, kwargs = _required_and_named(node)
    if node.all_input_nodes and all(is_plain(values.get(source)) for source in node.all_input_nodes):
        with torch.inference_mode():
            # Stand-ins, since autograd would take a call on tensors from outside this mode apart.
            stand_ins = {
                source: torch.empty(values[source].shape, dtype=values[source].dtype) for source in node.all_input_nodes
            }
        wanted = _identity(op, resolve(bound_arguments(node), stand_ins))
        for function, text in _spellings(op, args, kwargs, names):
            reached = dispatched(function, resolve(args, stand_ins), resolve(kwargs, stand_ins))
            if reached and _identity(reached[0], bind(*reached)) == wanted:
                return text
    return f"torch.ops.{op}({_arguments(args, kwargs, names)})"


def _required_and_named(node: Node) -> tuple[list[Any], dict[str, Any]]:
    """The arguments that have no default, and by name those that differ from theirs."""
    op: Any = node.target
    arguments, defaults = bound_arguments(node), bind(op, (), {})
    required = [each.name for each in op._schema.arguments if not each.has_default_value() and not each.kwarg_only]
    positional = [each.name for each in op._schema.arguments if not each.kwarg_only]
    required = positional[: positional.index(required[-1]) + 1] if required else []
    named = {
        name: arguments[name]
        for name in positional[len(required) :]
        if literal(arguments[name]) != literal(defaults[name])
    }
    return [arguments[name] for name in required], named | shortest_call(op, arguments)[1]


def _identity(op: OpOverload, arguments: dict[str, Any]) -> str:
    return repr(
        (op, map_aggregate(shortest_call(op, arguments), lambda each: id(each) if torch.is_tensor(each) else each))
    )


def _spellings(
    op: OpOverload, args: list[Any], kwargs: dict[str, Any], names: Mapping[Node, str]
) -> Iterator[tuple[Callable[..., Any], str]]:
    name = op._schema.name.removeprefix("aten::")
    if name in _OPERATORS and len(args) == 2 and not kwargs:
        yield _OPERATORS[name][1], f"{literal(args[0], names)} {_OPERATORS[name][0]} {literal(args[1], names)}"
    # Only functions written in C++, which call one op and nothing else.
    method: Any = getattr(torch._C.TensorBase, name, None)
    as_method: list[tuple[Any, str]] = (
        [(method, f"{literal(args[0], names)}.{name}({_arguments(args[1:], kwargs, names)})")]
        if method and args and isinstance(args[0], Node)
        else []
    )
    yield from as_method * name.endswith("_")
    for prefix, home, bindings in (
        ("torch", torch, torch._C._VariableFunctions),
        ("torch.nn.functional", torch.nn.functional, torch._C._nn),
    ):
        function = getattr(home, name, None)
        if function is getattr(bindings, name, None) and callable(function):
            yield function, f"{prefix}.{name}({_arguments(args, kwargs, names)})"
    yield from as_method


def _arguments(args: list[Any], kwargs: dict[str, Any], names: Mapping[Node, str]) -> str:
    # `from`, an argument of `random_`, is no Python name.
    named = [
        f"**{{{key!r}: {literal(value, names)}}}" if keyword.iskeyword(key) else f"{key}={literal(value, names)}"
        for key, value in kwargs.items()
    ]
    return ", ".join([*(literal(each, names) for each in args), *named])
