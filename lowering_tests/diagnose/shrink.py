"""Makes a failing case as small as it can be: in calls, ops, arguments, shapes and values."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from torch import Tensor

from lowering_tests.common.verdicts import Verdict
from lowering_tests.diagnose import simpler
from lowering_tests.diagnose.blame import MAX_TRIES, Suspects, fewest_ops
from lowering_tests.diagnose.explain import Theory, explain, theory_of
from lowering_tests.engine.backward import as_compiled, in_place_of
from lowering_tests.engine.case import Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.engine.sandbox import in_a_child
from lowering_tests.engine.second_inputs import is_as_valid
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import are_large, identical, is_plain
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation
from lowering_tests.oracle.symptom import Kind

# Compiles for one failure, beside those for its ops. Counted, not timed, so that every machine gets the same result.
_COMPILES = 16
#: What a compile counts for where it takes a new process, or the whole timeout.
_COSTS = {Verdict.CRASH: 8, Verdict.TIMEOUT: 16}
_LONGEST_WALK = 60
Moves = Callable[[Case, Result], Iterator[Case]]


def isolate(engine: Engine, result: Result) -> Result:
    """The fewest ops that fail in the same way, on the values that they had."""
    if not _can_shrink(result):
        return result
    shrinker = _Shrinker(engine, result)
    shrinker.to_one_call()
    shrinker.to_fewest_ops()
    return shrinker.best


def shrink(engine: Engine, result: Result) -> Result:
    """The smallest case that fails with the same verdict, symptom and cause."""
    result = explain(engine, result)
    if not _can_shrink(result):
        return result
    shrinker = _Shrinker(engine, result)
    shrinker.best = isolate(engine, result)
    shrinker.to_shortest_chains()
    # A refusal rarely depends on sizes, and finding that out would cost more than the whole run.
    refused = result.verdict in (Verdict.UNSUPPORTED, Verdict.FALLBACK)
    shrinker.simplify([simpler.values] if refused else [simpler.shapes, simpler.arguments, simpler.values])
    return replace(shrinker.best, causes=result.causes, theories=result.theories)


def _can_shrink(result: Result) -> bool:
    if result.outcome is None or result.case.expected.rejection:
        return False
    return result.verdict != Verdict.TIMEOUT and result.outcome.recurs


class _Shrinker:
    def __init__(self, engine: Engine, result: Result) -> None:
        self.best, self._first, self._engine = result, result, engine
        self._theory: Theory | None = None if result.case.program.is_trained else theory_of(result)
        self._compiles = _COMPILES
        #: Simpler cases that did not fail in the same way. Different moves often lead to the same one.
        self._dead_ends: list[tuple[Program, list[Tensor]]] = []

    @property
    def _case(self) -> Case:
        return as_compiled(self.best.case)

    @property
    def _needs_its_values(self) -> bool:
        return any(symptom.kind not in (Kind.SHAPE, Kind.DTYPE) for symptom in self._first.symptoms[:1])

    def to_one_call(self) -> None:
        if self.best.failed_set or len(self.best.case.input_sets) > 1:
            call = self.best.failed_call
            self._attempt(self.best.case.on([list(call.inputs)], call.program, added=None), first_call=True)

    def to_fewest_ops(self) -> None:
        if len(self._case.program.ops) < 2 or self.best.unlowered or self.best.is_isolated:
            return
        suspects, compiles = Suspects.in_failure(self.best), self._compiles
        self._compiles = MAX_TRIES
        fewest_ops(suspects.ops, lambda nodes: self._keep_if_it_fails(suspects.cut(nodes)[1]))
        self._compiles, self.best = compiles, replace(self.best, is_isolated=True)

    def to_shortest_chains(self) -> None:
        """Leaves out ops that only stand between those that matter, and outputs that do not matter."""
        case, compiles = self._case, self._compiles
        if len(case.program.ops) > 1 and len(case.input_sets) == 1 and not self.best.unlowered:
            while any(map(self._attempt, self._affordable(self._promising(simpler.structure, self._case), 0))):
                pass
            self._compiles = compiles

    def simplify(self, passes: Sequence[Moves]) -> None:
        if len(self.best.case.input_sets) > 1:
            return
        # The cause tells in eager whether a smaller case still fails, and a failure that is not in the values mostly
        # does. Then one compile can confirm many steps.
        is_predictable = self._theory or not self._needs_its_values
        if is_predictable and (simplest := self._simplest(passes)) and self._attempt_once(simplest):
            return
        for position, moves in enumerate(passes):
            # Each later pass is left a few compiles.
            reserve = 3 * (len(passes) - position - 1)
            while any(map(self._attempt_once, self._affordable(self._promising(moves, self._case), reserve))):
                pass

    def _affordable(self, cases: Iterator[Case], reserve: int) -> Iterator[Case]:
        while self._compiles > reserve and (case := next(cases, None)):
            yield case

    def _simplest(self, passes: Sequence[Moves]) -> Case | None:
        """Where it leads always to take the first promising move. None if there is no such move, or eager crashes."""

        def steps(case: Case) -> list[tuple[int, int]]:
            taken: list[tuple[int, int]] = []
            for which in [*range(len(passes))] * 2:
                while len(taken) < _LONGEST_WALK:
                    others = enumerate(passes[which](case, self.best))
                    if not (found := next((each for each in others if self._is_promising(case, each[1])), None)):
                        break
                    position, case = found
                    taken.append((which, position))
            return taken

        case = self.best.case
        for which, position in next(in_a_child(steps, [case])) or ():
            case = next(itertools.islice(passes[which](case, self.best), position, None))
        return None if case is self.best.case else case

    def _promising(self, moves: Moves, case: Case) -> Iterator[Case]:
        cases = list(moves(case, self.best))
        answers = in_a_child(functools.partial(self._is_promising, case), cases)
        return (other for other, is_promising in zip(cases, answers, strict=True) if is_promising)

    def _is_promising(self, case: Case, other: Case) -> bool:
        """Whether eager accepts the simpler case, and the cause would get it wrong. Only for use in a child."""
        with contextlib.suppress(Exception):
            inputs = other.input_sets[0]
            if not is_as_valid(other.program, inputs, case.program, case.input_sets[0]):
                return False
            expectation = Expectation(other.program, inputs)
            if expectation.capture_problem or not expectation.traits <= set(references(self._first.case).traits):
                return False
            return self._theory is None or self._is_as_wrong(self._theory, expectation, self._first.tolerance)
        return False

    def _is_as_wrong(self, theory: Theory, expectation: Expectation, tolerance: Tolerance) -> bool:
        symptoms = expectation.judge(theory.predict(expectation, expectation.expected), tolerance).symptoms
        # Well over the budget, so that it fails on another processor too.
        enough = min(self._first.symptoms[0].size or 0, 10)
        return any(each.kind == self._first.symptoms[0].kind and (each.size or 0) >= enough for each in symptoms)

    def _attempt_once(self, case: Case) -> bool:
        [inputs] = case.input_sets
        for program, others in self._dead_ends:
            if case.program.same_as(program) and all(map(self._are_alike, inputs, others)):
                return False
        if not (fails := self._attempt(case)) and not are_large([*inputs, *case.program.weights.values()]):
            self._dead_ends.append((case.program, inputs))
        return fails

    def _are_alike(self, one: Tensor, other: Tensor) -> bool:
        ours, theirs = ((each.dtype, each.shape, is_plain(each) and each.is_contiguous()) for each in (one, other))
        return ours == theirs and (not self._needs_its_values or identical(one, other))

    def _attempt(self, case: Case, first_call: bool = False) -> bool:
        return self._compiles > 0 and self._keep_if_it_fails(in_place_of(self._first.case, case), first_call)

    def _keep_if_it_fails(self, case: Case | None, first_call: bool = False) -> bool:
        if self._compiles <= 0 or case is None:
            return False
        result = self._engine.experiment(case)
        self._compiles -= _COSTS.get(result.verdict, 1)
        kinds = [[symptom.kind for symptom in each.symptoms[:1]] for each in (result, self._first)]
        same = result.verdict == self._first.verdict and result.outcome is not None and kinds[0] == kinds[1]
        same = same and (bool(result.symptoms) or result.signature == self._first.signature)
        same = same and result.failed_set <= (0 if first_call else self.best.failed_set)
        same = same and not _is_wrong_differently(result, self.best)
        if same and (self._theory is None or self._theory.fits(result)):
            self.best = result
        return self.best is result


def _is_wrong_differently(one: Result, other: Result) -> bool:
    """Whether they get the very same tensor wrong, with other values. Then one has lost ops that play a part."""
    pairs = [
        (each.failed_call.expected[position], each.outcome.results[each.failed_set][position])
        for each in (one, other)
        if each.outcome and each.symptoms and each.symptoms[0].kind == Kind.VALUES
        for position in [each.symptoms[0].position]
    ]
    if len(pairs) < 2 or len(one.case.program.ops) == len(other.case.program.ops):
        return False
    (right, wrong), (also_right, also_wrong) = pairs
    if not (is_plain(right) and identical(right, also_right)):
        return False
    # Against the size of the error, since rounding may differ.
    apart, error = ((wrong.double() - each.double()).nan_to_num().abs().max() for each in (also_wrong, right))
    return bool(apart > error / 10)
