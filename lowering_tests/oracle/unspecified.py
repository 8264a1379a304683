"""Results that PyTorch leaves open (the order of ties, random values) are checked by their properties."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Values, resolve
from lowering_tests.graph.schema import bound_arguments, is_getitem, op_name, shortest_call
from lowering_tests.oracle.precision import FULL, Precision

# A right generator fails one statistical test about once in this many.
_FALSE_ALARM_ODDS = 1e9
_COMPUTED_UNITS = 16


class Violation(Exception):
    """A result lacks a property that every right one has.

    It takes the words, and the property as a Python condition on `actual` and `expected`, for a reproducer.
    """


#: Takes a result of the right shape and type, and the backend's value of each output node. Raises `Violation`, or
#: returns a pair of tensors that must be equal within budget, or None if it has checked all there is.
Rule = Callable[[Tensor, Values], tuple[Tensor, Tensor] | None]


def _producer(node: Node) -> tuple[Node, int]:
    return (node.args[0], node.args[1]) if is_getitem(node) else (node, 0)  # type: ignore[return-value]


def _sibling(producer: Node, index: int, got: Values) -> Tensor | None:
    return next((got[user] for user in producer.users if user in got and user.args[1:] == (index,)), None)


def _open_order(node: Node, values: Values) -> dict[str, Any] | None:
    """The arguments of a sort or selection that may give ties in any order; None for any other node."""
    orders = facts(node).orders and isinstance(node.target, torch._ops.OpOverload)
    if not orders or "self" not in bound_arguments(node):
        return None
    arguments = resolve(bound_arguments(node), values)
    source = arguments["self"]
    if not torch.is_tensor(source) or not source.dim() or not source.numel() or source.is_quantized:
        return None
    return None if arguments.get("stable") or arguments.get("dim") is None else arguments


def order_flows_on(node: Node, eager: Values) -> bool:
    """Whether other nodes compute with an order that this one leaves open."""
    if (arguments := _open_order(node, eager)) is None:
        return False
    open_results = [node] if op_name(node) == "aten::argsort" else list(filter(is_getitem, node.users))
    if arguments.get("sorted") is not False:
        open_results = [each for each in open_results if each is node or each.args[1] == 1]
    return any(user.op != "output" for result in open_results for user in result.users)


def in_another_order(node: Node, values: Values, seed: int) -> Any:
    """A right result of such a node, with ties broken at random, and shuffled if it need not be sorted."""
    arguments, generator = resolve(bound_arguments(node), values), torch.Generator().manual_seed(seed)
    source, dim = arguments["self"], arguments["dim"]
    order = torch.randperm(source.shape[dim], generator=generator)
    args, kwargs = shortest_call(node.target, arguments | {"self": source.index_select(dim, order)})  # type: ignore[arg-type]
    result = node.target(*args, **kwargs)  # type: ignore[operator]
    if torch.is_tensor(result):
        return order[result]
    results = [result[0], order[result[1]]]
    if arguments.get("sorted") is False:
        shuffle = torch.randperm(results[0].shape[dim], generator=generator)
        results = [each.index_select(dim, shuffle) for each in results]
    return results


def unsorted_dim(output: Node, eager: Values) -> int | None:
    """If the output is the values of an unsorted `topk`, or is made from them elementwise: the dim of their order."""
    while len(output.all_input_nodes) == 1 and torch.Tag.pointwise in getattr(output.target, "tags", ()):
        output = output.all_input_nodes[0]
    node, index = _producer(output)
    arguments = _open_order(node, eager)
    return arguments["dim"] if arguments and index == 0 and arguments.get("sorted") is False else None


def ordering_rule(output: Node, eager: Values, precision: Precision = FULL) -> Rule | None:
    """For the indices of an unstable sort or selection."""
    node, index = _producer(output)
    if (arguments := _open_order(node, eager)) is None or (index == 0 and op_name(node) != "aten::argsort"):
        return None
    source, dim, unsorted = arguments["self"], arguments["dim"], arguments.get("sorted") is False
    expected = eager[output]

    def picked(indices: Tensor) -> Tensor:
        return source.gather(dim, indices if indices.dim() == source.dim() else indices.unsqueeze(dim))

    def rule(got: Tensor, outputs: Values) -> tuple[Tensor, Tensor]:
        if ((got < 0) | (got >= source.shape[dim])).any():
            raise Violation(
                f"an index lies outside a dimension of size {source.shape[dim]}",
                f"0 <= actual.min() and actual.max() < {source.shape[dim]}",
            )
        if got.dim() == source.dim() and (got.sort(dim).values.diff(dim=dim) == 0).any():
            raise Violation("an index is given twice", f"actual.sort({dim}).values.diff(dim={dim}).all()")
        if not unsorted:
            return picked(got), picked(expected)
        values = _sibling(node, 0, outputs)
        if values is not None and values.shape == got.shape and not _near(values, picked(got), precision).all():
            raise Violation("the values are not the ones at the indices", "torch.equal(actual, expected)")
        return picked(got).sort(dim).values, picked(expected).sort(dim).values

    return rule


def _near(one: Tensor, other: Tensor, precision: Precision) -> Tensor:
    rtol = 4 * torch.finfo(precision.inner(one.dtype)).eps if one.is_floating_point() else 0.0
    atol = torch.finfo(precision.range).tiny * rtol * precision.covers(one.dtype)
    return one.double().isclose(other.double(), rtol=rtol, atol=atol, equal_nan=True)


def _margin(count: int) -> float:
    """How far an empirical distribution may stray from the true one (Dvoretzky, Kiefer and Wolfowitz)."""
    return math.sqrt(math.log(2 * _FALSE_ALARM_ODDS) / (2 * max(count, 1)))


def _script_margin(count: int) -> float:
    """A shrunk case only just fails, so its script is keener. It fails a right backend once in thousands of runs."""
    return _margin(count) * 2 / 3


def _follows(got: Tensor, cdf: Callable[[Tensor], Tensor], source: str, name: str, coarseness: float) -> None:
    """`source` spells `cdf`, with `{}` for the values."""
    if not got.numel():
        return
    if not got.isfinite().all():
        raise Violation(f"values drawn from {name} are not all finite", "actual.isfinite().all()")
    ordered = got.flatten().double().sort().values
    distance = (cdf(ordered) - (torch.arange(len(ordered)) + 0.5) / len(ordered)).abs().max().item()
    if distance > _margin(len(ordered)) + coarseness:
        limit = _script_margin(len(ordered)) + coarseness
        shares = source.format("actual.flatten().double().sort().values")
        raise Violation(
            f"the values do not follow {name}: their distribution is {distance:.2f} away from it",
            f"({shares} - torch.linspace(0, 1, actual.numel())).abs().max() < {limit:.2g}",
        )


def _uniform(low: float, high: float) -> Rule:
    def rule(got: Tensor, _: Values) -> None:
        if ((got < low) | (got >= high)).any():
            raise Violation(f"values lie outside [{low}, {high})", f"{low} <= actual.min() and actual.max() < {high}")
        coarseness = torch.finfo(got.dtype).eps if got.is_floating_point() else 1 / (high - low)
        source, name = f"({{}} - {low}) / {high - low}", f"a uniform on [{low}, {high})"
        _follows(got, lambda values: (values - low) / (high - low), source, name, coarseness)

    return rule


def _normal(mean: float, std: float) -> Rule:
    def rule(got: Tensor, _: Values) -> None:
        source, coarseness = f"torch.special.ndtr(({{}} - {mean}) / {std})", torch.finfo(got.dtype).eps
        _follows(got, lambda values: torch.special.ndtr((values - mean) / std), source, "a normal", coarseness)
        # Far keener to a wrong scale than the whole distribution is (Laurent and Massart's bound).
        margin = math.sqrt(2) * _margin(got.numel())
        variance = ((got.double() - mean) / std).square().mean().item()
        if abs(variance - 1) > 2 * margin * (1 + margin) + 2 * coarseness:
            raise Violation(
                f"the values' standard deviation is {math.sqrt(variance) * std:.3g}, not {std:g}",
                f"abs(actual.double().std() / {std} - 1) < {_script_margin(got.numel()):.2g}",
            )

    return rule


def _permutation(got: Tensor, _: Values) -> None:
    ordered = torch.arange(len(got)).to(got.dtype)
    if not torch.equal(got.sort().values, ordered):
        raise Violation(
            f"the values are no permutation of 0 to {len(got) - 1}",
            "torch.equal(actual.sort().values, expected.sort().values)",
        )
    fixed_points = int((got == ordered).sum())
    if math.factorial(min(fixed_points, 20)) > _FALSE_ALARM_ODDS:
        raise Violation(
            f"{fixed_points} of {len(got)} values are left in place", "(actual == actual.sort().values).sum() < 13"
        )


def share_kept(kept: Tensor, p: float) -> None:
    share = kept.double().mean().item()
    if kept.numel() and abs(share - (1 - p)) > (_margin(kept.numel()) if 0 < p < 1 else 0):
        raise Violation(
            f"{share:.0%} of the elements are kept, where p={p} keeps {1 - p:.0%}",
            f"abs((actual != 0).double().mean() - {1 - p:g}) <= {_script_margin(kept.numel()) if 0 < p < 1 else 0:.2g}",
        )


def _dropout(node: Node, source: Tensor, p: float, precision: Precision) -> Rule:
    is_computed = any(each.op == "call_function" for each in node.all_input_nodes)

    def rule(got: Tensor, outputs: Values) -> None:
        scaled = source.double() * (1 / (1 - p) if p < 1 else 0.0)
        kept = _near(got, scaled, precision)
        if is_computed and source.numel():
            # The backend has rounded the input in its own way.
            largest = scaled.abs().nan_to_num(0.0, 0.0).max()
            kept |= (got - scaled).abs() <= _COMPUTED_UNITS * torch.finfo(precision.inner(got.dtype)).eps * largest
        dropped = (got == 0) | (got.isnan() & ~source.isfinite())
        if not (kept | dropped).all():
            raise Violation(
                f"an element is neither 0 nor the input over {1 - p:g}",
                "torch.allclose(actual * (expected != 0), expected * (actual != 0), rtol=0.01)"
                if p < 1
                else "not actual.any()",
            )
        clear = kept != dropped
        mask = _sibling(node, 1, outputs)
        if mask is not None and mask.shape == kept.shape and (mask.bool() != kept)[clear].any():
            raise Violation("the mask does not say which elements were kept", "")
        share_kept(kept[clear], p)

    return rule


def random_rule(output: Node, arguments_of: dict[Node, dict[str, Any]], precision: Precision = FULL) -> Rule | None:
    """`arguments_of` holds the arguments of each node that drew random numbers, as they were before it ran."""
    node, index = _producer(output)
    if node not in arguments_of:
        return None
    name, arguments = op_name(node).removeprefix("aten::"), arguments_of[node]
    if name in ("rand", "rand_like", "uniform"):
        return _uniform(arguments.get("from", 0), arguments.get("to", 1))
    if name in ("randint", "randint_like"):
        return _uniform(arguments.get("low", 0), arguments["high"])
    if name in ("randn", "randn_like", "normal"):
        mean, std = arguments.get("mean", 0.0), arguments.get("std", 1.0)
        return None if torch.is_tensor(mean) or torch.is_tensor(std) or not std else _normal(mean, std)
    if name == "randperm":
        return _permutation
    if name in ("dropout", "native_dropout"):
        if index == 1:
            return lambda got, _: share_kept(got, arguments["p"])
        return _dropout(node, arguments["input" if "input" in arguments else "self"], arguments["p"], precision)
    return None
