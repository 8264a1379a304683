"""One table of a model's reports on several backends."""

from collections.abc import Sequence

from lowering_tests.model.text import ModelReport, distance_cells
from lowering_tests.oracle.distance import worst
from lowering_tests.records.wording import columns, printable


def comparison_text(reports: Sequence[ModelReport]) -> str:
    rows = [["backend", "end to end", "findings", "largest error", "cosine", "top-1", "lowered", "latency"]]
    for report in reports:
        rows.append(
            [
                report.backend,
                report.verdict,
                ", ".join(report.findings) or "none",
                *distance_cells(worst([output.added for output in report.outputs])),
                "" if report.groups is None else f"{len(report.calls) - len(report.fallbacks)} of {len(report.calls)}",
                "" if report.latency is None else f"{report.latency * 1000:,.1f} ms",
            ]
        )
    return printable("\n".join([f"{reports[0].model}, by backend:", *columns(rows)]))
