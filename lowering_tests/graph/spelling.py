"""A graph's calls as a person would write them, where that reaches the very same overload."""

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
from lowering_tests.graph.source import arguments_text, literal, statement
from lowering_tests.graph.tensors import is_plain

_OPERATORS = {
    "add": ("+", operator.add),
    "sub": ("-", operator.sub),
    "mul": ("*", operator.mul),
    "div": ("/", operator.truediv),
    "matmul": ("@", operator.matmul),
}
#: Where a function can come from, by the value of `meta["spelled_as"]`. Of two that hold it, the later one is named.
NAMESPACES = {"torch.nn.functional": torch.nn.functional, "torch": torch, "method": torch.Tensor}
_BINDINGS = {"torch.nn.functional": torch._C._nn, "torch": torch._C._VariableFunctions, "method": torch._C.TensorBase}


def expression(node: Node, names: Mapping[Node, str], values: Values) -> str:
    """`F.avg_pool2d(x, [2, 2], divisor_override=3)`. `values` are eager's, and may be empty."""
    op = node.target
    if not isinstance(op, OpOverload):
        return statement(node, names).partition(" = ")[2]
    args, kwargs = _required_and_named(node)
    if node.all_input_nodes and all(is_plain(values.get(source)) for source in node.all_input_nodes):
        with torch.inference_mode():
            # Stand-ins, since autograd would take a call on tensors from outside this mode apart.
            operands = {source: values[source] for source in node.all_input_nodes}
            stand_ins = {source: torch.empty(each.shape, dtype=each.dtype) for source, each in operands.items()}
        wanted = _identity(op, resolve(bound_arguments(node), stand_ins))
        for some_args, some_kwargs in (_with_bare_dim(op, args, kwargs), (args, kwargs)):
            for function, text in _spellings(node, some_args, some_kwargs, names):
                reached = dispatched(function, resolve(some_args, stand_ins), resolve(some_kwargs, stand_ins))
                if reached and _identity(reached[0], bind(*reached)) == wanted:
                    return text
    return f"torch.ops.{op}({arguments_text(args, kwargs, names)})"


def _required_and_named(node: Node) -> tuple[list[Any], dict[str, Any]]:
    """The arguments that have no default, and by name those that differ from theirs."""
    op: Any = node.target
    arguments, defaults = bound_arguments(node), bind(op, (), {})
    required = [each.name for each in op._schema.arguments if not each.has_default_value() and not each.kwarg_only]
    positional = [each.name for each in op._schema.arguments if not each.kwarg_only]
    required = positional[: positional.index(required[-1]) + 1] if required else []
    optional = positional[len(required) :]
    named = {name: arguments[name] for name in optional if literal(arguments[name]) != literal(defaults[name])}
    return [arguments[name] for name in required], named | shortest_call(op, arguments)[1]


def _identity(op: OpOverload, arguments: dict[str, Any]) -> str:
    call = map_aggregate(shortest_call(op, arguments), lambda each: id(each) if torch.is_tensor(each) else each)
    return repr((op, call))


def _with_bare_dim(op: OpOverload, args: list[Any], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """People write `mean(-1)`, where the graph has `mean([-1])`."""

    def bare(name: str, value: Any) -> Any:
        return value[0] if name == "dim" and isinstance(value, list | tuple) and len(value) == 1 else value

    positional = [bare(each.name, value) for each, value in zip(op._schema.arguments, args, strict=False)]
    return positional, {name: bare(name, value) for name, value in kwargs.items()}


def _spellings(
    node: Node, args: list[Any], kwargs: dict[str, Any], names: Mapping[Node, str]
) -> Iterator[tuple[Callable[..., Any], str]]:
    """The likeliest first."""
    name, seen = node.target._schema.name.removeprefix("aten::"), node.meta.get("spelled_as")  # type: ignore[union-attr]
    # An operator calls the method, so the two cannot be told apart.
    if name in _OPERATORS and len(args) == 2 and not kwargs and seen in (None, "method"):
        yield _OPERATORS[name][1], f"{literal(args[0], names)} {_OPERATORS[name][0]} {literal(args[1], names)}"
    first = seen or ("method" if name.endswith("_") else "torch")
    for spelling in dict.fromkeys([first, "torch", "torch.nn.functional", "method"]):
        function = getattr(NAMESPACES[spelling], name, None)
        # One that is written in Python may call further ops, unless the module has got this op from it.
        if function is None or (spelling != seen and function is not getattr(_BINDINGS[spelling], name, None)):
            continue
        if spelling != "method":
            yield function, f"{spelling}.{name}({arguments_text(args, kwargs, names)})"
        elif args and isinstance(args[0], Node):
            yield function, f"{literal(args[0], names)}.{name}({arguments_text(args[1:], kwargs, names)})"
