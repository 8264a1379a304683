"""Sends a scan's programs down the road that every check takes, and keeps the account of one scan."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lowering_tests.common.verdicts import Mode, Verdict
from lowering_tests.engine.case import Case
from lowering_tests.engine.plan import Plan
from lowering_tests.engine.result import Result
from lowering_tests.records.record import Record
from lowering_tests.run.session import Session
from lowering_tests.scan.declaration import Sample, has_next_to_none
from lowering_tests.scan.identities import Identity
from lowering_tests.scan.spaces import Discarded


@dataclass
class Failure:
    sample: Sample
    result: Result
    identity: Identity


@dataclass
class Finding:
    """One cause, with the simplest program that shows it."""

    failure: Failure
    #: How many of the scan's checks failed for this cause.
    count: int = 1
    #: Other forms of the cause, which shrinking has led back to this one.
    variants: list[Identity] = field(default_factory=list)
    #: A known-failure entry or `--allow` expects it.
    excused: bool = False
    #: Set when it is published.
    record: Record | None = None
    node_test: str = ""
    #: Where the node test is stored, relative to the run folder.
    node_test_file: str | None = None

    def explains(self, identity: Identity) -> bool:
        return any(each.explains(identity) for each in (self.failure.identity, *self.variants))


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


def attempt(sample: Sample, run: Session, like: Case | None = None) -> list[Result]:
    """The program's results, in the capture and precision of `like` if it is given."""
    settings = replace(run.settings, ops=())
    if like:
        dtypes = (like.label.dtype,) if like.label.is_cast else ()
        settings = replace(settings, captures=(like.label.capture,), dtypes=dtypes)
        settings.grad = like.label.mode == Mode.BACKWARD
    cases = run.engine.cases(Plan(sample.subjects, sample.request, captures=("trace",)), settings)
    results = list(run.engine.check_each([case for case in cases if not like or case.label.mode == like.label.mode]))
    # A capture may drop the op for some arguments, or refuse them. Too many of those fail the scan.
    judged = [result for result in results if not result.case.obstacle and result.verdict != Verdict.SKIPPED]
    if not judged:
        raise Discarded(results[0].reason.partition("\n")[0] if results else "it has no gradient")
    return judged


def note(results: Sequence[Result], tally: Tally, run: Session) -> list[Result]:
    """Counts a valid program and publishes its passes. Returns its failures, which are published by cause."""
    run.begin_test(tally.name)
    for result in results:
        tally.verdicts[result.verdict] += 1
        if not result.verdict.is_failure:
            run.publish(result, tally.valid)
    tally.valid += 1
    return [run.explain(result, with_stage=False) for result in results if result.verdict.is_failure]


def is_excused(result: Result, run: Session) -> bool:
    """Under the name of the current test."""
    # An entry may select a cause.
    record = run.record(run.explain(result, with_stage=False) if run.known else result)
    return run.objection(record) is None or result.verdict in run.settings.allow
