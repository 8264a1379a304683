"""What a run proves about each op and overload."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from lowering_tests.common.opnames import canonical, is_foldable
from lowering_tests.common.traits import unusual
from lowering_tests.common.verdicts import CAPTURES, DTYPES, Placement, Verdict
from lowering_tests.records.record import END_TO_END, Record
from lowering_tests.reports.opsets import Target


class Status(StrEnum):
    RIGHT = "right"
    PARTIAL = "partial"
    FALLBACK = "fallback"
    UNSUPPORTED = "unsupported"
    ERROR = "error"
    WRONG = "wrong"
    UNTESTED = "untested"


#: How a `wrong` or `error` op is shown if it works on every ordinary input.
EDGE = "edge"
#: As a filter: the checks with none of the unusual traits.
ORDINARY = "ordinary"
#: In the order in which they are shown.
MEANINGS: dict[str, str] = {
    Status.RIGHT: "lowered and right in every check",
    Status.PARTIAL: "lowered in some checks only, or in part; never wrong",
    EDGE: "right on ordinary inputs; wrong, or raises, only on unusual ones such as NaN",
    Status.FALLBACK: "runs, but in none of these checks on the backend's own kernels",
    Status.UNSUPPORTED: "the backend declines it",
    Status.ERROR: "raises, crashes or hangs in some check",
    Status.WRONG: "gives a wrong result in some check",
    Status.UNTESTED: "no check proves anything about it",
}
#: For those who cannot see colours, and for Markdown.
SYMBOLS = dict(zip(MEANINGS, "✓◐△↓∅!✗·", strict=True))

_BY_VERDICT = {
    Verdict.MISMATCH: Status.WRONG,
    Verdict.UNSUPPORTED: Status.UNSUPPORTED,
    **dict.fromkeys((Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT), Status.ERROR),
}


class Tally:
    """How many checks had each outcome, by capture, dtype and traits."""

    def __init__(self, cells: Counter[tuple[str, str, tuple[str, ...], Status]] | None = None) -> None:
        self.cells = cells or Counter()

    def only(self, capture: str | None = None, dtype: str | None = None, trait: str | None = None) -> "Tally":
        """`trait` may also be `ORDINARY`."""

        def has(traits: tuple[str, ...]) -> bool:
            return trait is None or trait in traits or (trait == ORDINARY and not unusual(traits))

        fitting = (
            cell for cell in self.cells if capture in (None, cell[0]) and dtype in (None, cell[1]) and has(cell[2])
        )
        return Tally(Counter({cell: self.cells[cell] for cell in fitting}))

    @property
    def fails_only_on(self) -> list[str]:
        """If it is wrong or raises, but works on ordinary inputs: the unusual traits of the checks that fail."""
        broken = (Status.WRONG, Status.ERROR)
        ordinary = self.only(trait=ORDINARY)
        if self.status not in broken or ordinary.status in broken or not ordinary.outcomes[Status.RIGHT]:
            return []
        failing = (traits for *_, traits, outcome in self.cells if outcome in broken)
        return sorted({trait for traits in failing for trait in unusual(traits)})

    @property
    def look(self) -> str:
        """The status as people are shown it."""
        return EDGE if self.fails_only_on else self.status

    @property
    def dtypes(self) -> list[str]:
        return in_dtype_order(dtype for _, dtype, *_ in self.cells)

    @property
    def outcomes(self) -> Counter[Status]:
        found: Counter[Status] = Counter()
        for (*_, outcome), number in self.cells.items():
            found[outcome] += number
        return found

    @property
    def status(self) -> Status:
        seen = set(self.outcomes)
        if Status.RIGHT in seen and len(seen) > 1:
            seen.add(Status.PARTIAL)
        first_wins = (Status.WRONG, Status.ERROR, Status.PARTIAL, Status.FALLBACK, Status.UNSUPPORTED, Status.RIGHT)
        return next((status for status in first_wins if status in seen), Status.UNTESTED)


def in_dtype_order(dtypes: Iterable[str]) -> list[str]:
    present = set(dtypes)
    return [dtype for dtype in DTYPES if dtype in present] + sorted(present.difference(DTYPES))


def is_lowered(op: str, placement: Placement | None) -> bool:
    return placement is Placement.LOWERED or (placement is Placement.FOLDED and is_foldable(op))


def _outcome(record: Record, op: str, placement: Placement | None) -> Status | None:
    """What one check says about one of its ops; None if nothing."""
    if record.capture_matches is False:
        return None  # The capture went wrong, and the backend never saw the graph.
    if record.verdict is Verdict.MISMATCH and placement is Placement.FALLBACK and len(record.ops) > 1:
        return Status.FALLBACK
    if record.verdict in _BY_VERDICT:
        return _BY_VERDICT[record.verdict]
    if record.verdict is Verdict.SKIPPED or record.kind != "values":
        return None
    if is_lowered(op, placement):
        return Status.RIGHT if record.verdict is Verdict.PASS else None
    if placement is Placement.PARTIAL:
        return Status.PARTIAL
    return Status.FALLBACK if placement is Placement.FALLBACK or record.verdict is Verdict.FALLBACK else None


class Coverage:
    def __init__(self, records: Iterable[Record]) -> None:
        records = list(records)
        #: The ops under test, sorted.
        self.ops = sorted({op for record in records for op in record.ops})
        self.captures = [each for each in CAPTURES if any(record.capture == each for record in records)]
        self.dtypes = in_dtype_order({record.dtype for record in records if record.capture != "none"})
        #: Tests that failed before any check. They may hide anything, about ops that nobody can name.
        self.broken_tests = sorted({record.test for record in records if record.verdict.is_failure and not record.ops})
        alone = (record for record in records if len(record.ops) == 1 and not record.is_shared)
        self._failing_alone = {(each.ops[0], each.verdict) for each in alone if each.capture_matches is not False}
        self._by_op: dict[str, Tally] = defaultdict(Tally)
        self._by_overload: dict[str, Tally] = defaultdict(Tally)
        # Failures that name no overload, as after a crash, count against all the op's overloads.
        self._of_any_overload: dict[str, Tally] = defaultdict(Tally)
        self._overloads: dict[str, set[str]] = defaultdict(set)
        # A backend may have an op only as part of a fusion, so a pattern's pass counts once the op has one alone.
        for record in sorted(records, key=_is_pattern):
            for op in self._answerable(record) if not _tells_nothing_new(record, records) else ():
                self._add(record, op)

    def tally(self, target: Target) -> Tally:
        if target.overload is None:
            return self._by_op[target.op]
        return Tally(self._by_overload[target.overload.lower()].cells + self._of_any_overload[target.op].cells)

    def overloads(self, op: str) -> Iterator[Target]:
        return (Target(op, overload) for overload in sorted(self._overloads[op]))

    def _answerable(self, record: Record) -> list[str]:
        """A failure of several ops is charged to those that fail that way alone too; to all if none does."""
        if record.verdict not in _BY_VERDICT:
            return record.ops
        suspects = [
            op
            for op in record.ops
            if (op, record.verdict) in self._failing_alone
            and (record.verdict is not Verdict.MISMATCH or record.placement.get(op) is not Placement.FALLBACK)
        ]
        return suspects or record.ops

    def _add(self, record: Record, op: str) -> None:
        def note(tally: Tally, outcome: Status) -> None:
            if outcome is not Status.RIGHT or not _is_pattern(record) or tally.cells:
                tally.cells[record.capture, record.dtype, tuple(record.traits or ()), outcome] += 1

        overloads = record.overloads.get(op, {})
        if outcome := _outcome(record, op, record.placement.get(op)):
            # A traced conv2d is a `_convolution`, and proves that op as well.
            for name in {op, *map(canonical, overloads)}:
                note(self._by_op[name], outcome)
            if not overloads and outcome is not Status.RIGHT:
                note(self._of_any_overload[op], outcome)
        for overload, placement in overloads.items():
            self._overloads[op].add(overload)
            if outcome := _outcome(record, op, placement):
                note(self._by_overload[overload.lower()], outcome)


def _tells_nothing_new(record: Record, records: Sequence[Record]) -> bool:
    """Each call of a model has a record of its own, so the whole counts only for a failure that none of them shows."""
    if record.test != END_TO_END:
        return False
    others = (each.verdict for each in records if each is not record)
    return not record.verdict.is_failure or record.verdict in others


def _is_pattern(record: Record) -> bool:
    return record.test.startswith("patterns/") or sum(not is_foldable(op) for op in record.ops) > 1
