"""`lowering-tests captures`: the tests on which trace, script and export disagree."""

import argparse
from collections import defaultdict

from lowering_tests.common.verdicts import CAPTURES, Verdict
from lowering_tests.records.reader import Run, add_folders_argument, read_runs
from lowering_tests.records.wording import columns, count, first_few, gist, printable
from lowering_tests.reports.captures import EXPLANATIONS, Blame, Disagreement, disagreements

_SHOWN = 15


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders_argument(parser)
    parser.add_argument("--all", action="store_true", help=f"list every test, not the first {_SHOWN} of each kind")


def execute(arguments: argparse.Namespace) -> int:
    limit = None if arguments.all else _SHOWN
    print(printable("\n\n".join("\n".join(_as_text(run, limit)) for run in read_runs(arguments.folders))))
    return 0


def _as_text(run: Run, limit: int | None) -> list[str]:
    by_blame = defaultdict(list)
    for each in disagreements(run.records):
        by_blame[each.blame].append(each)
    tests = {each.checks[0].test for found in by_blame.values() for each in found}
    if len({record.capture for record in run.records}.intersection(CAPTURES)) < 2:
        headline = "the run has fewer than two captures, so there is nothing to compare"
    else:
        headline = f"the captures disagree on {count(len(tests), 'test')}"
    lines = [f"{run.label}: {headline}", *(f"warning: {problem}" for problem in run.problems)]
    for blame, found in by_blame.items():
        items = _by_difference(found) if blame is Blame.NOBODY and limit else [_describe(each) for each in found]
        lines += ["", f"{EXPLANATIONS[blame]} ({len(found):,})", *first_few(items, limit, "  ")]
    return lines


def _describe(disagreement: Disagreement, more: str = "") -> str:
    first = disagreement.checks[0]
    details = ", ".join([*disagreement.dtypes, *([f"call {first.call}"] if first.call else [])])
    rows = []
    for check in disagreement.checks:
        notes = [] if check.verdict is Verdict.PASS else [gist(check)]
        if own := disagreement.own_ops.get(check.capture):
            notes.append(f"has {', '.join(own)}")
        rows.append([check.capture, check.verdict, "; ".join(notes)])
    return "\n".join([f"  {first.test} ({details}){more}", *columns(rows, "    ")])


def _by_difference(found: list[Disagreement]) -> list[str]:
    """One item for all the tests whose graphs differ in the same ops, since a whole file usually does."""
    groups = defaultdict(list)
    for each in found:
        groups[repr(each.own_ops)].append(each)
    largest_first = sorted(groups.values(), key=len, reverse=True)
    return [_describe(first, f", and {len(rest):,} alike" if rest else "") for first, *rest in largest_first]
