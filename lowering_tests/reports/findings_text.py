"""Findings for a terminal, and for scripts."""

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from lowering_tests.findings import Finding
from lowering_tests.records.record import Record
from lowering_tests.records.wording import ADVICE, count, printable

#: Gives the path of a record's reproducer, if it has one.
Locate = Callable[[Record], str | None]
_LONGEST_EXAMPLE = 240


def finding_lines(finding: Finding, number: int, locate: Locate) -> list[str]:
    facts = [finding.severity.value, count(len(finding.records), "check")]
    if finding.traits:
        facts[0] += f" ({', '.join(finding.traits)})"
    if finding.is_expected:
        facts.append("waived" if all(record.waived for record in finding.records) else "known")
    example, path = finding.example, locate(finding.witness)
    lines = [", ".join(facts), example if len(example) <= _LONGEST_EXAMPLE else f"{example[:_LONGEST_EXAMPLE]}..."]
    lines += filter(None, [ADVICE.get(finding.cause or "")])
    if finding.where:
        lines.append(f"where: {finding.where}")
    if finding.workaround:
        lines.append(f"workaround: {finding.workaround}")
    lines.append(f"reproduce: python {shlex.quote(path)}" if path else f"in {finding.witness.test}")
    return [printable(f"{number:>3}. {finding.title}"), *(printable(f"     {line}") for line in lines)]


def headline(findings: Sequence[Finding]) -> str:
    checks = {id(record) for finding in findings for record in finding.records}
    severities = Counter(finding.severity for finding in findings)
    parts = "; ".join(f"{severity}: {number}" for severity, number in severities.items())
    counts = f"{count(len(findings), 'finding')} in {count(len(checks), 'failed check')}"
    return f"{counts} ({parts})" if findings else "no findings"


def finding_json(finding: Finding, locate: Locate) -> dict[str, Any]:
    return {
        "title": finding.title,
        "severity": finding.severity,
        "verdict": finding.verdict,
        "ops": finding.ops,
        "tests": finding.tests,
        "repro": locate(finding.witness),
        "backend": finding.witness.backend,
        "cause": finding.cause,
        "stage": finding.stage,
        "passes": finding.passes,
        "workaround": finding.workaround,
        "advice": ADVICE.get(finding.cause or ""),
        "traits": finding.traits,
        "example": finding.example,
        "checks": len(finding.records),
        "expected": finding.is_expected,
    }
