"""Runs as Markdown, for a support table or a pull-request comment."""

import re
from collections.abc import Sequence

from lowering_tests.records.record import Record
from lowering_tests.records.wording import check_name, count, gist, printable
from lowering_tests.reports.coverage import MEANINGS, SYMBOLS, Status, Tally
from lowering_tests.reports.summary import Summary, all_ops
from lowering_tests.verdicts import Verdict

# Hosts limit a comment's length, and the page has every failure.
_FAILURES_SHOWN = 24
_GRAVEST_FIRST = (
    Verdict.MISMATCH,
    Verdict.CRASH,
    Verdict.TIMEOUT,
    Verdict.ERROR,
    Verdict.UNSUPPORTED,
    Verdict.FALLBACK,
)


def render_markdown(summaries: list[Summary]) -> str:
    parts = ["## Ops by backend", _headline(summaries)]
    parts += [
        f"**Not a whole run.** {_text(summary.run.label)}: {_text(problem)}"
        for summary in summaries
        for problem in summary.run.problems
    ]
    parts.append("\n".join(f"- {SYMBOLS[status]} {status}: {MEANINGS[status]}" for status in Status))
    if any(summary.unexpected for summary in summaries):
        parts += ["## Failures that are not known", *_failures(summaries)]
    rows = [[_code(op), *(_cell(summary.tallies.get(op)) for summary in summaries)] for op in all_ops(summaries)]
    parts += ["## Support table", "Each cell gives the checks that are lowered and right, out of those that count."]
    parts.append(_table(["Op", *(_text(summary.run.label) for summary in summaries)], rows))
    return "\n\n".join(parts) + "\n"


def _headline(summaries: list[Summary]) -> str:
    rows = [
        [
            _text(summary.run.label),
            *(str(summary.statuses[status]) for status in Status),
            f"{summary.verdicts[Verdict.PASS]:,} of {summary.verdicts[Verdict.PASS] + len(summary.failures):,}",
        ]
        for summary in summaries
    ]
    return _table(["Backend", *(f"{SYMBOLS[status]} {status}" for status in Status), "Checks passed"], rows, "--:")


def _failures(summaries: list[Summary]) -> list[str]:
    failing = [summary for summary in summaries if summary.unexpected]
    rows = []
    for summary in failing:
        one_of_a_kind: dict[object, Record] = {}
        for record in sorted(summary.unexpected, key=lambda record: _GRAVEST_FIRST.index(record.verdict)):
            one_of_a_kind.setdefault((record.verdict, *(record.ops or [record.test])), record)
        for record in list(one_of_a_kind.values())[: max(1, _FAILURES_SHOWN // len(failing))]:
            rows.append([_text(summary.run.label), _code(check_name(record)), record.verdict, _code(gist(record))])
    total = count(sum(len(summary.unexpected) for summary in failing), "failed check")
    return [
        f"{len(rows)} of {total}, at most one for an op and verdict.",
        _table(["Backend", "Check", "Verdict", "Message"], rows),
    ]


def _cell(tally: Tally | None) -> str:
    if tally is None or not tally.cells:
        return SYMBOLS[Status.UNTESTED]
    return f"{SYMBOLS[tally.status]} {tally.outcomes[Status.RIGHT]}/{tally.outcomes.total()}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], alignment: str = "---") -> str:
    rule = ["---", *[alignment] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _text(text: str) -> str:
    """Plain words as they are; anything else as code, where no markup, link or @mention works."""
    return _one_line(text) if re.fullmatch(r"[a-zA-Z0-9 ,/=()-]+", text) else _code(text)


def _code(text: str) -> str:
    # A table is cut into cells before code is found, so a bar needs its backslash even here.
    line = re.sub(r"(\\*)\|", lambda bar: bar.group(1) * 2 + r"\|", _one_line(text))
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"
