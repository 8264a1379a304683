"""Makes a failing case as small as it can be: in calls, ops, arguments, shapes and values."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from torch import Tensor
from torch._ops import OpOverload

from lowering_tests.common.verdicts import Verdict
from lowering_tests.diagnose import seeded, simpler
from lowering_tests.diagnose.blame import MAX_TRIES, Suspects, fewest_ops
from lowering_tests.diagnose.explain import Theory, explain, shows_the_cause, theory_of
from lowering_tests.diagnose.stages import is_right_without, locate
from lowering_tests.diagnose.thresholds import find_rule, unit_of
from lowering_tests.engine.backward import as_compiled, in_place_of
from lowering_tests.engine.case import Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.engine.sandbox import in_a_child
from lowering_tests.engine.second_inputs import is_as_valid
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import bound_arguments
from lowering_tests.graph.source import has_source
from lowering_tests.graph.tensors import are_large, bytes_in, identical, is_plain
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation
from lowering_tests.oracle.symptom import Kind

# Compiles for one failure, beside those for its ops. Counted, not timed, so that every machine gets the same result.
_COMPILES = 16
#: What a compile counts for where it takes a new process, or the whole timeout.
_COSTS = {Verdict.CRASH: 8, Verdict.TIMEOUT: 16}
_LONGEST_WALK = 60
# A case with a longer dimension may fail because of its size. Each dimension is first tried at the short lengths.
_LONG, _SHORT = 100, (1, 5)
_FEW_BYTES = 2**16
Moves = Callable[[Case, Result], Iterator[Case]]


def isolate(engine: Engine, result: Result) -> Result:
    """The fewest ops that fail in the same way, on the values that they had."""
    if not _can_shrink(engine, result):
        return result
    shrinker = _Shrinker(engine, result)
    shrinker.to_one_call()
    shrinker.to_fewest_ops()
    return shrinker.best


def shrink(engine: Engine, result: Result) -> Result:
    """The smallest case that fails with the same verdict, symptom, cause and stage."""
    result = explain(engine, result)
    if not _can_shrink(engine, result):
        return result
    shrinker = _Shrinker(engine, result)
    shrinker.best = isolate(engine, result)
    shrinker.to_shortest_chains()
    # A refusal rarely depends on sizes, and finding that out would cost more than the whole run.
    refused = result.verdict in (Verdict.UNSUPPORTED, Verdict.FALLBACK)
    sizes = "" if refused else shrinker.to_fewest_elements()
    if sizes:
        shrinker.simplify([simpler.arguments])
    else:
        shrinker.simplify([simpler.values] if refused else [simpler.shapes, simpler.arguments, simpler.values])
    smallest = replace(from_a_seed(engine, shrinker.best.diagnosed_as(result)), sizes=sizes, is_isolated=True)
    return _at_its_stage(engine, smallest, result)


def _at_its_stage(engine: Engine, smallest: Result, first: Result) -> Result:
    """What a finding says of the stage has to hold of its example. If it does not, that is about another bug."""
    if smallest.case is first.case and first.stage:
        return smallest
    # The workaround has to serve the check itself too, though its example may need fewer passes.
    if first.passes:
        return smallest if is_right_without(engine, smallest, first.passes) else first
    located = locate(engine, replace(smallest, stage=None, passes=(), workaround=None))
    if first.stage in (None, located.stage):
        return located
    return first if located.stage or first.workaround else smallest


def from_a_seed(engine: Engine, result: Result) -> Result:
    """If it has many values: the same failure on tensors that a script can make, where there is one."""
    if not _can_shrink(engine, result) or bytes_in(unseeded_tensors(result.case)) <= _FEW_BYTES:
        return result
    shrinker = _Shrinker(engine, result)
    shrinker.find_an_ending()
    return shrinker.best.diagnosed_as(result)


def unseeded_tensors(case: Case) -> list[Tensor]:
    return [tensor for tensor in simpler.tensors_of(case).values() if not has_source(tensor)]


def _can_shrink(engine: Engine, result: Result) -> bool:
    if not engine.diagnoses or result.outcome is None or result.case.expected.rejection:
        return False
    return result.verdict != Verdict.TIMEOUT and result.outcome.recurs


class _Shrinker:
    def __init__(self, engine: Engine, result: Result) -> None:
        self.best, self._first, self._engine = result, result, engine
        self._theory: Theory | None = None if result.case.program.is_trained else theory_of(result)
        self._compiles = _COMPILES
        #: Simpler cases that did not fail in the same way. Different moves often lead to the same one.
        self._dead_ends: list[tuple[Program, list[Tensor]]] = []
        self._answers: dict[object, bool | None] = {}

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

    @property
    def _can_be_resized(self) -> bool:
        return len(self._case.input_sets) == 1 and simpler.can_change_tensors(self._case)

    def find_an_ending(self) -> str | None:
        """The first kind of seeded values on which it still fails."""
        case = self._case
        for ending in seeded.ENDINGS[:-1] if self._can_be_resized else ():
            if self._fails_at(case, {}, ending):
                return ending
        return None

    def to_fewest_elements(self) -> str:
        """For a case of real size. If only some sizes fail, it says which."""
        case = self._case
        sizes = sorted({size for tensor in simpler.tensors_of(case).values() for size in tensor.shape}, reverse=True)
        sizes = [size for size in sizes if size > 1]
        if not self._can_be_resized or max(sizes, default=0) < _LONG:
            return ""
        if self._fails_at(case, {size: _SHORT[-1] for size in sizes if size > _SHORT[-1]}, None):
            return ""
        ending = self.find_an_ending()
        if self._first.unsteadiness:
            return ""
        lengths: dict[int, int] = {}
        for size in sizes * 2:
            short = (each for each in _SHORT if each < lengths.get(size, size))
            if length := next((each for each in short if self._fails_at(case, lengths | {size: each}, ending)), None):
                lengths[size] = length
        words = []
        for size in [size for size in sizes if lengths.get(size, size) > _SHORT[-1]][:2]:
            seen = {size: True}
            rule = find_rule(functools.partial(self._fails_with, case, dict(lengths), ending, size), seen)
            lengths[size] = min(length for length, fails in seen.items() if fails)
            # On the case's own values, the size may only tell where a troublesome one happens to lie.
            if rule and ending:
                verbs = ("right", "wrong") if self._first.symptoms else ("working", "failing")
                words.append(rule.words(_unit_of(case, size), *verbs))
        return "it is " + "; and ".join(words) if words else ""

    def _fails_with(
        self, case: Case, lengths: dict[int, int], ending: str | None, size: int, length: int
    ) -> bool | None:
        return self._fails_at(case, lengths | {size: length}, ending)

    def _fails_at(self, case: Case, lengths: dict[int, int], ending: str | None) -> bool | None:
        """None if eager does not take these sizes, or if the backend fails in another way."""
        key = frozenset((size, length) for size, length in lengths.items() if size != length), ending
        if key not in self._answers:
            self._answers[key] = self._try_resized(case, seeded.resized(case, lengths, ending))
        return self._answers[key]

    def _try_resized(self, case: Case, other: Case) -> bool | None:
        is_valid = next(in_a_child(functools.partial(self._is_valid, case), [other]))
        if not is_valid or not (placed := in_place_of(self._first.case, other)):
            return None
        result = self._engine.experiment(placed)
        if not self._fails_alike(result):
            return False if result.verdict in (Verdict.PASS, Verdict.FALLBACK) else None
        if _size(other) <= _size(self._case):
            references(self.best.case).forget()
            self.best = result
        return True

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
            if not self._is_valid(case, other):
                return False
            expectation = Expectation(other.program, inputs)
            if expectation.capture_problem or not expectation.traits <= set(references(self._first.case).traits):
                return False
            return self._theory is None or self._is_as_wrong(self._theory, expectation, self._first.tolerance)
        return False

    def _is_valid(self, case: Case, other: Case) -> bool:
        """Only for use in a child, which may raise."""
        return is_as_valid(other.program, other.input_sets[0], case.program, case.input_sets[0])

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
        if self._fails_alike(result, first_call):
            self.best = result
        return self.best is result

    def _fails_alike(self, result: Result, first_call: bool = False) -> bool:
        kinds = [[symptom.kind for symptom in each.symptoms[:1]] for each in (result, self._first)]
        same = result.verdict == self._first.verdict and result.outcome is not None and kinds[0] == kinds[1]
        same = same and (bool(result.symptoms) or result.signature == self._first.signature)
        if self._first.unsteadiness:
            return same and bool(result.unsteadiness)
        same = same and result.failed_set <= (0 if first_call else self.best.failed_set)
        same = same and not _is_wrong_differently(result, self.best)
        return same and shows_the_cause(result, self._first)


def _size(case: Case) -> int:
    return bytes_in(simpler.tensors_of(case).values())


def _unit_of(case: Case, size: int) -> str:
    """What a dimension of this size counts, in the first tensor that has one."""
    node, tensor = next(each for each in simpler.tensors_of(case).items() if size in each[1].shape)
    dim = max(dim for dim, each in enumerate(tensor.shape) if each == size)
    unit = unit_of(dim, tensor.dim())
    calls = [bound_arguments(user) for user in node.users if isinstance(user.target, OpOverload)]
    names = [
        name for call in calls for position, (name, value) in enumerate(call.items()) if value is node and position
    ]
    return f"{unit} of {names[0]}" if names else unit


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
