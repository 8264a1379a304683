"""Hypotheses that an argument is ignored or misread, made from the schema of each op."""

from collections.abc import Iterator
from typing import Any

from torch._ops import OpOverload
from torch.fx import Node

from lowering_tests.diagnose.what_if import Hypothesis, Wrapper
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
                if parameter.name not in _NO_EFFECT:
                    yield from _about(node.target, parameter, given, defaults[parameter.name])


def _about(op: OpOverload, parameter: Any, given: Any, default: Any) -> Iterator[Hypothesis]:
    name, has_default = parameter.name, parameter.has_default_value()

    def misread(words: str, value: Any, is_guess: bool = False) -> Iterator[Hypothesis]:
        if repr(value) != repr(given):
            yield Hypothesis(words, _with_argument(op, name, value), is_guess=is_guess)

    def taken_as(words: object, value: Any) -> Iterator[Hypothesis]:
        return misread(f"takes {name} as {words}", value, is_guess=True)

    if has_default or str(parameter.real_type).startswith("Optional"):
        yield from misread(f"ignores {name}", default)
    if isinstance(given, bool):
        # False is what a flag is taken to be when nobody reads it.
        yield from misread(f"ignores {name}", False) if given and not has_default else taken_as(not given, not given)
    elif isinstance(given, int | float | str) or (given is None and "number" in str(parameter.type)):
        usual: list[Any] = [_USUAL[name]] if name in _USUAL else []
        for value in usual if isinstance(given, str) else [*usual, 0, 1]:
            if not (has_default and value == default):
                yield from taken_as(value, float(value) if isinstance(given, float) else value)
    elif isinstance(given, list | tuple) and given and all(isinstance(each, int | float) for each in given):
        for value in (False, True) if isinstance(given[0], bool) else (0, 1):
            yield from taken_as(value, [value] * len(given))
        yield from taken_as("0, 1 and so on", list(range(len(given))))
        yield from misread(f"uses only the first number of {name}", [given[0]] * len(given))


def _with_argument(op: OpOverload, name: str, value: Any) -> Wrapper:
    def wrap(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if node.target is not op:
            return call(node, args, kwargs)
        positional, keywords = shortest_call(op, bind(op, args, kwargs) | {name: value})
        return call(node, list(positional), keywords)

    return wrap
