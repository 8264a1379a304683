"""What each check says about each row of the page's map, so that the page can count under any filter."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from lowering_tests.common.verdicts import Verdict
from lowering_tests.records.record import KERNEL, Record
from lowering_tests.reports.coverage import Coverage, Status, Tally
from lowering_tests.reports.opsets import Target

STATUS_OF_VERDICT = {
    Verdict.PASS: Status.RIGHT,
    Verdict.FALLBACK: Status.FALLBACK,
    Verdict.UNSUPPORTED: Status.UNSUPPORTED,
    **dict.fromkeys((Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT), Status.ERROR),
    Verdict.MISMATCH: Status.WRONG,
    Verdict.SKIPPED: Status.UNTESTED,
}


def rows_of(record: Record) -> list[str]:
    """A kernel has a row of its own: its `ops` are those of the reference, which is not under test."""
    return [KERNEL + record.kernel] if record.kernel else record.ops


def outcomes_of(records: Sequence[Record]) -> list[dict[str, Status]]:
    """For each record, its outcome in each row for which it counts."""
    outcomes: list[dict[str, Status]] = [{} for _ in records]
    # A tally keeps checks with different traits apart. With its position for a trait, each can be found again.
    coverage = Coverage(replace(each, traits=[str(at)]) for at, each in enumerate(records) if not each.kernel)
    for op in coverage.ops:
        cells_by_position = defaultdict(list)
        for cell in coverage.tally(Target(op)).cells:
            _, _, (position,), _ = cell
            cells_by_position[int(position)].append(cell)
        for at, cells in cells_by_position.items():
            outcomes[at][op] = Tally(Counter(cells)).status if cells[1:] else cells[0][-1]
    for record, found in zip(records, outcomes, strict=True):
        if record.kernel and record.verdict is not Verdict.SKIPPED:
            found[KERNEL + record.kernel] = STATUS_OF_VERDICT[record.verdict]
    return outcomes
