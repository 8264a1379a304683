"""The figures of one run that the page and the Markdown both show."""

from collections import Counter

from lowering_tests.findings import findings_of
from lowering_tests.records.reader import Run
from lowering_tests.reports.coverage import Coverage, Status
from lowering_tests.reports.opsets import Target


class Summary:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.coverage = Coverage(run.records)
        self.tallies = {op: self.coverage.tally(Target(op)) for op in self.coverage.ops}
        #: How many ops have each `look`.
        self.statuses = Counter(tally.look for tally in self.tallies.values())
        self.verdicts = Counter(record.verdict for record in run.records)
        self.failures = [record for record in run.records if record.verdict.is_failure]
        #: The failures that are neither known nor waived.
        self.unexpected = [record for record in self.failures if not record.is_expected]
        self.findings = findings_of([*run.records, *run.asides])


def summarize_runs(runs: list[Run]) -> list[Summary]:
    """An op that only some of the runs test counts as untested in the others, so that all add up alike."""
    summaries = [Summary(view) for run in runs for view in run.by_mode()]
    total = len(all_ops(summaries))
    for summary in summaries:
        summary.statuses[Status.UNTESTED] += total - len(summary.tallies)
    return summaries


def all_ops(summaries: list[Summary]) -> list[str]:
    """Sorted as people look for them: `aten::_softmax` beside `aten::softmax`."""
    ops = {op for summary in summaries for op in summary.tallies}
    return sorted(ops, key=lambda op: (op.replace("::__", "::").replace("::_", "::").lower(), op))
