"""Simpler versions of a case, the boldest first. They need not be valid, and need not fail."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.engine.case import Case
from lowering_tests.engine.request import Request
from lowering_tests.engine.result import Result
from lowering_tests.graph.rewriting import Rewriting
from lowering_tests.graph.schema import bind, bound_arguments
from lowering_tests.graph.tensors import (
    as_tensor,
    describe,
    has_arithmetic,
    identical,
    is_integer,
    is_plain,
    share_memory,
)

#: Takes a tensor's node and its value.
TensorChange = Callable[[Node, Tensor], Tensor]
#: Takes a node and its arguments by name.
ArgumentChange = Callable[[Node, dict[str, Any]], dict[str, Any]]
_SIZE_ARGUMENTS = ("size", "shape", "normalized_shape", "output_size", "N", "C")


def tensors_of(case: Case) -> dict[Node, Tensor]:
    given = dict(zip(case.program.placeholders, case.input_sets[0], strict=False)) | case.program.weights
    return {node: tensor for node, tensor in given.items() if is_plain(tensor)}


def _changed(
    case: Case,
    tensors: TensorChange = lambda _, same: same,
    calls: ArgumentChange = lambda _, same: same,
    bypassed: Mapping[Node, Node] = {},
    outputs: Sequence[Node] | None = None,
) -> Case:
    """`bypassed` gives for a node the operand that takes its place. Inputs that nothing reads any more are dropped."""
    program = case.program
    values = dict(zip(program.placeholders, case.input_sets[0], strict=False)) | program.weights
    values |= {node: tensors(node, tensor) for node, tensor in tensors_of(case).items()}
    inputs = [node for node in program.placeholders if node not in program.weights]
    rewriting = Rewriting(inputs, {node: values[node] for node in program.weights})
    for node in program.calls:
        if node in bypassed:
            rewriting.copies[node] = rewriting.copies[bypassed[node]]
        else:
            rewriting.copy(
                node, ((), calls(node, bound_arguments(node))) if isinstance(node.target, OpOverload) else None
            )
    given = {rewriting.copies[node]: values[node] for node in inputs}
    simpler = rewriting.giving(program.outputs if outputs is None else outputs, keeps_unread_inputs=False)
    # What was a backward pass is an ordinary program now, whose ops have other names.
    request = Request(proves_placement=case.request.proves_placement) if program.derivation else None
    return case.on([[given[node] for node in rewriting.inputs]], simpler, request)


def structure(case: Case, result: Result) -> Iterator[Case]:
    """With an output less, or with an operand in place of an op that keeps its shape and type."""
    program, request = case.program, Request(proves_placement=False)
    values = program.evaluate(case.input_sets[0])
    droppable = program.outputs if len(program.outputs) > 1 or program.mutates else []
    others = [_changed(case, outputs=[each for each in program.outputs if each is not gone]) for gone in droppable]
    for node in program.ops:
        alike = [each for each in node.all_input_nodes if describe(values[each]) == describe(values[node])]
        # Where two computed values meet, a whole branch would go, and what is left may well fail for another reason.
        joins = any(each.op == "call_function" for each in node.all_input_nodes if each not in alike[:1])
        if alike and torch.is_tensor(values[node]) and not joins:
            others.append(_changed(case, bypassed={node: alike[0]}))
    return (replace(other, request=request) for other in others if other.program.ops and other.input_sets[0])


def can_change_tensors(case: Case) -> bool:
    """Inputs that share memory would come apart."""
    return not share_memory(case.input_sets[0])


def arguments(case: Case, result: Result) -> Iterator[Case]:
    """With one argument back at its default."""
    for node in case.program.ops:
        if not isinstance(node.target, OpOverload):
            continue
        defaults = bind(node.target, (), {})
        for parameter, given in zip(node.target._schema.arguments, bound_arguments(node).values(), strict=True):
            optional = parameter.has_default_value() or str(parameter.real_type) == "Optional[Tensor]"
            if optional and repr(given) != repr(defaults[parameter.name]):
                default = {parameter.name: defaults[parameter.name]}
                yield _changed(case, calls=functools.partial(_with_arguments, node, default))


def _with_arguments(chosen: Node, new: dict[str, Any], node: Node, call: dict[str, Any]) -> dict[str, Any]:
    return call | new if node is chosen else call


def shapes(case: Case, result: Result) -> Iterator[Case]:
    """With dimensions cut short. Those of one size are cut together, since they often have to agree."""
    tensors = tensors_of(case)
    sizes = sorted({size for tensor in tensors.values() for size in tensor.shape if size > 1}, reverse=True)
    if not sizes or not can_change_tensors(case):
        return
    worst = _worst_places(case, result)

    def window(size: int, length: int) -> slice:
        start = min(worst.get(size, 0), size - length)
        return slice(start, start + length)

    for length in (1, 2):
        if sizes[0] > length:
            yield from _cut(case, {size: window(size, length) for size in sizes if size > length})
    for size in sizes:
        lengths = [length for length in dict.fromkeys((1, 2, 3, 4, size // 2, size * 2 // 3)) if 0 < length < size]
        windows = [*(window(size, length) for length in lengths), slice(size // 2, size)]
        for part in windows:
            yield from _cut(case, {size: part})
    # Two dimensions may have one size by chance.
    for node, tensor in tensors.items():
        for dim in (dim for dim, size in enumerate(tensor.shape) if size > 1 and tensor.shape.count(size) > 1):
            yield _changed(case, functools.partial(_narrowed, node, dim))


def _narrowed(chosen: Node, dim: int, node: Node, x: Tensor) -> Tensor:
    return laid_out_like(x, x.narrow(dim, 0, 1)) if node is chosen else x


def _worst_places(case: Case, result: Result) -> dict[int, int]:
    """By the size of a dimension, where along it the result is most wrong."""
    if case is not result.case or not result.symptoms or not result.symptoms[0].index:
        return {}
    symptom = result.symptoms[0]
    shape = as_tensor(result.failed_call.expected[symptom.position]).shape
    return dict(zip(shape, symptom.index, strict=False))


def _cut(case: Case, parts: Mapping[int, slice]) -> Iterator[Case]:
    lengths = {size: part.stop - part.start for size, part in parts.items()}

    def tensor(_: Node, x: Tensor) -> Tensor:
        return laid_out_like(x, x[tuple(parts.get(size, slice(None)) for size in x.shape)])

    with contextlib.suppress(RuntimeError):
        yield with_sizes(case, lengths, tensor)


def with_sizes(case: Case, lengths: Mapping[int, int], tensors: TensorChange) -> Case:
    """For tensors whose dimensions change by `lengths`. The arguments that name a size go with them."""

    def resized(_: Node, call: dict[str, Any]) -> dict[str, Any]:
        named = {name: call[name] for name in _SIZE_ARGUMENTS if name in call}
        return call | map_aggregate(named, lambda size: lengths.get(size, size) if type(size) is int else size)

    return _changed(case, tensors, resized)


def laid_out_like(model: Tensor, values: Tensor) -> Tensor:
    """A copy that is stored in the order of the model's dimensions, and with gaps if that has any."""
    copy = values.clone()
    if model.is_contiguous():
        return copy.contiguous()
    is_dense = torch.empty_like(model).stride() == model.stride()
    return copy if is_dense else torch.stack([torch.zeros_like(copy), copy], -1)[..., 1]


def values(case: Case, result: Result) -> Iterator[Case]:
    """With contiguous tensors, and numbers that are easy to read."""
    if not can_change_tensors(case) or not all(map(has_arithmetic, tensors_of(case).values())):
        return
    changes = [_ones, _counting, _rounded(0), _rounded(2)] if result.symptoms else [_ones]
    for change in [*(lambda x, change=change: change(x).contiguous() for change in changes), Tensor.contiguous]:
        news = {node: change(tensor) for node, tensor in tensors_of(case).items()}
        pairs = list(zip(news.values(), tensors_of(case).values(), strict=True))
        if sum(_clutter(new) - _clutter(old) for new, old in pairs) < 0:
            yield _changed(case, lambda node, _, news=news: news[node])  # type: ignore[misc]


def _ones(x: Tensor) -> Tensor:
    return torch.ones_like(x).where(x.isfinite(), x) if x.is_floating_point() else x


def _counting(x: Tensor) -> Tensor:
    numbers = torch.arange(1, x.numel() + 1).view(x.shape)
    return numbers.to(x.dtype).where(x.isfinite(), x) if x.is_floating_point() else x


def _rounded(decimals: int) -> Callable[[Tensor], Tensor]:
    return lambda x: x.double().round(decimals=decimals).to(x.dtype) if x.is_floating_point() else x


def _clutter(x: Tensor) -> int:
    """How hard the tensor is to read. Each change has to lower it, so that they come to an end."""
    plainest_first = _ones, _counting, _rounded(0), _rounded(2)
    ranks = (rank for rank, change in enumerate(plainest_first) if identical(change(x), x))
    return (0 if is_integer(x) else next(ranks, 4)) + (not x.is_contiguous())
