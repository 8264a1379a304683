"""Chooses the entries that expect a run's findings, one for each if it can, and that claim nothing false."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from lowering_tests.common.verdicts import CAPTURES, Mode, Verdict
from lowering_tests.findings import Finding, findings_of
from lowering_tests.known.entry import ALL_DTYPES, Entry, escape_pattern, is_beside_the_point
from lowering_tests.known.file import KnownFailures
from lowering_tests.records.record import Record
from lowering_tests.records.wording import check_name

EXCEPTION = "passes, unlike the rest of a wider entry"
_SHARED = "wrong, but only in a compile that it shares with other cases"


@dataclass(frozen=True)
class RunExtent:
    """How much the run saw, which is how far an entry may generalise."""

    every_test: bool
    #: Whether each test ran with all its captures and dtypes.
    whole_tests: bool
    #: Whether each test had its gradients checked, and not only those that ask for it.
    grad: bool = False
    #: If given, a cause is selected only where one of these entries selects it already. It may have struck other tests.
    causes_within: tuple[Entry, ...] | None = None

    def may_select(self, cause: str, ops: Sequence[str], modes: Sequence[str]) -> bool:
        return self.causes_within is None or any(
            entry.cause == cause and set(entry.ops).issuperset(ops) and set(entry.modes).issuperset(modes)
            for entry in self.causes_within
        )


def is_green(known: KnownFailures, record: Record) -> bool:
    if record.waived:
        return True
    entry = known.entry_for(record)
    return entry.accepts(record) if entry and not record.could_not_capture else not record.verdict.is_failure


class Cover:
    def __init__(self, records: Sequence[Record], kept: Sequence[Entry], extent: RunExtent) -> None:
        self._records, self._extent = records, extent
        self._known = self._kept = KnownFailures(kept)
        self._by_test: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            self._by_test[record.test].append(record)

    def entries(self, predecessors: dict[int, Entry]) -> Iterator[tuple[Entry, Entry | None]]:
        """New entries that make the run green beside the kept ones, each with the entry whose reason it inherits.

        `predecessors` gives that entry by the `id` of a record.
        """
        findings = findings_of(record for record in self._records if not record.waived and not record.is_shared)
        # Entries for causes come first, since they cannot spoil another check.
        for finding in sorted(findings, key=lambda each: each.cause is None):
            by_parent: dict[Entry | None, list[Record]] = defaultdict(list)
            for record in finding.records:
                if not is_green(self._kept if finding.cause else self._known, record):
                    by_parent[predecessors.get(id(record))].append(record)
            for parent, records in by_parent.items():
                reason = parent.reason if parent else finding.title
                blank = Entry(finding.verdict, reason, strict=not parent or parent.strict)
                yield from ((entry, parent) for entry in self._for(records, blank, finding))
        passes = [record for record in self._records if record.verdict is Verdict.PASS]
        passes = [record for record in passes if not is_green(self._known, record)]
        for mode in Mode:
            some = [record for record in passes if record.mode == mode]
            yield from ((entry, None) for entry in self._for(some, Entry(Verdict.PASS, EXCEPTION)))
        yield from ((entry, None) for entry in self._for_shared_compiles())

    def _for_shared_compiles(self) -> Iterator[Entry]:
        for mode in Mode:
            records = [each for each in self._records if each.is_shared and each.mode == mode]
            ops: set[str] = set()
            # A graph of several ops needs no entry if one of them is wrong by itself.
            for record in sorted(records, key=lambda each: len(each.ops)):
                if not is_green(self._known, record) and ops.isdisjoint(record.ops):
                    ops.update(record.ops)
            if ops:
                yield Entry(Verdict.MISMATCH, _SHARED, tuple(sorted(ops)), modes=(str(mode),), is_shared=True)

    def _for(self, records: list[Record], blank: Entry, finding: Finding | None = None) -> Iterator[Entry]:
        """The first way to select these records that selects no other is taken."""
        if not records:
            return
        sized = replace(blank, size=size_for(records), modes=(str(records[0].mode),))
        for entry in self._candidates(records, sized, finding):
            if self._takes_just(entry, records):
                self._known = KnownFailures([*self._known.entries, entry])
                yield entry
                return
        for part in self._parts(records):
            yield from self._for(part, blank)

    def _candidates(self, records: list[Record], blank: Entry, finding: Finding | None) -> Iterator[Entry]:
        captures = tuple(each for each in CAPTURES if any(record.capture == each for record in records))
        dtypes = tuple(each for each in ALL_DTYPES if any(record.dtype == each for record in records))
        scopes = [replace(blank, tests=tuple(sorted({escape_pattern(record.test) for record in records})))]
        saw_all = self._extent.every_test and (self._extent.grad or not records[0].is_backward)
        if finding:
            ops = tuple(sorted({op for record in records for op in set(finding.ops) & set(record.ops) or record.ops}))
            if finding.cause and self._extent.may_select(finding.cause, ops, blank.modes):
                witness = min(
                    records,
                    key=lambda record: (record.cause != finding.cause, "ordinary" not in record.test, record.key),
                )
                yield replace(blank, ops=ops, cause=finding.cause, seen_in=check_name(witness))
            # A mismatch of a whole op would go on being expected whatever else broke in it.
            elif saw_all and finding.verdict is not Verdict.MISMATCH:
                scopes.insert(0, replace(blank, ops=ops))
        calls = {record.call for record in records}
        looser = [((), ()), ((), dtypes), (captures, ())] if self._extent.whole_tests else []
        restrictions = [*looser, (captures, dtypes)]
        some_calls = [None, *calls] if len(calls) < 2 else [None]
        for scope, call, (some_captures, some_dtypes) in product(scopes, some_calls, restrictions):
            yield replace(scope, call=call, captures=some_captures, dtypes=some_dtypes)

    def _takes_just(self, entry: Entry, records: list[Record]) -> bool:
        if any(entry.selection == other.selection and (entry.strict or other.strict) for other in self._known.entries):
            return False
        wanted, trial = set(map(id, records)), KnownFailures([*self._known.entries, entry])
        if not all(is_green(trial, record) for record in records):
            return False
        if entry.cause:
            return True
        reached = [record for test in entry.exact_tests for record in self._by_test[test]] or self._records
        selected = [record for record in reached if entry.selects(record)]
        selected = [record for record in selected if not is_beside_the_point(entry.verdict, record)]
        # It may reach a check that is decided otherwise, or that is expected to be just so anyway.
        harmless = all(
            id(record) in wanted
            or entry not in trial.deciding(record)
            or (is_green(self._known, record) and is_green(trial, record) and record.verdict is entry.verdict)
            for record in selected
        )
        return harmless and (self._extent.whole_tests or all(self._saw(test, entry) for test in entry.exact_tests))

    def _saw(self, test: str, entry: Entry) -> bool:
        """Whether every check of the test that the entry could select has run."""
        seen = {(record.capture, record.dtype) for record in self._by_test[test] if record.mode in entry.modes}
        return seen.issuperset(product(entry.captures, entry.dtypes_of({dtype for _, dtype in seen})))

    def _parts(self, records: list[Record]) -> list[list[Record]]:
        """Smaller sets to try: tests that fail in the same checks go together, and in the end each check is alone."""
        cells: dict[str, set[tuple[int, str, str, str]]] = defaultdict(set)
        for record in records:
            cells[record.test].add(record.key[1:])
        for divide in (
            lambda record: frozenset(cells[record.test]),
            lambda record: record.call,
            lambda record: record.dtype,
            lambda record: record.key,
        ):
            parts = defaultdict(list)
            for record in records:
                parts[divide(record)].append(record)
            if len(parts) > 1:
                return list(parts.values())
        return []


def size_for(records: Sequence[Record]) -> float | None:
    """A power of ten that leaves room for other seeds and processors: 10 to 100 times the largest error."""
    sizes = [record.size for record in records if record.size]
    return float(f"1e{math.ceil(math.log10(max(sizes))) + 1}") if len(sizes) == len(records) else None
