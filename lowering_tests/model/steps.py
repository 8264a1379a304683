"""A row of calls on one module, such as prefill and decoding, as stretches of steps that one compile can serve."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.backends.registry import user_line
from lowering_tests.capture.caches import make_caches_flat
from lowering_tests.capture.subject import weights_of
from lowering_tests.capture.uncompiled import compilers_off, uncompiled
from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.case import Calls, Case, Expected
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.errors import UsageError, summarize
from lowering_tests.graph.custom_ops import copied
from lowering_tests.graph.tensors import identical
from lowering_tests.model.capturing import Model
from lowering_tests.model.target import Arguments, Target

#: Takes a target, and the module as each of its calls finds it.
Capture = Callable[[Target, Sequence[torch.nn.Module]], Model]


@dataclass(frozen=True)
class _Step:
    """The module and the arguments as the step finds them."""

    number: int
    module: torch.nn.Module
    call: Arguments
    #: Whether it changes its arguments, as it does a cache.
    writes: bool = False


def stretches(target: Target, capture: Capture) -> Iterator[Model]:
    """In their order. Each is captured only when it is asked for."""
    steps = _run_in_eager(target)
    carries = any(_has_changed(before, after) for before, after in itertools.pairwise(steps))
    for _, alike in itertools.groupby(steps, _what_a_graph_fixes):
        for model in _captured(target, list(alike), capture):
            if len(steps) > 1 and not carries:
                model.warnings.append("no step reads what an earlier one wrote. Give all of them the same cache object")
            yield replace(model, all_steps=len(steps))


def _run_in_eager(target: Target) -> list[_Step]:
    if not isinstance(target.module, torch.nn.Module):
        raise UsageError("steps need a torch.nn.Module. For an exported program, give its module()")
    module, calls = uncompiled(target.module), target.row()
    same = {id(each): each for each in module.parameters()} | {
        id(each): each.detach() for each in weights_of(module) if not each.is_leaf
    }
    # Together, so that a cache which several steps are given stays one object.
    module, calls = copied((module, calls), same)
    steps = []
    for number, (args, kwargs) in enumerate(calls):
        steps.append(_Step(number, *copied((module, (args, kwargs)), same)))
        try:
            with torch.no_grad(), compilers_off(), warnings.catch_warnings(action="ignore"):
                module(*args, **kwargs)
        except Exception as error:
            raise UsageError(f"steps[{number}] cannot be run in eager: {summarize(error)}{user_line(error)}") from None
        steps[-1] = replace(steps[-1], writes=not _are_the_same(_leaves(steps[-1].call), _leaves((args, kwargs))))
    return steps


def _leaves(values: Any) -> list[Any]:
    make_caches_flat(values)
    return pytree.tree_leaves(values)


def _are_the_same(ones: Sequence[Any], others: Sequence[Any]) -> bool:
    tensors = [list(filter(torch.is_tensor, each)) for each in (ones, others)]
    return len(tensors[0]) == len(tensors[1]) and all(map(identical, *tensors))


def _has_changed(before: _Step, after: _Step) -> bool:
    has_other_buffers = not _are_the_same(list(before.module.buffers()), list(after.module.buffers()))
    return before.writes or has_other_buffers or _attributes(before.module) != _attributes(after.module)


def _attributes(module: torch.nn.Module) -> list[Any]:
    """What it holds beside parameters and buffers. A graph takes that for constant."""
    registered = set(map(id, (*module.parameters(), *module.buffers())))
    held = [
        {name: each for name, each in vars(part).items() if name not in ("_parameters", "_buffers")}
        for part in module.modules()
    ]
    leaves = [leaf for leaf in _leaves(held) if id(leaf) not in registered]
    return [
        repr((leaf.shape, leaf.double().sum().item())) if torch.is_tensor(leaf) else leaf
        for leaf in leaves
        if isinstance(leaf, torch.Tensor | int | float | str)
    ]


def _what_a_graph_fixes(step: _Step) -> object:
    outlines = [(leaf.dtype, leaf.dim()) if torch.is_tensor(leaf) else repr(leaf) for leaf in _leaves(step.call)]
    buffers = [(each.dtype, each.shape) for each in step.module.buffers()]
    return str(pytree.tree_structure(step.call)), outlines, buffers, _attributes(step.module)


def _sizes_of_one(step: _Step) -> object:
    return [[size == 1 for size in leaf.shape] for leaf in _leaves(step.call) if torch.is_tensor(leaf)]


def _captured(target: Target, steps: Sequence[_Step], capture: Capture) -> Iterator[Model]:
    """One compile is best where the backend may keep the state. Otherwise prefill and decoding get one each."""
    parts = [list(alike) for _, alike in itertools.groupby(steps, _sizes_of_one)]
    has_state = not _are_the_same(list(steps[0].module.buffers()), list(steps[-1].module.buffers()))
    if len(parts) == 1 or has_state:
        own = replace(
            target, args=steps[0].call[0], kwargs=steps[0].call[1], samples=[each.call for each in steps[1:]], steps=()
        )
        try:
            model = replace(capture(own, [step.module for step in steps]), first_step=steps[0].number)
        except UsageError:
            if len(steps) == 1:
                raise
        else:
            case = Case(
                model.program, Calls(model.input_sets, adds_one=False, is_row=True), expected=Expected(model.eager)
            )
            if len(steps) == 1 or not references(case).capture_problem:
                yield model
                return
    for part in parts if len(parts) > 1 else [[step] for step in steps]:
        yield from _captured(target, part, capture)


def step_of(model: Model, whole: Result) -> int | None:
    """The first that fails, counted from 0. None if that is no step, but a call that the engine has added."""
    fails = whole.verdict.is_failure and whole.verdict != Verdict.FALLBACK and bool(whole.symptoms or whole.reason)
    is_given = whole.failed_set < len(model.input_sets)
    return model.first_step + whole.failed_set if model.first_step is not None and fails and is_given else None


def tokens_agree(model: Model, whole: Result) -> dict[int, bool]:
    """By step: whether the largest of the last position's logits is eager's."""
    names = list(model.outputs.names)
    named = [position for position, name in enumerate(names) if "logit" in name]
    if model.first_step is None or not whole.outcome or not names:
        return {}
    position, found = (named or [0])[0], {}
    calls = zip(whole.expectations[: len(model.input_sets)], whole.outcome.results, strict=False)
    for number, (call, results) in enumerate(calls, model.first_step):
        got, expected = results[position], call.expected[position]
        takes_tokens = any(not each.is_floating_point() for each in call.inputs[:1])
        if (named or takes_tokens) and torch.is_tensor(got) and got.shape == expected.shape and got.dim() > 1:
            last = (got[:, -1], expected[:, -1]) if got.dim() > 2 else (got, expected)
            found[number] = torch.equal(last[0].argmax(-1), last[1].argmax(-1))
    return found
