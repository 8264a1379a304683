"""Precision drift: passing checks that use markedly more of their error budget, and the op behind them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from lowering_tests.common.opnames import is_foldable, same_op
from lowering_tests.common.verdicts import Verdict
from lowering_tests.records.record import Record

# A share of the budget has grown markedly when it has grown by both of these.
_GROWTH = 0.09
_FACTOR = 1.5
# With other inputs or another processor single checks move that much by chance, so an op's tests must agree:
# either a few go far beyond anything the op did before, or so many more grow than shrink that chance is ruled out.
_OUTLIERS = 3
_OUTLIER_FACTOR = 2.0
_CHANCE = 1e-4


@dataclass(frozen=True)
class Step:
    """One check's share of its budget in both runs."""

    record: Record
    before: float
    after: float


@dataclass
class Drift:
    #: One op, or several if they drift only together.
    ops: tuple[str, ...]
    #: The greatest growth first.
    steps: list[Step]
    #: Drifting checks of other ops whose graphs hold these.
    inherited: list[Step] = field(default_factory=list)


def find_drift(pairs: Iterable[tuple[Record, Record]], repeatable: bool) -> list[Drift]:
    """`repeatable` says that both runs had the same inputs and processor, so that any change is the code's."""
    groups = defaultdict(list)
    for old, new in pairs:
        same_budget = (old.tolerance, old.tolerance_values) == (new.tolerance, new.tolerance_values)
        passing = old.verdict is new.verdict is Verdict.PASS
        if same_budget and passing and old.budget_used is not None and new.budget_used is not None:
            groups[tuple(sorted(new.ops)), new.dtype, new.mode].append(Step(new, old.budget_used, new.budget_used))
    telling = (steps for steps in groups.values() if repeatable or _beyond_chance(steps))
    grown = [step for steps in telling for step in steps if _grew(step.before, step.after)]
    return _attribute(sorted(grown, key=lambda step: step.before - step.after))


def _grew(before: float, after: float) -> bool:
    return after - before >= _GROWTH and after >= _FACTOR * before


def _beyond_chance(steps: list[Step]) -> bool:
    # The captures of a test share its inputs, so together they are one sample.
    by_test = defaultdict(list)
    for step in steps:
        by_test[step.record.test].append(step)
    samples = [(max(s.before for s in each), max(s.after for s in each)) for each in by_test.values()]
    worst_before = max(before for before, _ in samples)
    outliers = sum(_grew(worst_before, after) and after >= _OUTLIER_FACTOR * worst_before for _, after in samples)
    up = sum(_grew(before, after) for before, after in samples)
    moved = up + sum(_grew(after, before) for before, after in samples)
    chance = sum(math.comb(moved, heads) for heads in range(up, moved + 1)) / 2**moved
    return outliers >= _OUTLIERS or chance < _CHANCE


def _computing(ops: Iterable[str]) -> set[str]:
    """Views and the like round nothing, so they are suspects only where there is no other."""
    return {op for op in ops if not is_foldable(op)} or set(ops)


def _attribute(steps: list[Step]) -> list[Drift]:
    """Blames the ops of the smallest drifting graphs, and lets them explain the larger graphs that hold them."""
    by_size = defaultdict(list)
    for step in steps:
        graph = _computing([*step.record.ops, *step.record.placement])
        by_size[len(graph)].append((step, graph))
    drifts: list[Drift] = []
    for _, members in sorted(by_size.items()):
        while members := [(step, graph) for step, graph in members if not _join_known(drifts, step, graph)]:
            suspects = [_computing(step.record.ops) & graph or graph for step, graph in members]
            commonest = Counter(op for ops in suspects for op in sorted(ops)).most_common(1)
            shared = set.intersection(*(ops for ops in suspects if commonest[0][0] in ops)) if commonest else set()
            drifts.append(Drift(tuple(sorted(shared)), []))
    for drift in drifts:
        drift.steps.sort(key=lambda step: step.before - step.after)
    return [drift if drift.steps else Drift(drift.ops, drift.inherited) for drift in drifts]


def _join_known(drifts: list[Drift], step: Step, graph: set[str]) -> bool:
    for drift in drifts:
        if all(any(same_op(op, other) for other in graph) for op in drift.ops):
            (drift.steps if _computing(step.record.ops) <= set(drift.ops) else drift.inherited).append(step)
            return True
    return False
