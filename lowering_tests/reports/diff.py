"""What changed between two runs."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.findings import Finding, findings_of
from lowering_tests.known import releases
from lowering_tests.records.reader import Run
from lowering_tests.records.record import Record
from lowering_tests.reports.coverage import is_lowered
from lowering_tests.reports.drift import Drift, find_drift

Pair = tuple[Record, Record]

# A failure that moves up this scale is a regression. A silent wrong answer is the worst.
_SEVERITY = {
    Verdict.FALLBACK: 1,
    Verdict.UNSUPPORTED: 2,
    Verdict.ERROR: 3,
    Verdict.TIMEOUT: 4,
    Verdict.CRASH: 4,
    Verdict.MISMATCH: 5,
}
# So does an error that grows this many times.
_GROWTH = 100


@dataclass
class Diff:
    #: Versions, options, seed and the like: name, old value, new value.
    settings: list[tuple[str, object, object]]
    #: Whether both runs had the same seed and processor.
    repeatable: bool
    compared: int = 0
    #: False if the runs have only skipped checks in common, or none.
    proves_something: bool = False
    #: Whether both runs derived their budgets by the same rule.
    same_budgets: bool = True
    new_findings: list[Finding] = field(default_factory=list)
    #: Those that were there before, and now fail more checks, or fail them worse.
    worse_findings: list[Finding] = field(default_factory=list)
    fixed_findings: list[Finding] = field(default_factory=list)
    #: The old check is None where the check is new too.
    new_failures: list[tuple[Record | None, Record]] = field(default_factory=list)
    #: Failures that the release of the old run could not have had. They are among `new_failures` unless accepted.
    new_in_suite: list[Record] = field(default_factory=list)
    worse: list[Pair] = field(default_factory=list)
    now_skipped: list[Pair] = field(default_factory=list)
    #: By op.
    no_longer_lowered: dict[str, list[Pair]] = field(default_factory=lambda: defaultdict(list))
    loosened: list[Pair] = field(default_factory=list)
    drift: list[Drift] = field(default_factory=list)
    fixes: list[Pair] = field(default_factory=list)
    other_changes: list[Pair] = field(default_factory=list)
    added: list[Record] = field(default_factory=list)
    removed: list[Record] = field(default_factory=list)

    @property
    def is_regression(self) -> bool:
        return any((self.new_failures, self.worse, self.now_skipped, self.no_longer_lowered, self.loosened, self.drift))


def pair_runs(old: list[Run], new: list[Run]) -> list[tuple[Run | None, Run | None]]:
    """Each old run with the new one of its backend. Two single runs are compared whatever their backends."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs: list[tuple[Run | None, Run | None]] = []
    for backend in dict.fromkeys(run.backend for run in old + new):
        before, after = ([run for run in side if run.backend == backend] for side in (old, new))
        if len(before) == len(after) == 1:
            pairs.append((before[0], after[0]))
            continue
        sides = [{run.variant: run for run in side} for side in (before, after)]
        if len(sides[0]) < len(before) or len(sides[1]) < len(after):
            labels = ", ".join(run.label for run in (before if len(sides[0]) < len(before) else after))
            raise UsageError(f"there are several runs of one backend on one side: {labels}; name one of them")
        pairs += [(sides[0].get(variant), sides[1].get(variant)) for variant in sides[0] | sides[1]]
    return pairs


def compare(old: Run, new: Run, accept_new: bool = False) -> Diff:
    settings = list(_changed_settings(old, new))
    # Shards land on any machine, so a run with several processors does not repeat even itself.
    repeatable = len(new.distinct("processor")) == 1 and all(name not in ("seed", "processor") for name, *_ in settings)
    diff = Diff(settings, repeatable)
    before = {record.first_key: record for record in old.records if not record.is_shared}
    checked_before = {record.test for record in old.records if record.verdict is Verdict.PASS}
    pairs = []
    diff.new_failures += [(None, record) for record in _new_in_shared_compiles(old, new)]
    for record in (record for record in new.records if not record.is_shared):
        if earlier := before.pop(record.first_key, None):
            pairs.append((earlier, record))
            _compare_checks(diff, earlier, record)
            continue
        diff.added.append(record)
        if record.verdict.is_failure and (not record.is_expected or record.capture == "none"):
            diff.new_failures.append((None, record))
    # A test that is skipped as a whole leaves one record in place of all its checks.
    skipped = {r.test: r for r in diff.added if r.capture == "none" and r.verdict is Verdict.SKIPPED}
    for record in before.values():
        if record.test in skipped and record.verdict is Verdict.PASS:
            diff.now_skipped.append((record, skipped[record.test]))
        else:
            diff.removed.append(record)
    diff.added = [record for record in diff.added if not (record.test in skipped and record.test in checked_before)]
    diff.compared = len(pairs)
    diff.proves_something = any(record.verdict is not Verdict.SKIPPED for _, record in pairs)
    diff.same_budgets = old.distinct("budget_rule") == new.distinct("budget_rule")
    # Two backends round differently, and either may use any share of a budget.
    diff.drift = find_drift(pairs, repeatable) if diff.same_budgets and old.backend == new.backend else []
    if diff.same_budgets and repeatable and old.backend == new.backend:
        for was, now in pairs:
            is_the_same = now.verdict is was.verdict and not now.waived
            if was.size and is_the_same and (now.size or math.inf) > _GROWTH * was.size:
                diff.worse.append((was, now))
    _find_changed_findings(diff, old, new)
    release = old.header.get("suite") or releases.FIRST
    if release in releases.versions():
        diff.new_in_suite = [now for was, now in diff.new_failures if was is None and _came_after(release, now)]
    if accept_new:
        accepted = set(map(id, diff.new_in_suite))
        diff.new_failures = [(was, now) for was, now in diff.new_failures if id(now) not in accepted]
    return diff


def _came_after(release: str, record: Record) -> bool:
    if record.is_shared and not releases.counts_shared_compiles(release):
        return True
    return record.built_in and not record.could_not_capture and record.own_test not in releases.tests_of(release)


def _new_in_shared_compiles(old: Run, new: Run) -> Iterator[Record]:
    """They are compared by op, since the batches change from run to run. For that reason none counts as fixed."""
    earlier = [record for record in (*old.records, *old.asides) if record.is_shared and not record.waived]
    before = {(op, record.mode) for record in earlier for op in record.ops}
    for record in new.records:
        if record.is_shared and not record.is_expected and not any((op, record.mode) in before for op in record.ops):
            yield record


def _find_changed_findings(diff: Diff, old: Run, new: Run) -> None:
    """By what became of their checks, since an old run may have no causes to compare."""
    appeared = {id(record) for _, record in diff.new_failures}
    grew = {id(record) for _, record in diff.worse}
    fixed, gone = {id(record) for record, _ in diff.fixes}, set(map(id, diff.removed))
    for finding in findings_of(new.records):
        checks = set(map(id, finding.records))
        if checks & (appeared | grew):
            (diff.new_findings if checks <= appeared else diff.worse_findings).append(finding)
    for finding in findings_of(old.records):
        if (checks := set(map(id, finding.records)) - gone) and checks <= fixed:
            diff.fixed_findings.append(finding)


def _changed_settings(old: Run, new: Run) -> Iterator[tuple[str, object, object]]:
    for key in ("backend", "seed", "processor"):
        before, after = (", ".join(sorted(map(str, run.distinct(key)))) for run in (old, new))
        if before != after:
            yield key, before, after
    for key, prefix in (("versions", ""), ("backend_options", "option "), ("selection", "selected ")):
        was, now = (run.header.get(key) or {} for run in (old, new))
        for name in was | now:
            if was.get(name) != now.get(name):
                yield prefix + name, was.get(name, "none"), now.get(name, "none")


def _compare_checks(diff: Diff, old: Record, new: Record) -> None:
    if old.verdict is not new.verdict:
        if not new.verdict.is_failure:
            if new.verdict is Verdict.PASS:
                changes = diff.fixes if old.verdict.is_failure else diff.other_changes
            else:
                changes = diff.other_changes if old.verdict.is_failure else diff.now_skipped
            changes.append((old, new))
        elif new.waived:
            diff.other_changes.append((old, new))
        elif not old.verdict.is_failure:
            diff.new_failures.append((old, new))
        else:
            (diff.worse if _SEVERITY[new.verdict] > _SEVERITY[old.verdict] else diff.other_changes).append((old, new))
    for op in _no_longer_lowered(old, new):
        diff.no_longer_lowered[op].append((old, new))
    if _is_loosened(old, new):
        diff.loosened.append((old, new))


def _no_longer_lowered(old: Record, new: Record) -> list[str]:
    # After an error nothing ran, so the placements say nothing; nor do those of inputs that must be rejected.
    ran = (Verdict.PASS, Verdict.MISMATCH, Verdict.FALLBACK)
    if new.kind != "values" or old.verdict not in ran or new.verdict not in (*ran, Verdict.UNSUPPORTED):
        return []
    was_lowered = [op for op, placement in old.placement.items() if is_lowered(op, placement)]
    if new.verdict is Verdict.UNSUPPORTED and not new.placement:
        return [op for op in was_lowered if op in new.ops]
    return [op for op in was_lowered if op in new.placement and not is_lowered(op, new.placement[op])]


def _is_loosened(old: Record, new: Record) -> bool:
    if new.tolerance != "explicit":
        return False
    if old.tolerance == "explicit":
        return any(value > old.tolerance_values.get(name, 0) for name, value in new.tolerance_values.items())
    # A derived budget has no one number to compare with. The same error takes a larger share of a tighter one.
    tighter = old.budget_used is not None and (new.budget_used or 0) > old.budget_used
    exact = bool(new.tolerance_values) and not any(new.tolerance_values.values())
    return not (tighter or exact)
