"""Tracing versus scripting versus export: where they disagree, and whose fault that is."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from lowering_tests.common.verdicts import CAPTURES, Verdict
from lowering_tests.records.record import Record


class Blame(StrEnum):
    """In the order in which they deserve attention."""

    BACKEND = "backend"
    CAPTURE = "capture"
    BOTH = "both"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"
    NOBODY = "nobody"


EXPLANATIONS = {
    Blame.BACKEND: "The backend is to blame: the captured graph alone matches eager",
    Blame.CAPTURE: "The capture is to blame: it fails, or its graph differs from eager without any backend",
    Blame.BOTH: "Both are to blame: one capture is unsound, and the backend fails a sound one",
    Blame.UNKNOWN: "Blame unknown: the captured graph was not compared with eager",
    Blame.SKIPPED: "A capture cannot take the module, or drops the op; the backend never saw it",
    Blame.NOBODY: "Same verdict, different ops",
}


@dataclass
class Disagreement:
    blame: Blame
    #: One check for each capture, of the first of `dtypes`.
    checks: list[Record]
    #: For each capture, the ops in its graph that some other capture lacks.
    own_ops: dict[str, list[str]]
    #: The dtypes in which the captures disagree in just this way.
    dtypes: list[str] = field(default_factory=list)


def disagreements(records: Iterable[Record]) -> list[Disagreement]:
    groups = defaultdict(list)
    for record in records:
        if record.capture in CAPTURES:
            groups[record.test, record.call, record.mode, record.dtype].append(record)
    found: dict[object, Disagreement] = {}
    for (*check, dtype), checks in groups.items():
        checks.sort(key=lambda record: CAPTURES.index(record.capture))
        own_ops = _own_ops(checks)
        blame = _blame(checks)
        if len(checks) > 1 and (blame is not Blame.NOBODY or own_ops):
            alike = *check, blame, repr(own_ops), *((each.capture, each.verdict) for each in checks)
            found.setdefault(alike, Disagreement(blame, checks, own_ops)).dtypes.append(dtype)
    return sorted(found.values(), key=lambda each: list(Blame).index(each.blame))


def _own_ops(checks: list[Record]) -> dict[str, list[str]]:
    graphs = {check.capture: set(check.captured_ops) for check in checks if check.captured_ops}
    shared = set.intersection(*graphs.values()) if graphs else set()
    return {capture: sorted(ops - shared) for capture, ops in graphs.items() if ops != shared}


def _blame(checks: list[Record]) -> Blame:
    judged = [check for check in checks if check.verdict is not Verdict.SKIPPED]
    unfaithful = any(check.capture_matches is False or check.could_not_capture for check in checks)
    if len({check.verdict for check in judged}) < 2:
        if unfaithful and any(check.capture_matches for check in checks):
            return Blame.CAPTURE
        # A capture that refuses invalid inputs agrees with the others.
        skipped = 0 < len(judged) < len(checks) and checks[0].kind == "values"
        return Blame.SKIPPED if skipped else Blame.NOBODY
    faithful = {check.capture_matches for check in judged if check.verdict.is_failure}
    if True in faithful:
        return Blame.BOTH if unfaithful else Blame.BACKEND
    return Blame.CAPTURE if unfaithful else Blame.UNKNOWN
