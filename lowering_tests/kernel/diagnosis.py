"""From a failed trial to the changes that it needs, its smallest inputs, the sizes that are safe, and its cause."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from lowering_tests.common.verdicts import Verdict
from lowering_tests.diagnose.explain import explain, shows_the_cause
from lowering_tests.diagnose.thresholds import Rule, find_rule
from lowering_tests.engine.result import Result
from lowering_tests.graph.source import LARGEST_LITERAL
from lowering_tests.graph.tensors import dtype_name, identical, sample_of
from lowering_tests.kernel.checker import Checker, NotValid
from lowering_tests.kernel.trials import DRAWN, LAYOUTS, OFFSET, VALUES, Aspect, Change, Trial
from lowering_tests.oracle.symptom import Kind

_SHORT = 2, 4, 16, 64
# In budgets. An error that grows with a size passes the budget at no one size.
_GROSS = 30
_WRONG_VALUES = Kind.VALUES, Kind.NON_FINITE
#: By the switch of `Handling` that the failure depends on.
_CAUSES = {
    "poisons_empty": "uses memory that it never wrote, such as a part of its output",
    "poisons_gaps": "reads memory beside the elements of its inputs",
    "strides_gradients": "needs the gradient of its output to be contiguous",
}
CACHED = "returns an earlier call's answer"
WRITES = "writes to an input that the reference leaves alone"
STATEFUL = "depends on its earlier calls with other inputs"


@dataclass(frozen=True)
class Failure:
    trial: Trial
    result: Result
    #: The changes without which it is right.
    culprits: Trial
    #: By dimension, where one fits all the sizes that were tried.
    rules: dict[Change, Rule]
    #: In words: what it takes, and which inputs are safe.
    condition: str = ""
    safe: str = ""

    def accounts_for(self, trial: Trial) -> bool:
        """Whether that would tell nothing new, until this is fixed."""
        return all(self._has(trial, change, value) for change, value in self.culprits.items())

    def _has(self, trial: Trial, change: Change, value: Any) -> bool:
        if change not in trial:
            return False
        if change.aspect == Aspect.VALUES:
            return VALUES[trial[change]].condition == VALUES[value].condition
        if change.aspect == Aspect.SIZE:
            return self.rules[change].fails(trial[change]) if change in self.rules else value == trial[change]
        return change.aspect != Aspect.TYPE or value == trial[change]


class Diagnosis:
    def __init__(self, checker: Checker, is_affordable: Callable[[Trial], bool]) -> None:
        self._checker, self._is_affordable, self._task = checker, is_affordable, checker.task
        self._verdicts: dict[frozenset[Any], Verdict | None] = {}

    def of(self, start: Trial, changes: Trial, result: Result) -> Failure:
        """The kernel is right on `start`, unless there are no changes."""
        self._trial, self._best = {**start, **changes}, result
        assert result.outcome is not None
        if result.verdict == Verdict.TIMEOUT:
            return Failure(self._trial, result, changes, {}, self._condition(changes))
        if changes and self._needs_earlier_calls():
            return Failure(self._trial, replace(result, causes=[STATEFUL]), changes, {})
        culprits = self._fewest(start, changes)
        self._shorten(start, culprits)
        rules: dict[Change, Rule] = {}
        safe: list[str] = []
        for change, size in list(self._sizes_that_matter(culprits)):
            right = self._size(start, change) if change in culprits else None
            rule, words = self._safe_sizes(change, size, right)
            rules |= {change: rule} if rule else {}
            safe += filter(None, [words])
        self._draw_large_tensors()
        culprits = {change: self._trial[change] for change in culprits}
        sizes = "it is " + "; and ".join(safe) if safe else ""
        return Failure(self._trial, self._explained(result), culprits, rules, self._condition(culprits), sizes)

    def _run(self, trial: Trial, **handling: bool) -> Result | None:
        with contextlib.suppress(NotValid):
            return self._checker.check(trial, **handling) if self._is_affordable(trial) else None
        return None

    def _verdict(self, trial: Trial) -> Verdict | None:
        if (key := frozenset(trial.items())) not in self._verdicts:
            result = self._run(trial)
            self._verdicts[key] = result.verdict if result else None
        return self._verdicts[key]

    def _adopts(self, trial: Trial) -> bool:
        if is_alike := (result := self._run(trial)) is not None and _way(result) == _way(self._best):
            self._trial, self._best = dict(trial), result
        return is_alike

    def _needs_earlier_calls(self) -> bool:
        if self._best.unsteadiness:
            return False
        self._checker.engine.start().restart()
        if (verdict := self._verdict(self._trial)) == Verdict.PASS and self._best.verdict == Verdict.MISMATCH:
            # A race would be right now and then.
            again = self._run({**self._trial, Change(Aspect.CALLS): 8})
            return again is None or again.verdict == Verdict.PASS
        return verdict == Verdict.PASS

    def _fewest(self, start: Trial, changes: Trial) -> Trial:
        culprits = dict(changes)
        for change in changes if len(changes) > 1 else ():
            rest = {key: value for key, value in culprits.items() if key != change}
            if rest and self._adopts({**start, **rest}):
                culprits = rest
        return culprits

    def _size(self, trial: Trial, change: Change) -> int:
        return self._checker.sizes(trial)[change.where]

    def _shorten(self, start: Trial, culprits: Trial) -> None:
        """Only as far as the kernel stays right without the culprits, or this would be about another failure."""
        dimensions = [Change(Aspect.SIZE, at) for at in range(len(self._task.dimensions.free))]
        for change in sorted(set(dimensions) - set(culprits), key=lambda each: (-self._size(self._trial, each), each)):
            for size in (size for size in _SHORT if size < self._size(self._trial, change)):
                is_right_without = not culprits or self._verdict({**start, change: size}) == Verdict.PASS
                if is_right_without and self._adopts({**self._trial, change: size}):
                    start = {**start, change: size}
                    break

    def _sizes_that_matter(self, culprits: Trial) -> Iterator[tuple[Change, int]]:
        for at, size in enumerate(self._checker.sizes(self._trial)):
            change = Change(Aspect.SIZE, at)
            if change in culprits or (not culprits and size > _SHORT[1]):
                yield change, size

    def _safe_sizes(self, change: Change, size: int, right: int | None) -> tuple[Rule | None, str]:
        trial, seen = self._trial, {size: True}

        def fails(length: int) -> bool | None:
            verdict = self._verdict({**trial, change: length})
            return None if verdict in (None, Verdict.UNSUPPORTED, Verdict.SKIPPED) else verdict != Verdict.PASS

        if right and fails(right) is False:
            seen[right] = False
        rule = find_rule(fails, seen, max(size, min(4 * max(seen), 1024), 256))
        failing = sorted(length for length, is_failure in seen.items() if is_failure)
        # With one element, a failure shows least of itself.
        for length in sorted(failing, key=lambda length: (length == 1, length))[:3]:
            if length == size or self._adopts({**trial, change: length}):
                break
        unit, passing = self._task.dimensions.free[change.where].unit, sorted(set(seen) - set(failing))
        verbs = ("right", "wrong") if self._best.symptoms else ("working", "failing")
        is_gradual = any((symptom.size or _GROSS) < _GROSS and symptom.allowed for symptom in self._best.symptoms[:1])
        if rule and not is_gradual:
            return rule, rule.words(unit, *verbs)
        if not passing:
            return Rule(), ""
        tried = f"{verbs[0]} with {_listed(passing)} {unit}, and {verbs[1]} with {_listed(failing)}"
        return (Rule(failing[0]) if passing[-1] < failing[0] else None), tried

    def _draw_large_tensors(self) -> None:
        """So that the reproducer can make them from a seed."""
        tensors = self._task.example.tensors
        drawn = {Change(Aspect.VALUES, leaf): DRAWN for leaf, each in tensors.items() if each.numel() > LARGEST_LITERAL}
        if drawn.keys() - self._trial.keys():
            self._adopts({**drawn, **self._trial})

    def _explained(self, first: Result) -> Result:
        result = self._best
        if cause := self._own_cause(result):
            return replace(result, causes=[cause])
        if not self._is_affordable(self._trial):
            return result
        found = explain(self._checker.engine, result)
        # Small inputs may fit a cause by chance: a square one, read without its strides, looks like another `dim`.
        if found.theories and result is not first and not shows_the_cause(first, found):
            return replace(result, causes=())
        return found

    def _own_cause(self, result: Result) -> str | None:
        assert result.outcome is not None
        symptom, program = next(iter(result.symptoms), None), result.case.program
        if result.unsteadiness or (symptom and symptom.kind not in _WRONG_VALUES):
            return None
        calls = result.outcome.results
        if symptom and result.failed_set and _is_replayed(calls[0][symptom.position], calls[-1][symptom.position]):
            return CACHED
        if symptom and not program.derivation and symptom.position >= len(program.outputs) and not program.mutates:
            return WRITES
        for switch, cause in _CAUSES.items():
            if (switch == "strides_gradients") > bool(program.derivation):
                continue
            other = self._run(self._trial, **{switch: False})
            if other and _differ(result, other) and (again := self._run(self._trial)) and not _differ(result, again):
                return cause
        return None

    def _condition(self, culprits: Trial) -> str:
        return ", ".join(dict.fromkeys(self._words(*each) for each in culprits.items()))

    def _words(self, change: Change, value: Any) -> str:
        match change.aspect:
            case Aspect.SIZE:
                return f"with some numbers of {self._task.dimensions.free[change.where].unit}"
            case Aspect.LAYOUT:
                return LAYOUTS[value].condition
            case Aspect.OFFSET:
                return OFFSET.condition
            case Aspect.VALUES:
                return VALUES[value].condition
            case Aspect.NUMBER:
                return f"with another {self._task.example.names[change.where]}"
            case Aspect.TYPE:
                return f"in {dtype_name(value)}"
        return "in later calls"


def _way(result: Result) -> object:
    kinds = [Kind.VALUES if symptom.kind in _WRONG_VALUES else symptom.kind for symptom in result.symptoms[:1]]
    return result.verdict, result.case.label.mode, kinds or result.signature, bool(result.unsteadiness)


def _differ(one: Result, other: Result) -> bool:
    if _way(one) != _way(other) or not one.symptoms:
        return _way(one) != _way(other)
    assert one.outcome and other.outcome
    call, position = one.failed_set, one.symptoms[0].position
    return not identical(one.outcome.results[call][position], other.outcome.results[call][position])


def _is_replayed(first: Any, later: Any) -> bool:
    """A padding value may be the right answer once, and then stay for other reasons."""
    return identical(first, later) and not all(abs(each) in (0, 1, math.inf) for each in sample_of(first).tolist())


def _listed(sizes: list[int]) -> str:
    shown = [f"{size:,}" for size in sizes]
    shown = shown if len(shown) <= 4 else [*shown[:2], "...", shown[-1]]
    return ", ".join(shown)
