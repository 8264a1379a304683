"""What eager says about a case: every call that the backend is going to get, and what is expected of each."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import torch
from torch import Tensor

from lowering_tests.capture.one_run import recorded
from lowering_tests.engine import placement
from lowering_tests.engine.case import Case
from lowering_tests.engine.second_inputs import second_inputs
from lowering_tests.engine.timing import seconds_of, timed
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.program import Program
from lowering_tests.graph.state import continued
from lowering_tests.graph.tensors import identical
from lowering_tests.lowering.job import Job
from lowering_tests.oracle.expectation import Expectation
from lowering_tests.oracle.gradients import expectation_of
from lowering_tests.oracle.traits import traits_of

_by_case: WeakKeyDictionary[Case, "References"] = WeakKeyDictionary()
_by_content: WeakValueDictionary[object, "References"] = WeakValueDictionary()


def references(case: Case) -> "References":
    """Cases with the very same calls and an equal program share one, as the captures of one test often do."""
    if case not in _by_case:
        key = case.calls, id(case.expected.eager), case.origin.module, case.obstacle, case.program.text
        found = _by_content.get(key)
        if found is None or not (found.program is case.program or found.program.same_as(case.program)):
            found = _by_content[key] = References(case)
        _by_case[case] = found
    return _by_case[case]


def job_of(case: Case) -> Job:
    return Job(
        case.program,
        references(case).inputs,
        placement.left_in_eager(case.program, case.request),
        rejected=bool(case.expected.rejection),
        sources=case.origin.imports,
        asks_for_kernels=case.request.proves_placement and is_int8(case.program),
        module=case.origin.module,
        repeats=references(case).repeats,
        is_row=references(case).is_row,
        state_shows=references(case).state_shows,
        timeout=case.calls.timeout,
        # The call that the engine adds keeps all shapes.
        calls_are_alike=len(case.input_sets) == 1 and not case.program.derivation,
    )


class References:
    def __init__(self, case: Case) -> None:
        # Not the case itself, which could then never be freed.
        self.program, self._calls, self._module = case.program, case.calls, case.origin.module
        self._eager, self._is_rejected = case.expected.eager, bool(case.expected.rejection)
        self._has_obstacle, self._seconds = bool(case.obstacle), seconds_of(case)

    @cached_property
    def expectations(self) -> list[Expectation]:
        """One for each call: on the given inputs, and then on ours. Empty if nothing is to be compared."""
        if self._has_obstacle or self._is_rejected:
            return []
        input_sets = self._calls.input_sets
        with timed(self._seconds, "judge"), torch.random.fork_rng(devices=[]):
            eager: Sequence[Any] = list(self._eager) or [None for _ in input_sets]
            programs = self._calls.programs or [self.program for _ in input_sets]
            if row := self._row(eager):
                return row
            given = [expectation_of(*each) for each in zip(programs, input_sets, eager, strict=True)]
            given[1:] = map(self._on_its_own_branch, given[1:], input_sets[1:], eager[1:])
            if not self._calls.adds_one or any(each.capture_problem for each in given):
                return given
            added = self._added_call()
        # There is always a second call, and random numbers have to change when the inputs do not.
        if given[0].draws_random_numbers:
            return [*given, *added, given[0], given[0]]
        return [*given, *(added or given[:1])]

    def _row(self, eager: Sequence[Any]) -> list[Expectation]:
        """Calls that each find the state as the one before has left it. Empty if there is none."""
        program, input_sets = self.program, self._calls.input_sets
        if not program.state or program.derivation or (len(input_sets) > 1 and not self._calls.is_row):
            return []
        row: list[Expectation] = []
        for inputs, results in zip(input_sets, eager, strict=True):
            row.append(expectation_of(continued(program, row[-1].expected) if row else program, inputs, results))
            if row[-1].capture_problem:
                return row
        # The third call shows whether the second has written what it should.
        for is_varied in (True, False) if len(row) == 1 and not row[0].draws_random_numbers else ():
            if call := self._next_in_the_row(continued(program, row[-1].expected), is_varied and self._calls.adds_one):
                row.append(call)
        return row if len(row) > 1 else []

    def _next_in_the_row(self, program: Program, is_varied: bool) -> Expectation | None:
        """None if eager cannot go on, as with a cache that is full."""
        first = self._calls.input_sets[0]
        try:
            inputs = (second_inputs(program, first) if is_varied else None) or first
            eager = self._module.with_state(program).on(inputs).run_eager() if self._module else None
        except Exception:
            return None
        call = expectation_of(program, inputs, eager)
        return None if call.capture_problem else call

    @property
    def is_row(self) -> bool:
        """Whether each call finds the state that the one before has left."""
        calls = self.expectations
        return len(calls) > 1 and bool(self.program.state) and calls[1].program.state is not calls[0].program.state

    @cached_property
    def state_shows(self) -> bool:
        """Whether the outputs of the row depend on what its calls write. A running mean in training does not show."""
        for call in self.expectations[1:] if self.is_row and self.is_runnable else ():
            try:
                afresh = self.program.results(self.program.evaluate(call.inputs))
            except Exception:
                return True
            if not all(map(identical, afresh[: len(self.program.outputs)], call.program.results(call.values))):
                return True
        return False

    @cached_property
    def holds_in_grad_mode(self) -> bool:
        """Whether the module writes to its weights, and eager does the same with grad mode on."""
        module = self._module
        if not module or not module.weights or self.program.derivation:
            return False
        try:
            with torch.random.fork_rng(devices=[]), torch.no_grad():
                # The program does not tell, since it lacks the writes that no output depends on.
                (scratch := module.copy()).call()
                if all(map(identical, module.weights, scratch.weights)):
                    return False
                return all(map(identical, module.run_eager(), module.run_eager(in_grad_mode=True)))
        except Exception:
            return False

    def _added_call(self) -> list[Expectation]:
        """Empty if no input can differ, or if the backend gets the module and that rejects the other inputs."""
        if self.program.derivation:
            return [expectation_of(*self._calls.added)] if self._calls.added else []
        inputs = second_inputs(self.program, self._calls.input_sets[0])
        if not inputs or not self._module:
            return [expectation_of(self.program, inputs)] if inputs else []
        try:
            eager = self._module.on(inputs).run_eager()
        except Exception:
            return []
        found = self._on_its_own_branch(expectation_of(self.program, inputs, eager), inputs, eager)
        return [] if found.capture_problem else [found]

    def _on_its_own_branch(self, found: Expectation, inputs: list[Tensor], eager: Any) -> Expectation:
        """A module that the backend gets as it is may take a branch on these inputs that the program lacks."""
        if not (self._module and found.capture_problem):
            return found
        program = recorded(self._module.on(inputs))
        edges = [(len(each.outputs), len(each.placeholders)) for each in (program, self.program)]
        return expectation_of(program, inputs, eager) if edges[0] == edges[1] else found

    @property
    def inputs(self) -> list[list[Tensor]]:
        """Of each call that the backend gets."""
        return [list(each.inputs) for each in self.expectations] or self._calls.input_sets

    @property
    def repeats(self) -> int:
        """Random numbers and a state differ between calls anyway."""
        are_steady = self.expectations and not self.is_row and not self.expectations[0].draws_random_numbers
        return self._calls.repeats if are_steady and not self.program.is_trained else 0

    @property
    def capture_problem(self) -> str | None:
        """How the graph alone, with no backend, differs from the module."""
        return next(filter(None, (each.capture_problem for each in self.expectations)), None)

    @property
    def is_runnable(self) -> bool:
        return not self._has_obstacle and not self.capture_problem

    @cached_property
    def traits(self) -> list[str]:
        """What is unusual about the inputs that the test gave."""
        input_sets = self._calls.input_sets
        if self._is_rejected:
            found = traits_of(self.program, input_sets[0], {}) | {"invalid"}
        else:
            given = self.expectations[: len(input_sets)] if self.is_runnable else []
            with timed(self._seconds, "judge"):
                found = set().union(*(each.traits for each in given))
        if len({tuple(tensor.shape for tensor in inputs) for inputs in input_sets}) > 1:
            found.add("dynamic")
        return sorted(found)

    def forget(self) -> None:
        """Frees the reference values and budgets, which take several times the memory of the inputs."""
        self.traits  # noqa: B018 (kept, since it needs them)
        vars(self).pop("expectations", None)
