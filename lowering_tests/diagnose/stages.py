"""Finds at which stage of a compile a result goes wrong, and without which passes it is right.

A stage is named only if the result is right before it, and is wrong in the backend's own way after it.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from lowering_tests.common.verdicts import Stage, Verdict
from lowering_tests.diagnose.blame import fewest_ops
from lowering_tests.engine.check import Engine
from lowering_tests.engine.result import Result
from lowering_tests.engine.timing import seconds_of, timed
from lowering_tests.graph.tensors import as_tensor, describe, identical
from lowering_tests.lowering.job import Variant
from lowering_tests.lowering.repeats import change_between
from lowering_tests.oracle.symptom import Kind

# A reference evaluator may be loops in Python.
_LEAST_PATIENCE = 10.0
# Another pass may make the mistake once the first is gone.
_ROUNDS = 6
# Two wrong results are alike if they are this much nearer to each other than to eager's.
_NEARER = 4
_COMPARABLE = Kind.VALUES, Kind.NON_FINITE, Kind.PROPERTY, Kind.BIAS


class _Seen(Enum):
    RIGHT = auto()
    #: Wrong as the backend is.
    ALIKE = auto()
    WRONG = auto()


def locate(engine: Engine, result: Result, likely: Sequence[str] = ()) -> Result:
    """The result with its `stage`, `passes` and `workaround`. The `likely` passes are tried first."""
    if result.capture_matches is False:
        return replace(result, stage=Stage.CAPTURE)
    can_be = result.symptoms and result.symptoms[0].against == "eager" and not result.case.expected.rejection
    if not (can_be and engine.diagnoses and engine.start().info.stages.are_offered) or result.unsteadiness:
        return result
    with timed(seconds_of(result.case), "explain"):
        search = _Search(engine, result, likely)
        stage = search.stage()
    return replace(result, stage=stage, passes=search.passes, workaround=search.workaround)


def is_right_without(engine: Engine, result: Result, passes: Sequence[str]) -> bool:
    return _Search(engine, result, ()).is_right_without(passes)


class _Search:
    def __init__(self, engine: Engine, result: Result, likely: Sequence[str]) -> None:
        assert result.outcome is not None
        self._engine, self._result, self._likely = engine, result, likely
        self._offered = engine.start().info.stages
        self._patience = max(_LEAST_PATIENCE, 10 * result.outcome.seconds * result.outcome.sharers)
        self._tried: dict[Variant, Result] = {}
        self.passes: Sequence[str] = ()
        self.workaround: str | None = None

    def stage(self) -> Stage | None:
        converted = self._after(Stage.CONVERT)
        if converted == _Seen.ALIKE:
            return self._before_the_optimizer()
        unoptimized = self._without_the_optimizer()
        if unoptimized == _Seen.RIGHT:
            return Stage.OPTIMIZE
        if converted != _Seen.RIGHT:
            return Stage.CAPTURE if self._after(Stage.CAPTURE) == _Seen.ALIKE else None
        optimized = self._after(Stage.OPTIMIZE)
        if optimized == _Seen.ALIKE:
            return Stage.OPTIMIZE
        # A runtime that cannot be told not to may still fuse several ops.
        is_one_op = len(self._result.case.program.ops) == 1
        return Stage.RUN if unoptimized or (optimized == _Seen.RIGHT and is_one_op) else None

    def _before_the_optimizer(self) -> Stage | None:
        captured = self._after(Stage.CAPTURE)
        if captured == _Seen.ALIKE:
            return Stage.CAPTURE
        if captured != _Seen.RIGHT and Stage.CAPTURE in self._offered.evaluates:
            return None
        if self._offered.converter_passes and self.is_right_without(self._offered.converter_passes):
            self._keep_fewest(self._offered.converter_passes)
        return Stage.CONVERT

    def _after(self, stage: Stage) -> _Seen | None:
        return self._seen(Variant(evaluated=stage)) if stage in self._offered.evaluates else None

    def _without_the_optimizer(self) -> _Seen | None:
        """If that is right, `passes` and `workaround` are set too."""
        whole = self._seen(Variant(optimizes=False)) if self._offered.without_optimizer else None
        if whole not in (None, _Seen.RIGHT):
            return whole
        by_passes = self._without_passes() if self._offered.lists_passes else None
        if whole and by_passes != _Seen.RIGHT:
            self.workaround = self._offered.without_optimizer
        return whole or by_passes

    def _without_passes(self) -> _Seen | None:
        if self._likely and self.is_right_without(self._likely):
            self._keep_fewest(self._likely)
            return _Seen.RIGHT
        disabled: list[str] = []
        for _ in range(_ROUNDS):
            variant = Variant(disabled_passes=tuple(disabled), lists_passes=True)
            if (seen := self._seen(variant)) == _Seen.RIGHT and disabled:
                self._keep_fewest(disabled)
                return seen
            outcome = self._tried[variant].outcome
            # Right with nothing left out, it has not failed alone at all.
            if seen in (None, _Seen.RIGHT) or outcome is None:
                return None
            if not (fired := [name for name in outcome.passes if name not in disabled]):
                return seen
            disabled += fired
        return None

    def is_right_without(self, passes: Sequence[str]) -> bool:
        return self._seen(Variant(disabled_passes=tuple(passes))) == _Seen.RIGHT

    def _keep_fewest(self, passes: Sequence[str]) -> None:
        self.passes = fewest_ops(passes, self.is_right_without)[0]
        self.is_right_without(self.passes)
        outcome = self._tried[Variant(disabled_passes=tuple(self.passes))].outcome
        self.workaround = outcome.workaround if outcome else None

    def _seen(self, variant: Variant) -> _Seen | None:
        """None if there was no result to judge."""
        if variant not in self._tried:
            case = self._result.case
            self._tried[variant] = self._engine.experiment(case, variant, self._patience if variant.evaluated else None)
        other = self._tried[variant]
        if other.verdict in (Verdict.PASS, Verdict.FALLBACK) and other.outcome and other.outcome.results:
            return _Seen.RIGHT
        if not other.symptoms:
            return None
        return _Seen.ALIKE if _are_alike(self._result, other) else _Seen.WRONG


def _are_alike(one: Result, other: Result) -> bool:
    symptom = one.symptoms[0]
    if (one.failed_set, symptom.kind) != (other.failed_set, other.symptoms[0].kind):
        return False
    if symptom.kind not in _COMPARABLE:
        return str(symptom) == str(other.symptoms[0])
    results = (each.outcome.results[each.failed_set] for each in (one, other) if each.outcome)
    ours, theirs, eager = (as_tensor(each[symptom.position]) for each in (*results, one.failed_call.expected))
    if identical(ours, theirs) or describe(ours) != describe(theirs) or ours.is_quantized:
        return identical(ours, theirs)
    return change_between(ours, theirs) * _NEARER < change_between(ours, eager)
