"""Runs many cases through few compiles, since nearly all of a vendor's time on a tiny case is fixed."""

import itertools
import re
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch.fx import Node

from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.engine import placement
from lowering_tests.engine.case import Case
from lowering_tests.engine.references import job_of, references
from lowering_tests.engine.shared import Part
from lowering_tests.graph.cut import signature
from lowering_tests.graph.facts import facts
from lowering_tests.graph.merge import side_by_side
from lowering_tests.graph.schema import may_draw, op_name, source_name
from lowering_tests.graph.tensors import bytes_in, copy_tensors, is_plain, share_memory
from lowering_tests.lowering.evidence import is_movement
from lowering_tests.lowering.job import Job, Outcome


class Batched(NamedTuple):
    #: The outcome that the case is to be judged by.
    outcome: Outcome
    #: Its part of every compile that it shared, also of those that were given up. Any may hold a wrong result.
    parts: Sequence[Part] = ()
    #: The same for the cases that shared a compile because they differ only in their data.
    batch_key: str | None = None


Outcomes = dict[Case, Outcome]
Batch = dict[Case, Batched]

# Below this, halving a batch that failed costs more compiles than it saves.
_SMALLEST_TO_HALVE = 6
# Inputs and weights that go to the backend at once, unless identical calls need more.
_BATCH_BYTES = 64 * 2**20
_FEW_REPEATS = 8
# A fuzzer makes new kinds for as long as it runs.
_KINDS_REMEMBERED = 4096
# Either side of a dot or colon: vendors write `aten.sort.default`, `aten::sort.values` or `sort.default`.
_PART_OF_AN_OP_NAME = re.compile(r"(?<=[.:])\w+|\w+(?=\.\w)")
_RANK = re.compile("[123]d")


class Batcher:
    def __init__(self, run: Callable[[Job, bool], Outcome], size: int, allow: Collection[Verdict]) -> None:
        self._run, self._size, self._allow = run, size, allow
        # Whether the backend took this kind of case before. One that it declines would spoil every batch it joins.
        self._takes: dict[Hashable, bool] = {}
        self._parts: dict[Case, list[Part]] = {}

    def batches(self, cases: Sequence[Case], joins_identical: bool = False) -> Iterator[Batch]:
        """A case that is in none of them is to be run alone. On any backend, identical calls can share a compile."""
        distinct = set({duplicate_key(case): case for case in reversed(cases)}.values())
        keys = {case: _batch_key(case) if joins_identical else None for case in cases if case in distinct}
        for outcomes in self._outcomes(keys):
            parts, self._parts = self._parts, {}
            for case, outcome in outcomes.items():
                if outcome.failure == Verdict.MISMATCH and outcome.sharers > 1:
                    outcomes[case] = self._run(job_of(case), True)
            own = {case: [part for part in parts.get(case, ()) if _concerns(case, part, outcomes)] for case in outcomes}
            yield {case: Batched(outcome, own[case], keys[case]) for case, outcome in outcomes.items()}

    def _outcomes(self, keys: Mapping[Case, str | None]) -> Iterator[Outcomes]:
        if len(self._takes) > _KINDS_REMEMBERED:
            self._takes.clear()
        by_key: dict[Hashable, list[Case]] = {}
        for case, key in keys.items():
            by_key.setdefault(key or case, []).append(case)
        for alike in by_key.values():
            if len(alike) > 1 and (runnable := [case for case in alike if references(case).is_runnable]):
                yield self._in_turns(runnable) if _can_take_turns(alike[0]) else self._side_by_side(runnable)
        pending = [case for case, *others in by_key.values() if not others and self._size > 1 and _can_share(case)]
        unknown = [case for case in reversed(pending) if _kind(case) not in self._takes]
        first_of_their_kind = list({_kind(case): case for case in unknown}.values())
        # A few more cases are not worth a compile of their own.
        if len(pending) - len(first_of_their_kind) < _SMALLEST_TO_HALVE:
            first_of_their_kind = [case for case in reversed(pending) if self._takes.get(_kind(case), True)]
        # If there are several batches anyway, the cases that are likeliest to spoil one stay among themselves.
        are_many = len(first_of_their_kind) > self._size
        risky = [case for case in first_of_their_kind if are_many and any(map(_is_internal, case.program.ops))]
        yield from self._in_batches(risky)
        yield from self._in_batches([case for case in first_of_their_kind if case not in risky])
        rest = (case for case in pending if case not in first_of_their_kind)
        yield from self._in_batches([case for case in rest if self._takes.get(_kind(case))])

    def _in_batches(self, cases: Sequence[Case]) -> Iterator[Outcomes]:
        # One compile is either for training or not, and all its cases are called as often as any has to be.
        for kind in itertools.product((False, True), repeat=2):
            alike = [case for case in cases if (case.program.is_trained, case.calls.repeats > _FEW_REPEATS) == kind]
            yield from self._in_even_batches(alike)

    def _in_even_batches(self, cases: Sequence[Case]) -> Iterator[Outcomes]:
        size = sum(bytes_in([*case.input_sets[0], *case.program.constants.values()]) for case in cases)
        count = min(len(cases), max(-(-len(cases) // self._size), -(-size // _BATCH_BYTES)))
        for start in range(count):
            batch = [case for case in cases[start::count] if references(case).is_runnable]
            outcomes = self._together(batch)
            outcomes |= {case: self._run(job_of(case), True) for case in batch if case not in outcomes}
            for case, outcome in outcomes.items():
                unlowered = placement.problems(case.program, case.under_test, case.request, outcome)
                taken = not outcome.failure and (not unlowered or fallback_needs_no_retry(outcome, self._allow))
                self._takes.setdefault(_kind(case), taken)
            yield outcomes

    def _together(self, cases: Sequence[Case]) -> Outcomes:
        """The outcomes of those cases that the backend takes together."""
        outcomes = self._side_by_side(cases) if len(cases) > 1 else {}
        first = next(iter(outcomes.values()), None)
        if first is None or first.failure in (Verdict.CRASH, Verdict.TIMEOUT):
            return {}
        if first.failure or first.groups != 1:
            retried = map(self._together, _worth_another_try(cases, first.message))
            return {case: outcome for part in retried for case, outcome in part.items()}
        clean = {case: outcome for case, outcome in outcomes.items() if not _has_unclaimed_fallback(outcome)}
        blamed = [case for case in cases if case not in clean and not all(map(is_movement, case.program.ops))]
        # With no account, what one case was blamed for may hide the same kernel in a case that looks clean.
        if blamed and not any(outcome.accounted for outcome in outcomes.values()):
            return self._together(list(clean))
        if not any(case.request.proves_placement for case in blamed):
            return outcomes
        # With one, the blame is likelier to come from a neighbour's kernel, and to go with that neighbour.
        return clean | (self._together(blamed) if clean else {})

    def _side_by_side(self, cases: Sequence[Case]) -> Outcomes:
        program, all_names = side_by_side([case.program for case in cases])
        count = max(len(references(case).inputs) for case in cases)
        calls = [
            [[*inputs, *case.program.state] for inputs in (references(case).inputs * count)[:count]] for case in cases
        ]
        input_sets = [[each for inputs in row for each in copy_tensors(inputs)] for row in zip(*calls, strict=True)]
        sources = sorted({source for case in cases for source in case.origin.imports})
        job = Job(program, input_sets, sources=sources, repeats=max(references(case).repeats for case in cases))
        whole = self._run(job, False)
        outputs, inputs = itertools.count(), itertools.count(len(program.outputs))
        outcomes = {}
        for case, names in zip(cases, all_names, strict=True):
            positions = [
                *itertools.islice(outputs, len(case.program.outputs)),
                *itertools.islice(inputs, len(case.program.placeholders)),
            ]
            outcomes[case] = outcome = whole.share(len(cases), names)
            outcome.results = [[results[position] for position in positions] for results in whole.results]
            strays = {key: stray for key, stray in whole.strays.items() if key[1] in positions}
            outcome.strays = {(index, positions.index(position)): each for (index, position), each in strays.items()}
            self._parts.setdefault(case, []).append(Part(outcome, cases, job, whole, positions))
        return outcomes

    def _in_turns(self, cases: Sequence[Case]) -> Outcomes:
        input_sets = [each for case in cases for each in references(case).inputs]
        job = replace(job_of(cases[0]), input_sets=input_sets, repeats=0, calls_are_alike=False)
        program, whole = job.program, self._run(job, False)
        names = {node.name: node.name for node in program.graph.nodes}
        positions = range(len(program.outputs) + len(program.placeholders))
        outcomes, first_call = {}, 0
        for case in cases:
            outcomes[case] = outcome = whole.share(len(cases), names)
            outcome.results = whole.results[first_call : first_call + len(references(case).inputs)]
            self._parts.setdefault(case, []).append(Part(outcome, cases, job, whole, positions, first_call))
            first_call += len(references(case).inputs)
        return outcomes


def duplicate_key(case: Case) -> Hashable:
    """The same for cases that one run of the backend serves, such as two captures that gave the same graph."""
    return references(case), case.request


def _batch_key(case: Case) -> str:
    return repr([case.program.compiled.text, *(signature(case.program, inputs) for inputs in case.input_sets)])


def _concerns(case: Case, part: Part, outcomes: Outcomes) -> bool:
    """The wrong number or kind of outputs is the whole job's fault. Its first case takes it, if none has it alone."""
    if part.outcome.failure != Verdict.MISMATCH:
        return True
    return case is part.batch[0] and all(outcomes[each].failure != Verdict.MISMATCH for each in part.batch)


def fallback_needs_no_retry(outcome: Outcome, allow: Collection[Verdict]) -> bool:
    """Whether a `fallback` needs no compile of its own: it is no failure, or the adapter has named the very nodes."""
    is_named = bool(outcome.accounted) and outcome.accounted >= outcome.reasons.keys() and not outcome.graph_breaks
    return Verdict.FALLBACK in allow or is_named


def _can_take_turns(case: Case) -> bool:
    # Backends treat a constant weight differently from an input: they pack it, fold it, or take the op only then. So
    # weights stay constants. A tracer also makes a constant of `.item()`, which its adapter owns up to.
    return not case.program.weights and all(op_name(node) != "aten::item" for node in case.program.ops)


def _can_share(case: Case) -> bool:
    program, inputs = case.program.compiled, case.input_sets[0]
    if (
        case.obstacle
        or case.expected.rejection
        or (case.origin.imports and case.request.proves_placement)
        or case.request.blocklist
        or case.request.in_eager
        or case.origin.module
        or program.state
        or len(case.input_sets) > 1
    ):
        return False
    plain = all(map(is_plain, [*inputs, *program.constants.values()]))
    only_aten = all(isinstance(node.target, torch._ops.OpOverload) for node in program.ops)
    # A compiler that cannot follow a tensor's value into Python may give up on the whole graph.
    if not only_aten or any(torch.Tag.data_dependent_output in node.target.tags for node in program.ops):  # type: ignore[union-attr]
        return False
    return plain and not share_memory(inputs) and _is_repeatable(case)


def _is_repeatable(case: Case) -> bool:
    """A compiler may merge two like calls, and hand both the same random numbers or the same fresh memory."""
    fresh = any(facts(node).uninitialised or op_name(node) == "aten::resize" for node in case.program.ops)
    might_draw = not fresh and any(map(may_draw, case.program.ops))
    return not fresh and not (might_draw and references(case).expectations[0].draws_random_numbers)


def _is_internal(node: Node) -> bool:
    """Whether it is one of the ops that PyTorch calls for itself, which many backends lack."""
    return bool(re.search("::_[a-z]|_backward", source_name(node)))


def _kind(case: Case) -> Hashable:
    ops = frozenset(str(node.target) for node in case.program.ops)
    return ops, case.program.is_trained, frozenset(tensor.dtype for tensor in case.input_sets[0])


def _has_unclaimed_fallback(outcome: Outcome) -> bool:
    """A kernel that only the profiler saw may really be a neighbour's."""
    unclaimed = {place for name, place in outcome.placement.items() if name not in outcome.accounted}
    return bool(unclaimed & {Placement.FALLBACK, Placement.PARTIAL})


def _worth_another_try(cases: Sequence[Case], message: str) -> list[Sequence[Case]]:
    """The smaller batches to try once this one has failed. A wrong guess costs time, and never a verdict."""
    named = {word.strip("_") for word in _PART_OF_AN_OP_NAME.findall(message)}
    ours = {name for case in cases for name in map(_bare_name, case.program.ops)}
    # The vendor may name what an op was decomposed into: `max_pool2d_with_indices` for `max_pool1d`.
    parts = [_RANK.sub("", word) for word in named - ours if "_" in word]
    named |= {name for name in ours if "_" in name and any(part.startswith(_RANK.sub("", name)) for part in parts)}
    suspects = [case for case in cases if named.intersection(map(_bare_name, case.program.ops))] or list(cases)
    others = [case for case in cases if case not in suspects]
    half = len(suspects) // 2
    return [others, suspects[:half], suspects[half:]] if len(suspects) >= _SMALLEST_TO_HALVE else [others]


def _bare_name(node: Node) -> str:
    return source_name(node).partition("::")[2].strip("_")
