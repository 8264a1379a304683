"""Hypotheses that an argument is ignored or misread, made from the schema of each op."""

from collections.abc import Iterator
from typing import Any

from torch._ops import OpOverload
from torch.fx import Node

from lowering_tests.engine.what_if import Hypothesis, Wrapper
from lowering_tests.graph.program import Program, Step
from lowering_tests.graph.schema import bind, bound_arguments, shortest_call

# What a backend is likely to assume for a number that has no default, beside 0 and 1.
_USUAL = {"eps": 1e-5, "momentum": 0.1, "reduce": "sum", "exponent": 2, "dim": -1}
_NO_EFFECT = ("device", "layout", "pin_memory", "memory_format", "non_blocking", "generator")


def about_arguments(program: Program) -> Iterator[Hypothesis]:
    """For each argument of each op, that it is ignored or read only in part."""
    for node in program.ops:
        if isinstance(node.target, OpOverload):
            defaults = bind(node.target, (), {})
            for parameter, given in zip(node.target._schema.arguments, bound_arguments(node).values(), strict=True):
                for name, value in (
                    () if parameter.name in _NO_EFFECT else _misreadings(parameter, given, defaults[parameter.name])
                ):
                    if repr(value) != repr(given):
                        yield Hypothesis(name, _with_argument(node.target, parameter.name, value))


def _misreadings(parameter: Any, given: Any, default: Any) -> Iterator[tuple[str, Any]]:
    name = parameter.name
    if parameter.has_default_value() or str(parameter.real_type).startswith("Optional"):
        yield f"ignores {name}", default
    if isinstance(given, bool):
        # False is what a flag is taken to be when nobody reads it.
        yield (
            f"ignores {name}" if given and not parameter.has_default_value() else f"takes {name} as {not given}",
            not given,
        )
    elif isinstance(given, int | float | str) or (given is None and "number" in str(parameter.type)):
        kind: Any = float if isinstance(given, float) else lambda value: value
        for value in [_USUAL.get(name)] * (name in _USUAL) + [0, 1] * (not isinstance(given, str)):
            if not (parameter.has_default_value() and value == default):
                yield f"takes {name} as {value}", kind(value)
    elif isinstance(given, list | tuple) and given and all(isinstance(each, int | float) for each in given):
        for value in (False, True) if isinstance(given[0], bool) else (0, 1):
            yield f"takes {name} as {value}", [value] * len(given)
        yield f"takes {name} as 0, 1 and so on", list(range(len(given)))
        yield f"uses only the first number of {name}", [given[0]] * len(given)


def _with_argument(op: OpOverload, name: str, value: Any) -> Wrapper:
    def wrap(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if node.target is not op:
            return call(node, args, kwargs)
        positional, keywords = shortest_call(op, bind(op, args, kwargs) | {name: value})
        return call(node, list(positional), keywords)

    return wrap
