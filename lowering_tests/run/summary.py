"""The closing table of verdicts per op."""

import io
from collections import Counter, defaultdict
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lowering_tests.common.verdicts import Verdict
from lowering_tests.records.record import Record
from lowering_tests.records.wording import count

_MOST_ROWS = 24


def verdict_table(records: Sequence[Record], colour: bool, brief: bool) -> str:
    """If it is `brief`, a long table has only its totals."""
    by_op: defaultdict[str, Counter[Verdict]] = defaultdict(Counter)
    for record in records:
        for op in record.ops or ["(outside any check)"]:
            by_op[f"{op} (backward)" if record.is_backward else op][record.verdict] += 1
    totals = Counter(record.verdict for record in records)
    columns = [verdict for verdict in Verdict if totals[verdict] or verdict == Verdict.PASS]

    table = Table(box=box.SIMPLE_HEAD, show_footer=True, show_edge=False)
    table.add_column("op", footer=Text(f"{count(len(records), 'check')} on {records[0].backend}"))
    for verdict in columns:
        style = "red" if verdict.is_failure else "green" if verdict == Verdict.PASS else "dim"
        table.add_column(verdict.value, footer=str(totals[verdict]), justify="right", style=style)
    # Ops with failures come last, where the eye lands.
    for op in sorted(
        () if brief and len(by_op) > _MOST_ROWS else by_op,
        key=lambda op: (any(verdict.is_failure for verdict in by_op[op]), op),
    ):
        table.add_row(Text(op), *(str(by_op[op][verdict] or "") for verdict in columns))

    output = io.StringIO()
    console = Console(file=output, force_terminal=colour, width=160)
    console.print(table)
    if known := sum(record.known is not None for record in records):
        console.print(
            f"{known} of these {'is a known failure' if known == 1 else 'are known failures'}", highlight=False
        )
    return output.getvalue()
