"""`lowering-tests coverage`: which ops a run proves, and the gate on an op set."""

import argparse
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from lowering_tests.common.verdicts import DTYPES, Mode
from lowering_tests.errors import UsageError, did_you_mean
from lowering_tests.records.reader import Run, add_folders_argument, read_runs
from lowering_tests.records.wording import columns, count, printable
from lowering_tests.reports.coverage import MEANINGS, ORDINARY, Coverage, Status, Tally
from lowering_tests.reports.opsets import OpSet, Target, load_opset

_ALLOWABLE = [status.value for status in Status if status is not Status.RIGHT]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders_argument(parser)
    parser.add_argument(
        "--require",
        action="append",
        default=[],
        metavar="OPSET",
        help="exit 1 unless all of core, glow or a file of op names is lowered and right; may be repeated",
    )
    parser.add_argument(
        "--against", action="append", default=[], metavar="OPSET", help="measure against an op set, with no gate"
    )
    parser.add_argument(
        "--allow",
        action="append",
        default=[],
        type=str.lower,
        choices=_ALLOWABLE,
        metavar="STATUS",
        help=f"a status that --require accepts too: {', '.join(_ALLOWABLE)}",
    )
    parser.add_argument("--overloads", action="store_true", help="list each op's overloads under it")
    parser.add_argument("--json", action="store_true", help="print JSON for scripts")


@dataclass
class _Measure:
    """A run against an op set."""

    opset: OpSet
    required: bool
    statuses: dict[Target, Status]
    missing: list[Target]
    passed: bool


def execute(arguments: argparse.Namespace) -> int:
    if arguments.allow and not arguments.require:
        raise UsageError("--allow says what --require accepts, and no --require is given")
    runs = read_runs(arguments.folders)
    opsets = {name: load_opset(name, _core_overloads) for name in (*arguments.require, *arguments.against)}
    accepted = {Status.RIGHT, *map(Status, arguments.allow)}
    results = []
    for run in (view for whole in runs for view in whole.by_mode()):
        coverage = Coverage(run.records)
        measures = []
        for name, opset in opsets.items():
            statuses = {target: coverage.tally(target).status for target in opset.targets}
            if run.mode == Mode.BACKWARD:
                # Many ops have no gradient.
                statuses = {target: status for target, status in statuses.items() if status is not Status.UNTESTED}
            missing = [target for target, status in statuses.items() if status not in accepted]
            passed = not (missing or run.problems or coverage.broken_tests)
            measures.append(_Measure(opset, name in arguments.require, statuses, missing, passed))
        results.append((run, coverage, measures))
    passed = all(measure.passed for _, _, measures in results for measure in measures if measure.required)
    if arguments.json:
        gate = passed if arguments.require else None
        print(json.dumps({"passed": gate, "runs": [_as_json(*result) for result in results]}, indent=2))
    else:
        print(printable("\n\n".join("\n".join(_as_text(*result, arguments.overloads)) for result in results)))
    return 0 if passed else 1


def _core_overloads() -> list[str]:
    from lowering_tests.graph.schema import core_overloads  # the one op set that needs torch

    return core_overloads()


def _tally_as_json(tally: Tally, coverage: Coverage) -> dict[str, Any]:
    return {
        "status": tally.status,
        "checks": tally.outcomes,
        "on_ordinary_inputs": tally.only(trait=ORDINARY).status,
        "fails_only_on": tally.fails_only_on,
        "by_capture": {capture: tally.only(capture=capture).status for capture in coverage.captures},
        "by_dtype": {dtype: tally.only(dtype=dtype).status for dtype in tally.dtypes},
    }


def _as_json(run: Run, coverage: Coverage, measures: list[_Measure]) -> dict[str, Any]:
    ops = {
        op: {
            **_tally_as_json(coverage.tally(Target(op)), coverage),
            "overloads": {str(each): _tally_as_json(coverage.tally(each), coverage) for each in coverage.overloads(op)},
        }
        for op in coverage.ops
    }
    opsets = [
        {
            "name": measure.opset.name,
            "required": measure.required,
            "passed": measure.passed,
            "statuses": {str(target): status for target, status in measure.statuses.items()},
            "missing": [str(target) for target in measure.missing],
        }
        for measure in measures
    ]
    return {
        "backend": run.backend,
        "label": run.label,
        "mode": run.mode,
        "problems": run.problems,
        "broken_tests": coverage.broken_tests,
        "ops": ops,
        "opsets": opsets,
    }


def _as_text(run: Run, coverage: Coverage, measures: list[_Measure], with_overloads: bool) -> list[str]:
    if measures:
        targets = sorted({target for measure in measures for target in measure.statuses}, key=lambda t: (t.op, str(t)))
    else:
        targets = [Target(op) for op in coverage.ops]
    rows = [["op", "status", "right", *coverage.captures, *_float_dtypes(coverage), "other dtypes", "fails only on"]]
    for target in targets:
        rows.append(_row(str(target), coverage.tally(target), coverage))
        if with_overloads and target.overload is None:
            rows += [_row(f"  {each}", coverage.tally(each), coverage) for each in coverage.overloads(target.op)]
    totals = Counter(coverage.tally(target).look for target in targets)
    legend = [[f"{totals[status]:>4} {status}", MEANINGS[status]] for status in MEANINGS if totals[status]]
    lines = [f"{run.label}: {count(len(run.records), 'check')}", "", *columns(rows), "", *columns(legend)]
    doubts = list(run.problems)
    if coverage.broken_tests:
        doubts.append(
            f"{count(len(coverage.broken_tests), 'test')} failed outside any check: {coverage.broken_tests[0]}"
        )
    lines += [f"warning: {doubt}" for doubt in doubts]
    for measure in measures:
        lines += ["", *_measure_as_text(measure, coverage, doubts)]
    return lines


def _row(name: str, tally: Tally, coverage: Coverage) -> list[str]:
    parts = [tally.only(capture=each) for each in coverage.captures]
    parts += [tally.only(dtype=each) for each in _float_dtypes(coverage)]
    right = f"{tally.outcomes[Status.RIGHT]}/{tally.outcomes.total()}"
    others = defaultdict(list)
    for dtype in tally.dtypes:
        if dtype not in DTYPES:
            others[tally.only(dtype=dtype).status].append(dtype)
    rest = "; ".join(f"{status}: {' '.join(others[status])}" for status in reversed(Status) if status in others)
    return [
        name,
        tally.look,
        right,
        *(part.look if part.cells else "-" for part in parts),
        rest,
        " ".join(tally.fails_only_on),
    ]


def _float_dtypes(coverage: Coverage) -> list[str]:
    return [dtype for dtype in coverage.dtypes if dtype in DTYPES]


def _measure_as_text(measure: _Measure, coverage: Coverage, doubts: list[str]) -> list[str]:
    statuses = measure.statuses
    right = sum(status is Status.RIGHT for status in statuses.values())
    unit = "overload" if all(target.overload for target in statuses) else "op"
    lines = [f"{measure.opset.name}: {right} of {count(len(statuses), unit)} lowered and right"]
    if not measure.required:
        return lines
    for status in Status:
        if names := [str(target) for target in measure.missing if statuses[target] is status]:
            lines.append(f"  {status}: {', '.join(names)}")
    strangers = [target for target in measure.missing if not coverage.tally(Target(target.op)).cells]
    # A long list of them is a small run, not a list of typing mistakes.
    for target in strangers if len(strangers) <= 5 else ():
        if hint := did_you_mean(target.op, set(coverage.ops) - {target.op}):
            lines.append(f"  No check proves anything about {target}.{hint}")
    if doubts:
        lines.append("  A run with warnings cannot pass a gate.")
    return [*lines, f"  gate {'passed' if measure.passed else 'FAILED'}"]
