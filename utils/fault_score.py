"""Measures the node suite's strength: injects faults into the Interpreter, one at a time, and counts those caught.

Exits with 1 if a fault survives without an entry in faults/excused.py, if such an entry is stale, or if a test fails
without a fault. docs/measurements.md describes the method.

A fault is caught when a check that passes without it reports wrong values, shape or dtype. An exception counts only
for a dropped argument or a rejected empty tensor, where a real backend would raise too. A generic fault applies to an
op if PyTorch accepts a call that provokes it. It is subtle if some call in the suite is still right with it.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence

from faults import suite, written
from faults.excused import EXCUSED
from faults.model import Fault
from faults.rewrites import REWRITES
from faults.rewriting import expose
from faults.trial import Finding, Trial

from lowering_tests.common import opnames
from lowering_tests.errors import UsageError
from lowering_tests.fuzz.fuzzer import case_of
from lowering_tests.fuzz.graphs import Graphs
from lowering_tests.run.selection import check_ops, suite_files

Findings = Mapping[Fault, Finding]


def excuse_for(fault: Fault) -> str | None:
    return next((pattern for pattern in EXCUSED if re.fullmatch(pattern, str(fault))), None)


def table(findings: Findings) -> str:
    rows: dict[str, Counter[str]] = {}
    for fault, found in findings.items():
        ending = "caught" if found.caught_by else "excused" if excuse_for(fault) else "survived"
        for family in (fault.family, "all"):
            rows.setdefault(family, Counter()).update(["faults", ending, "subtle" if found.is_subtle else "blunt"])
    columns = "faults", "subtle", "caught", "excused", "survived"
    lines = [" " * 22 + "".join(f"{column:>10}" for column in (*columns, "score"))]
    for family in sorted(rows, key=lambda name: (name == "all", name.lower())):
        row = rows[family]
        # Rounded down, so that one survivor does not read as 100%.
        score = 1000 * row["caught"] // max(1, row["caught"] + row["survived"]) / 1000
        lines.append(f"{family:22}" + "".join(f"{row[column]:10}" for column in columns) + f"{score:10.1%}")
    return "\n".join(lines)


def problems(findings: Findings, whole_suite: bool, grad: bool = False) -> list[str]:
    lines = []
    for fault, found in findings.items():
        if found.caught_by and excuse_for(fault):
            lines.append(f"stale excuse: {fault} is caught by {found.caught_by}")
        elif not found.caught_by and not excuse_for(fault):
            hint = f" (changes a result of {found.tolerated_by}, which passes)" if found.tolerated_by else ""
            lines.append(f"survived: {fault}{hint}")
    if whole_suite:
        unused = {pattern for pattern in EXCUSED if not grad} - set(map(excuse_for, findings))
        lines += [f"stale excuse: no fault matches {pattern}" for pattern in unused]
        untried = (written.BACKWARD if grad else written.BY_OP).keys() - {fault.target for fault in findings}
        lines += [f"no test calls {op}, which has written faults" for op in untried]
    return sorted(lines)


def score_rewrites(seed: int, graphs: int | None) -> int:
    """Against the pattern tests, or against so many generated graphs."""
    broken: list[str] = []
    if graphs:
        generated = Graphs(seed)
        exposure = expose((f"graph {number}", case_of(generated[number])) for number in range(graphs))
    else:
        files = [file for file in suite_files() if file.parent.name == "patterns"]
        exposure = expose(check for file in files for check in suite.checks_of(file, seed, broken))
    for rewrite in REWRITES:
        ending = f"caught by {exposure.by[rewrite.name]}" if rewrite.name in exposure.by else "survived"
        print(f"{rewrite.name} ({rewrite.family}): {ending}")
    for name in (broken := broken + exposure.broken):
        print(f"fails without a fault: {name}")
    print(f"{len(exposure.by)} of {len(REWRITES)} wrong rewrites caught")
    return int(bool(broken))


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", action="append", default=[], help="only this op's node files; may be repeated")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the tests' inputs")
    parser.add_argument("--verbose", action="store_true", help="also name the test that caught each fault")
    parser.add_argument(
        "--grad", action="store_true", help="score the gradient checks, with faults in backward kernels"
    )
    parser.add_argument("--sizes", action="store_true", help="only the faults of real sizes, and the ops that have any")
    parser.add_argument("--rewrites", action="store_true", help="score the pattern tests, with wrong graph rewrites")
    parser.add_argument("--graphs", type=int, metavar="N", help="score N graphs of `fuzz`, with wrong graph rewrites")
    options = parser.parse_args(arguments)
    if options.rewrites or options.graphs:
        return score_rewrites(options.seed, options.graphs)
    try:
        ops = [opnames.canonical(op) for op in options.op]
        check_ops(ops)
    except UsageError as error:
        parser.error(str(error))
    files = [file for file in suite_files(ops) if file.parent.name == "nodes"]
    # Tests that call a backward op themselves would not show what a gradient check finds.
    files = [file for file in files if not (options.grad and "_backward" in file.stem)]
    if untested := [op for op in ops if not set(suite_files([op])) & set(files)]:
        parser.error(f"no node file tests {', '.join(untested)}")

    if options.sizes and not ops:
        ops = [opnames.canonical(op) for op in written.OF_SIZES]
        files = [file for file in suite_files(ops) if file in files]
    trial = Trial(options.seed, options.grad, written.SIZES if options.sizes else None)
    findings = trial.run(files)
    if options.verbose:
        for fault, found in findings.items():
            if found.caught_by:
                print(f"caught: {fault} ({fault.family}{'' if found.is_subtle else ', blunt'}) by {found.caught_by}")
    lines = problems(findings, not ops, options.grad) + [f"fails without a fault: {test}" for test in trial.broken]
    print(*lines, table(findings), sep="\n")
    return 1 if lines else 0


if __name__ == "__main__":
    sys.exit(main())
