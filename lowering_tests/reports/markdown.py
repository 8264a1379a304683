"""Runs as Markdown, for a support table or a pull-request comment."""

import re
from collections.abc import Sequence

from lowering_tests.common.verdicts import Verdict
from lowering_tests.records.wording import check_name, count, printable, without_paths
from lowering_tests.reports.coverage import MEANINGS, SYMBOLS, Status, Tally
from lowering_tests.reports.summary import Summary, all_ops

# Hosts limit a comment's length, and the page has every finding.
_FINDINGS_SHOWN = 24


def render_markdown(summaries: list[Summary]) -> str:
    parts = ["## Ops by backend", _headline(summaries)]
    for run in (summary.run for summary in summaries):
        parts += [f"**Not a whole run.** {_text(run.label)}: {_text(problem)}" for problem in run.problems]
    parts.append("\n".join(f"- {SYMBOLS[status]} {status}: {MEANINGS[status]}" for status in MEANINGS))
    if any(summary.unexpected for summary in summaries):
        parts += ["## Findings that are not known", *_findings(summaries)]
    rows = [[_code(op), *(_cell(summary.tallies.get(op)) for summary in summaries)] for op in all_ops(summaries)]
    parts += ["## Support table", "Each cell gives the checks that are lowered and right, out of those that count."]
    parts.append(_table(["Op", *(_text(summary.run.label) for summary in summaries)], rows))
    return "\n\n".join(parts) + "\n"


def _headline(summaries: list[Summary]) -> str:
    rows = [
        [
            _text(summary.run.label),
            *(str(summary.statuses[status]) for status in MEANINGS),
            f"{summary.verdicts[Verdict.PASS]:,} of {summary.verdicts[Verdict.PASS] + len(summary.failures):,}",
        ]
        for summary in summaries
    ]
    return _table(["Backend", *(f"{SYMBOLS[status]} {status}" for status in MEANINGS), "Checks passed"], rows, "--:")


def _findings(summaries: list[Summary]) -> list[str]:
    with_news = (summary for summary in summaries if summary.unexpected)
    news = {summary: [each for each in summary.findings if not each.is_expected] for summary in with_news}
    rows = [
        [
            _text(summary.run.label),
            _code(without_paths(finding.title)),
            finding.severity,
            _code(without_paths(finding.example)[:200]),
            _code(check_name(finding.witness)),
        ]
        for summary, findings in news.items()
        for finding in findings[: max(1, _FINDINGS_SHOWN // len(news))]
    ]
    return [
        f"The worst {len(rows)} of {count(sum(map(len, news.values())), 'finding')}.",
        _table(["Backend", "Finding", "Kind", "Example", "Check"], rows),
    ]


def _cell(tally: Tally | None) -> str:
    if tally is None or not tally.cells:
        return SYMBOLS[Status.UNTESTED]
    return f"{SYMBOLS[tally.look]} {tally.outcomes[Status.RIGHT]}/{tally.outcomes.total()}"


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
