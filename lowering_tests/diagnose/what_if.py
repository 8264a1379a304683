"""What a hypothesis is, and the parts from which one is made. It wraps the call of each op in eager."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.graph.aliasing import written_arguments
from lowering_tests.graph.program import Step
from lowering_tests.graph.schema import bind, is_in_place, op_name
from lowering_tests.graph.tensors import identical, is_integer, is_plain

#: Takes what would compute the node, the node, and its arguments.
Wrapper = Callable[[Step, Node, list[Any], dict[str, Any]], Any]
Change = Callable[[Any], Any]


@dataclass(frozen=True)
class Hypothesis:
    #: Completes a sentence that starts with the op's name.
    name: str
    wrap: Wrapper
    #: The backend's results are rounded to this type, in a way of its own.
    precision: torch.dtype | None = None
    #: It gives noise that nobody can predict, so only the size of the error can be compared.
    is_unstable: bool = False
    #: It says that an argument is taken for some value, which can fit a small result by chance.
    is_guess: bool = False


def same(value: Any) -> Any:
    return value


def carries_writes(node: Node) -> bool:
    """Whether it is a view in a graph that writes. Other values would be a copy, which is a hypothesis of its own."""
    return getattr(node.target, "is_view", False) and any(map(written_arguments, node.graph.nodes))


def around(before: Change = same, after: Change = same, only: Callable[[Node], bool] = bool) -> Wrapper:
    """Changes each operand on its way in, and each result on its way out."""

    def wrap(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if not op_name(node) or not only(node) or carries_writes(node):
            return call(node, args, kwargs)
        changed_args, changed_kwargs = map_aggregate((args, kwargs), before)
        return stored(node, args, map_aggregate(call(node, list(changed_args), dict(changed_kwargs)), after))

    return wrap


def instead(**formulas: Callable[..., Any]) -> Wrapper:
    """Computes each named op by a formula, which takes the schema's arguments by name, and `x` for the first."""

    def wrap(call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        formula = formulas.get(op_name(node).removeprefix("aten::").removeprefix("_"))
        if formula is None or not isinstance(node.target, OpOverload):
            return call(node, args, kwargs)
        arguments = bind(node.target, args, kwargs)
        result = formula(arguments.pop(next(iter(arguments))), **arguments)
        return call(node, args, kwargs) if result is None else stored(node, args, result)

    return wrap


def stored(node: Node, args: list[Any], result: Any) -> Any:
    in_place = is_in_place(node) and torch.is_tensor(result)
    return args[0].copy_(result) if in_place and result is not args[0] else result


def _if_changed(x: Tensor, changed: Tensor) -> Tensor:
    """A copy would lose writes and strides, which is another hypothesis."""
    return x if identical(x, changed) else changed


def floats(change: Change, dtype: torch.dtype | None = None) -> Change:
    return lambda x: (
        _if_changed(x, change(x)) if is_plain(x) and x.is_floating_point() and dtype in (None, x.dtype) else x
    )


def integers(change: Change) -> Change:
    return lambda x: _if_changed(x, change(x).to(x.dtype)) if is_plain(x) and is_integer(x) else x


def saturated(values: Tensor, dtype: torch.dtype) -> Tensor:
    limits = torch.iinfo(dtype)
    inside = values.nan_to_num(0).clamp(limits.min, limits.max).to(dtype)
    # The largest integer may round up as a float, and then wrap.
    return inside.masked_fill(values >= limits.max, limits.max) if values.is_floating_point() else inside
