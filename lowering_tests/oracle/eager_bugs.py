"""Finds the calls on which eager disagrees with itself, and runs those on dense copies of their operands.

Values do not depend on where they lie in memory. Where eager's do, its kernel has misread a layout.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.graph.aliasing import aliased_arguments, written_arguments
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program, call_target
from lowering_tests.graph.schema import bind, op_name
from lowering_tests.graph.tensors import describe, identical, is_plain, tensors_in, whole_storage
from lowering_tests.oracle.rounding import is_inexact

# What lies around an operand in a probe. It fits every integer type.
_POISON = 113


@dataclass(frozen=True)
class EagerBug:
    #: The op and its strided operands, in words.
    call: str
    #: Those of eager's own results, which later views rely on.
    strides: Sequence[tuple[int, ...]]


def find_eager_bugs(program: Program, inputs: Sequence[Tensor]) -> dict[Node, EagerBug]:
    bugs: dict[Node, EagerBug] = {}

    def step(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if bug := _probe(node, args, kwargs):
            bugs[node] = bug
        return call_around(bugs, node, args, kwargs)

    # A graph that raises here has done so before, and has been reported.
    with contextlib.suppress(Exception), torch.random.fork_rng(devices=[]):
        program.evaluate(inputs, step)
    return bugs


def call_around(bugs: Mapping[Node, EagerBug], node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """`call_target`, with dense operands for the nodes that have a bug."""
    if node not in bugs:
        return call_target(node, args, kwargs)
    result, written = _on_copies(node, args, kwargs, _dense)
    for target, copy in written:
        target.copy_(copy)
        if result is copy:
            return target
    strides = iter(bugs[node].strides)

    def as_in_eager(value: Any) -> Any:
        if not is_plain(value):
            return value
        return torch.empty_strided(value.shape, next(strides), dtype=value.dtype).copy_(value)

    return [as_in_eager(each) for each in result] if isinstance(result, list | tuple) else as_in_eager(result)


def _probe(node: Node, args: list[Any], kwargs: dict[str, Any]) -> EagerBug | None:
    operands = list(tensors_in([*args, *kwargs.values()]))
    strided = [each for each in operands if is_plain(each) and not each.is_contiguous()]
    if not strided or not all(map(is_plain, operands)) or not _depends_on_values_alone(node, args, kwargs):
        return None
    try:
        runs = [_on_copies(node, args, kwargs, copy) for copy in (_amid_poison, _dense)]
    except Exception:  # Some kernels insist on a layout.
        return None
    as_given, dense = (list(tensors_in([result, [copy for _, copy in written]])) for result, written in runs)
    # The indices of equal elements may well depend on the layout.
    compared = 1 if facts(node).orders or facts(node).picks else len(dense)
    if not any(_differ(*pair, operands) for pair in zip(as_given[:compared], dense, strict=False)):
        return None
    layouts = " and ".join(f"{describe(each)} with strides {list(each.stride())}" for each in strided)
    strides = [
        (theirs if theirs.shape == ours.shape and not _may_overlap_itself(theirs) else ours).stride()
        for theirs, ours in zip(as_given, dense, strict=True)
        if is_plain(ours)
    ]
    return EagerBug(f"{op_name(node).removeprefix('aten::')} of {layouts}", strides)


def _may_overlap_itself(tensor: Tensor) -> bool:
    """Such a layout cannot hold the right values, since two of them would share a place."""
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * (size - 1)
    return False


def _depends_on_values_alone(node: Node, args: list[Any], kwargs: dict[str, Any]) -> bool:
    op, known = node.target, facts(node)
    if not isinstance(op, torch._ops.OpOverload) or op.namespace != "aten":
        return False
    if known.reads_layout or known.uninitialised or torch.Tag.inplace_view in op.tags:
        return False
    if torch.Tag.nondeterministic_seeded in op.tags and not _draws_nothing(bind(op, args, kwargs)):
        return False
    if known.choice in ("writes", "undefined") and known.needs and not known.needs(bind(op, args, kwargs)):
        return False
    if op_name(node) == "aten::argsort" or bind(op, args, kwargs).get("sorted") is False:
        return False
    return bool(written_arguments(node)) or not aliased_arguments(node)


def _draws_nothing(call: Mapping[str, Any]) -> bool:
    """Attention and the recurrent ops count as random even with no dropout."""
    return call.get("dropout_p", call.get("dropout")) == 0


def _on_copies(
    node: Node, args: list[Any], kwargs: dict[str, Any], copy: Callable[[Tensor], Tensor]
) -> tuple[Any, list[tuple[Tensor, Tensor]]]:
    """The result, and each operand that the call writes to with its copy."""

    def copied(value: Any) -> Any:
        return copy(value) if is_plain(value) else value

    copies = map_aggregate((args, kwargs), copied)
    result = call_target(node, list(copies[0]), dict(copies[1]))
    targets = written_arguments(node)
    sources, originals, changed = (_leaves(each) for each in ((node.args, node.kwargs), (args, kwargs), copies))
    changes = zip(sources, originals, changed, strict=False)
    written = [(old, new) for source, old, new in changes if isinstance(source, Node) and source in targets]
    return result, list({id(old): (old, new) for old, new in reversed(written)}.values())


def _leaves(arguments: Any) -> list[Any]:
    found: list[Any] = []
    map_aggregate(arguments, found.append)
    return found


def _dense(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=torch.contiguous_format)


def _amid_poison(tensor: Tensor) -> Tensor:
    """The same layout. A read out of bounds then shows every time, and not only when the heap happens to differ."""
    memory, margin = whole_storage(tensor), tensor.numel()
    poison = torch.full([margin], torch.nan if is_inexact(tensor) else _POISON).to(tensor.dtype)
    offset = margin + int(tensor.storage_offset())
    return torch.cat([poison, memory, poison]).as_strided(tensor.shape, tensor.stride(), offset)


def _differ(one: Tensor, other: Tensor, operands: Sequence[Tensor]) -> bool:
    """By far more than another order of summation could explain."""
    if identical(one, other):
        return False
    if one.shape != other.shape or not is_inexact(other) or not is_plain(other):
        return True
    sizes = [each.abs().nan_to_num(0.0, 0.0).max().item() for each in (other, *operands) if _has_floats(each)]
    margin = torch.finfo(other.dtype).eps ** 0.5 * max(sizes)
    return not torch.allclose(one, other, rtol=0, atol=margin, equal_nan=True)


def _has_floats(tensor: Tensor) -> bool:
    return is_inexact(tensor) and tensor.numel() > 0 and tensor.element_size() > 1
