"""A model's report, for a terminal or a failed assertion."""

import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from lowering_tests.model.report import Call, Culprit, ModelReport
from lowering_tests.records.wording import columns, count, printable
from lowering_tests.verdicts import Placement, Verdict

_PATHS_SHOWN = 6
_Item = TypeVar("_Item")


def report_text(report: ModelReport) -> str:
    sections = [
        [f"{report.model} on {report.backend}", *(f"warning: {warning}" for warning in report.warnings)],
        _coverage(report),
        _by_cause("The graph breaks at:", report.fallbacks, lambda call: f"({call.placement}): {call.reason}"),
        _by_cause("Not checked alone:", report.unchecked, lambda call: f"(skipped): {_first_line(call.message)}"),
        *map(_culprits, _grouped(report.culprits, lambda each: repr([call.text for call in each.calls])).values()),
        _verdicts(report),
        [] if report.backward is None else [report_text(report.backward)],
    ]
    return printable("\n\n".join(filter(None, map("\n".join, sections))))


def _grouped(items: Sequence[_Item], key: Callable[[_Item], str]) -> dict[str, list[_Item]]:
    groups: dict[str, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _module(call: Call) -> str:
    return call.module or "(top level)"


def _coverage(report: ModelReport) -> list[str]:
    rows = [["op", "count", "placement"]]
    for op, counted in report.ops.items():
        parts = ", ".join(f"{number} {place}" for place, number in counted.placements.items())
        rows.append([op, str(counted.count), parts if len(counted.placements) > 1 else counted.placement or "unknown"])
    if report.groups is None:
        return [*columns(rows), "The model never ran to its end, so no op has a placement."]
    places = _grouped(report.calls, lambda call: str(call.placement))
    totals = ", ".join(f"{len(places[place]):,} {place}" for place in Placement if place in places)
    return [*columns(rows), f"{count(len(report.calls), 'op')}: {totals}; {count(report.groups, 'lowered group')}"]


def _by_cause(heading: str, calls: Sequence[Call], cause: Callable[[Call], str]) -> Iterator[str]:
    if calls:
        yield heading
    for line, alike in _grouped(calls, lambda call: f"{call.op} {cause(call)}").items():
        paths = list(dict.fromkeys(map(_module, alike)))
        yield f"  {len(alike)} x {line}"
        yield from (f"    {path}" for path in paths[:_PATHS_SHOWN])
        if len(paths) > _PATHS_SHOWN:
            yield f"    and {len(paths) - _PATHS_SHOWN:,} more (model.json lists them)"


def _culprits(alike: Sequence[Culprit]) -> Iterator[str]:
    """Identical calls share one entry, which names them all."""
    first = alike[0]
    together = " together, though each is right alone" * (len(first.calls) > 1)
    yield f"Culprit: {' + '.join(first.ops)}{together}: {first.verdict}"
    yield textwrap.indent(first.message, "  ")
    for call in first.calls:
        yield f"  call: {call.text}"
        yield f"    in {_module(call)}" + f" (not lowered: {call.placement})" * call.falls_back
        if call.source:
            yield f"    at {call.source}"
    for other in alike[1:]:
        sources = [
            call.source for call, shown in zip(other.calls, first.calls, strict=True) if call.source != shown.source
        ]
        where = ", ".join(dict.fromkeys(map(_module, other.calls)))
        yield f"  also in {where} ({other.verdict})" + "".join(f"\n    at {source}" for source in sources)
    if first.test:
        yield f"  test: {first.test}"


def _verdicts(report: ModelReport) -> Iterator[str]:
    yield f"End to end: {report.verdict}{_share(report.budget_used)}"
    if report.verdict == Verdict.FALLBACK:
        yield "  the result is right, but not every op was lowered"
    else:
        # The table has told what was not lowered.
        yield from (f"  {line}" for line in report.message.splitlines() if " was not lowered (" not in line)
    yield from (f"  {note}" for note in report.notes)
    verdicts = _grouped(report.calls, lambda call: call.verdict)
    totals = ", ".join(f"{len(verdicts[verdict]):,} {verdict}" for verdict in Verdict if verdict in verdicts)
    shares = (call.budget_used for call in report.calls if call.budget_used is not None)
    yield f"Each op alone: {totals}{_share(max(shares, default=None))}"
    if report.findings:
        yield f"Findings: {', '.join(report.findings)}"
    elif report.backward is None:
        yield "No findings." if report else "Nothing could be checked."


def _share(used: float | None) -> str:
    if used is None:
        return ""
    return (
        f" (the worst element used {used:.0%} of its budget)" if used <= 1 else f" (up to {used:,.3g} times the budget)"
    )
