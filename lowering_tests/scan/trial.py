"""Sends a scan's programs down the road that every check takes, and keeps the account of one scan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lowering_tests.checks.check import Check
from lowering_tests.checks.plan import Plan, carry_out
from lowering_tests.scan.causes import Cause
from lowering_tests.scan.declaration import Case, has_next_to_none
from lowering_tests.scan.spaces import Discarded
from lowering_tests.session import Session
from lowering_tests.verdicts import Verdict


@dataclass
class Failure:
    case: Case
    check: Check
    cause: Cause


@dataclass
class Finding:
    """One cause, with the simplest program that shows it."""

    failure: Failure
    #: How many of the scan's checks failed for this cause.
    count: int = 1
    #: Other forms of the cause, which shrinking has led back to this one.
    variants: list[Cause] = field(default_factory=list)
    #: A known-failure entry or `--allow` expects it.
    excused: bool = False
    node_test: str = ""
    #: Where the node test is stored, relative to the run folder.
    node_test_file: str | None = None

    def explains(self, cause: Cause) -> bool:
        return any(each.explains(cause) for each in (self.failure.cause, *self.variants))


@dataclass
class Tally:
    #: `nodes/sum_test.py::TestSum::scan_dims`, or `opinfo::sum`.
    name: str
    valid: int = 0
    #: By reason.
    discarded: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[Verdict] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    #: Why the scan itself fails, whatever the backend did.
    problem: str = ""

    def insist_on_valid_programs(self) -> None:
        if has_next_to_none(self.valid, self.discarded.total()):
            reason = "".join(f"; most often {reason}" for reason, _ in self.discarded.most_common(1))
            self.problem = f"only {self.valid} of {self.valid + self.discarded.total()} programs are valid{reason}"


def attempt(case: Case, run: Session, like: Check | None = None) -> list[Check]:
    """The program's checks with their verdicts, in the capture and precision of `like` if it is given."""
    settings = replace(run.settings, ops=())
    if like:
        dtypes = () if like.variant.as_written else (like.variant.dtype,)
        settings = replace(settings, captures=(like.record.capture,), dtypes=dtypes)
    checks = Plan(case.subjects, case.request, captures=("trace",)).prepare(settings)
    carry_out(checks, run.executor, settings.shortcuts)
    # A capture may drop the op for some arguments, or refuse them. Too many of those fail the scan.
    judged = [check for check in checks if check.program and check.record.verdict != Verdict.SKIPPED]
    if not judged:
        raise Discarded(checks[0].record.message.partition("\n")[0])
    return judged


def note(checks: Sequence[Check], tally: Tally, run: Session) -> list[Check]:
    """Counts a valid program and publishes its passes. Returns its failures, which are published by cause."""
    run.begin_test(tally.name)
    for check in checks:
        tally.verdicts[check.record.verdict] += 1
        check.record.test = tally.name
        if not check.record.verdict.is_failure:
            run.publish(check, tally.valid)
    tally.valid += 1
    return [check for check in checks if check.record.verdict.is_failure]


def is_excused(check: Check, run: Session) -> bool:
    return run.objection(check.record) is None or check.record.verdict in run.settings.allow
