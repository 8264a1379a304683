"""`lowering-tests diff`: what changed between two runs. Exits 1 on a regression."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.findings import Finding
from lowering_tests.records.reader import Run, read_runs
from lowering_tests.records.record import Record
from lowering_tests.records.wording import check_name, count, first_few, gist, printable
from lowering_tests.reports.diff import Diff, Pair, compare, pair_runs
from lowering_tests.reports.drift import Drift

_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD", help="a run folder, or a folder of shards or of runs")
    parser.add_argument("new", type=Path, metavar="NEW", help="the same, of the later run")
    parser.add_argument("--all", action="store_true", help=f"list every change, not the first {_SHOWN} of each kind")
    parser.add_argument(
        "--accept-new", action="store_true", help="do not fail on what a later release of the suite has added"
    )


def execute(arguments: argparse.Namespace) -> int:
    pairs = pair_runs(read_runs([arguments.old]), read_runs([arguments.new]))
    if not any(old and new for old, new in pairs):
        raise UsageError(f"{arguments.old} and {arguments.new} have no backend in common")
    outcomes = [_judge(old, new, None if arguments.all else _SHOWN, arguments.accept_new) for old, new in pairs]
    print(printable("\n\n".join("\n".join(lines) for lines, _ in outcomes)))
    return 0 if all(passed for _, passed in outcomes) else 1


def _judge(old: Run | None, new: Run | None, limit: int | None, accept_new: bool) -> tuple[list[str], bool]:
    """The text for one backend, and whether it passes."""
    sides = ("OLD", old), ("NEW", new)
    problems = [f"warning: {side}: {problem}" for side, run in sides if run for problem in run.problems]
    if old is None or new is None:
        label = next(run.label for run in (old, new) if run)
        news = "only in NEW, so there is nothing to compare it with" if new else "REGRESSION: the run is missing in NEW"
        return [*problems, f"{label}: {news}"], bool(new) and not problems
    diff = compare(old, new, accept_new)
    lines = []
    for title, items in _sections(diff).items():
        if items:
            lines += [f"{title} ({len(items):,})", *(f"  {item}" for item in first_few(items, limit)), ""]
    if diff.is_regression:
        conclusion = "REGRESSION"
    elif problems or not diff.proves_something:
        why = "a run is not whole" if problems else "the runs have no check in common that ran"
        conclusion = f"cannot pass: {why}"
    else:
        conclusion = "no regression" if lines else "no differences"
    notes = [f"{name}: {before} -> {after}" for name, before, after in diff.settings]
    if not diff.same_budgets:
        notes.append("The runs are from releases that derive budgets differently, so drift is not measured.")
    elif not diff.repeatable:
        notes.append("With other inputs or processors, drift counts only where several tests of an op agree.")
    lines += [*notes, *problems, f"{new.label}: {conclusion} ({count(diff.compared, 'check')} compared)"]
    return lines, diff.proves_something and not (diff.is_regression or problems)


def _sections(diff: Diff) -> dict[str, list[str]]:
    return {
        "New findings": list(map(_finding, diff.new_findings)),
        "Findings that got worse": list(map(_finding, diff.worse_findings)),
        "Fixed findings": list(map(_finding, diff.fixed_findings)),
        "New failures": [_change(*pair) for pair in diff.new_failures],
        "New in this version of the suite, which --accept-new lets pass": [
            f"{check_name(record)}: {record.verdict}" for record in diff.new_in_suite
        ],
        "Failures that got worse": [_change(*pair) for pair in diff.worse],
        "Passed before, skipped now": [_change(*pair) for pair in diff.now_skipped],
        "Ops no longer lowered": [_unlowered(op, pairs) for op, pairs in sorted(diff.no_longer_lowered.items())],
        "Precision drift": [_drift(drift) for drift in diff.drift],
        "Loosened tolerances": [
            f"{check_name(new)}: {_tolerance(old)} -> {_tolerance(new)}" for old, new in diff.loosened
        ],
        "Fixes": [_change(*pair) for pair in diff.fixes],
        "Other changes of verdict": [_change(*pair) for pair in diff.other_changes],
        "Added": _by_test(diff.added),
        "Removed": _by_test(diff.removed),
    }


def _finding(finding: Finding) -> str:
    return f"{finding.title} ({finding.severity}, {count(len(finding.records), 'check')})\n    {finding.example[:200]}"


def _change(old: Record | None, new: Record) -> str:
    line = f"{check_name(old or new)}: {old.verdict if old else 'new'} -> {new.verdict}"
    if old and old.verdict is new.verdict and old.size:
        line += f" (its error was {old.size:.2g}, and is {f'{new.size:.2g}' if new.size else 'no matter of degree'})"
    if new.known:
        line += f" (known: {new.known})"
    return line if new.verdict is Verdict.PASS or not new.message else f"{line}\n    {gist(new)}"


def _unlowered(op: str, pairs: list[Pair]) -> str:
    now = {new.verdict if new.verdict is Verdict.UNSUPPORTED else new.placement[op] for _, new in pairs}
    return f"{op}: {' or '.join(sorted(now))} in {count(len(pairs), 'check')}, such as {check_name(pairs[0][1])}"


def _drift(drift: Drift) -> str:
    worst = drift.steps[0]
    subject = " + ".join(drift.ops) + (" (only together)" if len(drift.ops) > 1 else "")
    lines = [
        f"{subject}: markedly more of the error budget is used in {count(len(drift.steps), 'passing check')}",
        f"most in {check_name(worst.record)}: {worst.before:.0%} -> {worst.after:.0%}",
    ]
    if drift.inherited:
        lines.append(f"this also explains the drift in {count(len(drift.inherited), 'check')} of larger graphs")
    return "\n    ".join(lines)


def _tolerance(record: Record) -> str:
    return ", ".join(f"{name}={value:g}" for name, value in record.tolerance_values.items()) or record.tolerance


def _by_test(records: Iterable[Record]) -> list[str]:
    by_test: dict[str, list[Record]] = {}
    for record in records:
        by_test.setdefault(record.test, []).append(record)
    return [f"{test}: {len(found)} checks" if found[1:] else check_name(found[0]) for test, found in by_test.items()]
