"""What a scan run leaves behind: records, node tests, and the text on the terminal."""

import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lowering_tests.common.verdicts import Verdict
from lowering_tests.records.writer import RunWriter
from lowering_tests.run.session import Session
from lowering_tests.scan import pasting
from lowering_tests.scan.discovery import Declared
from lowering_tests.scan.trial import Finding, Tally, is_excused

_LONGEST_TEST_SHOWN = 30


def publish(tally: Tally, declared: Declared | None, run: Session, writer: RunWriter | None) -> None:
    """One record per cause, under an id that names its marks, so that a known-failure entry can select just it."""
    for position, finding in enumerate(tally.findings):
        failure = finding.failure
        label = f"[{failure.result.verdict}:{failure.identity.label}]" if declared and not finding.excused else ""
        run.begin_test(tally.name + label)
        # After the numbers that the passes have.
        finding.record = run.publish(failure.result, position if label else tally.valid + position)
        finding.excused = is_excused(failure.result, run)
        if finding.excused:
            continue
        finding.node_test = pasting.method(failure, declared)
        if writer:
            stem = "_".join(re.findall(r"[A-Za-z0-9]+", tally.name.rpartition("/")[2].replace("_test.py", "")))
            text = pasting.whole_file(finding.node_test, declared)
            finding.node_test_file = writer.add_file(f"findings/{stem[:100]}_{position + 1}_test.py", text)


def new_findings(tally: Tally) -> list[Finding]:
    return [finding for finding in tally.findings if not finding.excused]


def describe(tally: Tally, folder: Path | None) -> str:
    """The scan's own problem and its new findings; empty if it has neither."""
    blocks = [f"{tally.name}: the scan fails: {tally.problem}\n"] if tally.problem else []
    for finding in new_findings(tally):
        record = finding.record
        assert record is not None
        lines = [record.message, f"found by: {record.test} ({finding.count} of {tally.verdicts.total()} checks)"]
        if folder and record.repro:
            lines.append(f"reproduce: python {shlex.quote(str(folder / record.repro))}")
        if folder and finding.node_test_file:
            lines.append(f"node test: {folder / finding.node_test_file}")
        if record.verdict != Verdict.UNSUPPORTED:
            if finding.node_test.count("\n") <= _LONGEST_TEST_SHOWN:
                lines += ["", textwrap.indent(finding.node_test, "  ").rstrip()]
            elif not folder:
                lines.append("its node test is too long to show; --out DIR stores it")
        blocks.append(record.heading + "\n" + textwrap.indent("\n".join(lines), "  ") + "\n")
    return "\n".join(blocks)


def to_json(tally: Tally) -> dict[str, Any]:
    return {
        "scan": tally.name,
        "valid": tally.valid,
        "discarded": tally.discarded.total(),
        "commonest_discards": dict(tally.discarded.most_common(3)),
        "verdicts": dict(tally.verdicts),
        "problem": tally.problem or None,
        "findings": [
            {
                "test": finding.record.test,
                "verdict": finding.record.verdict,
                "checks": finding.count,
                "expected": finding.excused,
                "shapes": [list(tensor.shape) for tensor in finding.failure.sample.subjects[0].tensors],
                "repro": finding.record.repro,
                "node_test": finding.node_test_file,
            }
            for finding in tally.findings
            if finding.record
        ],
    }


def print_summary(tallies: Sequence[Tally], backend: str, opinfo: bool) -> None:
    verdicts = [each for each in Verdict if each == Verdict.PASS or any(tally.verdicts[each] for tally in tallies)]

    def figures(tally: Tally) -> list[int]:
        return [tally.valid, tally.discarded.total(), *map(tally.verdicts.__getitem__, verdicts), len(tally.findings)]

    table = Table(box=box.SIMPLE_HEAD, show_footer=True, show_edge=False)
    table.add_column("scan", footer=Text(f"{len(tallies)} on {backend}"), overflow="fold")
    totals = map(sum, zip(*map(figures, tallies), strict=True))
    for heading, total in zip(["valid", "discarded", *verdicts, "causes"], totals, strict=True):
        table.add_column(str(heading), footer=str(total), justify="right")
    # Scans that fail come last, where the eye lands.
    for tally in sorted(tallies, key=lambda each: bool(each.problem or new_findings(each))):
        valid, *others = figures(tally)
        table.add_row(Text(tally.name), str(valid), *(str(figure or "") for figure in others))
    console = Console(width=160, highlight=False, markup=False, soft_wrap=True)
    console.print(table)
    if opinfo:
        shares = Counter(map(_standing, tallies))
        console.print(f"of {len(tallies)} entries: " + ", ".join(f"{n} {word}" for word, n in shares.most_common()))
    new = sum(len(new_findings(tally)) for tally in tallies)
    expected = sum(len(tally.findings) for tally in tallies) - new
    broken = sum(bool(tally.problem) for tally in tallies)
    console.print(f"new findings: {new}; known or allowed: {expected}; scans that fail by themselves: {broken}")


def _standing(tally: Tally) -> str:
    seen = set(tally.verdicts)
    if not seen:
        return "with no valid sample"
    if seen - {Verdict.PASS, Verdict.UNSUPPORTED}:
        return "failing"
    return "partly unsupported" if len(seen) > 1 else "passing" if Verdict.PASS in seen else "unsupported"
