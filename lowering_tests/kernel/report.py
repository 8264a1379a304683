"""What a kernel's check has found, as records and in words."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.engine.result import Result
from lowering_tests.engine.wording import example_text
from lowering_tests.findings import Finding, findings_of
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import describe
from lowering_tests.kernel.checker import Task
from lowering_tests.kernel.diagnosis import Failure
from lowering_tests.kernel.trials import DRAWN, Aspect, Trial
from lowering_tests.lowering.evidence import is_movement
from lowering_tests.records.record import KERNEL, Record
from lowering_tests.records.wording import count, gist, printable
from lowering_tests.reports.findings_text import finding_lines
from lowering_tests.run.session import Session


@dataclass(repr=False)
class KernelReport:
    """It is true if the kernel was right on some inputs, and failed on none that is not waived or known."""

    name: str
    #: How many sets of inputs the kernel has taken, and how many it has refused on purpose.
    accepted: int = 0
    refused: int = 0
    #: What was left out, in words.
    untried: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    #: Those of them that are about a failure.
    failures: list[Record] = field(default_factory=list)
    #: Whether the kernel has taken no other sizes than the example's.
    takes_one_shape: bool = False
    folder: str = ""

    @property
    def findings(self) -> list[Finding]:
        return findings_of(record for record in self.failures if not record.is_expected)

    @property
    def ok(self) -> bool:
        was_judged = self.failures or any(record.verdict == Verdict.PASS for record in self.records)
        return bool(was_judged) and not self.findings

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        findings = self.findings
        outcome = (
            count(len(findings), "finding") if findings else "no finding" if self.ok else "NOTHING COULD BE JUDGED"
        )
        lines = [f"{self.name}: {count(self.accepted, 'input')} accepted, {self.refused} refused; {outcome}"]
        if self.takes_one_shape:
            lines.append("Only the example's shape was accepted, so this says nothing about any other.")
        for number, finding in enumerate(findings, 1):
            lines += ["", *finding_lines(finding, number, self._reproducer)[: None if finding.witness.repro else -1]]
        expected = findings_of(record for record in self.failures if record.is_expected)
        details = [f"{'waived' if each.witness.waived else 'known'}: {each.title}" for each in expected]
        for verdict, word in ((Verdict.UNSUPPORTED, "refused"), (Verdict.SKIPPED, "not judged")):
            chosen = (each for each in self.records if each.verdict == verdict and each not in self.failures)
            reasons = Counter(gist(record, 100) for record in chosen)
            details += [f"{word} ({count(times, 'input')}): {reason}" for reason, times in reasons.most_common(3)]
        details += [*(f"note: {note}" for note in self.notes), *(f"not tried: {each}" for each in self.untried)]
        return "\n".join([*lines, *([""] if findings and details else []), *map(printable, details)])

    # pytest shows this for `assert check_kernel(...)`.
    __repr__ = __str__

    def _reproducer(self, record: Record) -> str | None:
        return record.repro and os.path.join(self.folder, record.repro)


def record_of_trial(run: Session, task: Task, trial: Trial, result: Result, number: int) -> Record:
    run.begin_test(f"{KERNEL}{task.name}::{'inputs' if trial else 'example'}")
    record = _record(run, result, number)
    record.example = _call(task, trial, result)
    return record


def record_of_failure(run: Session, task: Task, failure: Failure, earlier: Sequence[Record]) -> Record:
    """Its test id says how the kernel fails, so that a known-failure entry can name it."""
    result = replace(failure.result, sizes=failure.safe)
    words = [result.verdict, *(result.causes or ())[:1]] if result.causes else [result.verdict, failure.condition]
    run.begin_test(f"{KERNEL}{task.name}::{'_'.join(re.findall(r'[a-z0-9]+', ' '.join(words).lower()))}")
    record = _record(run, result, sum(each.test == run.test for each in earlier))
    call = _call(task, failure.trial, result)
    record.example = example_text(result, call).replace("; eager gives", "; the reference gives")
    lines = [line for line in record.message.splitlines() if not line.startswith("call: ")]
    record.message = "\n".join(filter(None, [*lines, f"call: {call}", failure.safe]))
    record.condition, record.shrunk = failure.condition, True
    if result.verdict == Verdict.UNSUPPORTED:
        record.condition = "on its own example"
    return record


def _record(run: Session, result: Result, call: int) -> Record:
    record = run.record(result, call)
    if run.test.rpartition("::")[2] != "example":
        # The profiler has watched the example alone.
        record.placement, record.overloads = {}, {}
    return record


def _call(task: Task, trial: Trial, result: Result) -> str:
    """`softmax(x=float32[3, 65] transposed, dim=-1)`."""
    example, subject = task.example, result.case.origin.subjects[0]
    remarks: dict[int, list[Any]] = {}
    for change, value in trial.items():
        if change.aspect in (Aspect.LAYOUT, Aspect.VALUES, Aspect.OFFSET) and value != DRAWN:
            remarks.setdefault(change.where, []).append("at an offset" if change.aspect == Aspect.OFFSET else value)
    leaves = enumerate(zip(example.names, example.flat(subject.args), strict=True))
    words = [" ".join([f"{name}={describe(value)}", *remarks.get(leaf, ())]) for leaf, (name, value) in leaves]
    return f"{task.name}({', '.join(words)})"


def where_it_ran(result: Result) -> list[str]:
    """For the example. A kernel that calls PyTorch is right, but its author may not know what has been tested."""
    placement = result.outcome.placement if result.outcome and not result.case.program.derivation else {}
    places = {node: placement.get(node.name) for node in result.case.program.ops if not is_movement(node)}
    ops = ", ".join(dict.fromkeys(op_name(node) for node, place in places.items() if place == Placement.FALLBACK))
    if places and set(places.values()) == {Placement.FALLBACK}:
        return [f"it calls ATen for all that the reference does ({ops}), so PyTorch's own kernels may be all that ran"]
    return [f"it calls ATen for a part of what the reference does ({ops})"] if ops else []
