"""`lowering-tests triage`: a run's failures as findings, the worst first."""

import argparse
import json

from lowering_tests.findings import findings_of, have_causes
from lowering_tests.records.reader import add_folders_argument, read_runs
from lowering_tests.records.wording import printable
from lowering_tests.reports.findings_text import finding_json, finding_lines, headline

_NO_CAUSES = "this run is from a release that stored no causes, so its failures are grouped by op and message"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folders_argument(parser)
    parser.add_argument("--json", action="store_true", help="print JSON for scripts")


def execute(arguments: argparse.Namespace) -> int:
    lines, listed, all_notes = [], [], []
    for run in read_runs(arguments.folders):
        findings = findings_of([*run.records, *run.asides])
        notes = [*run.problems, _NO_CAUSES] if findings and not have_causes(run.records) else run.problems
        all_notes += [f"{run.label}: {note}" for note in notes]
        listed += [finding_json(finding, run.reproducer_path) for finding in findings]
        lines += [f"{run.label}: {headline(findings)}", *(f"note: {note}" for note in notes), ""]
        for number, finding in enumerate(findings, 1):
            lines += [*finding_lines(finding, number, run.reproducer_path), ""]
    print(
        json.dumps({"findings": listed, "notes": all_notes}, indent=2)
        if arguments.json
        else printable("\n".join(lines).rstrip())
    )
    return 0
