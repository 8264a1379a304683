"""A model's report, for a terminal or a failed assertion."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.model.report import Call, Culprit, ReportData
from lowering_tests.oracle.distance import worst
from lowering_tests.records.wording import ADVICE, columns, count, printable

_PATHS_SHOWN = 6
_Item = TypeVar("_Item")


class ModelReport(ReportData):
    """True if it is `ok`, so `assert report` does, and shows the whole report when it fails."""

    def __repr__(self) -> str:
        return report_text(self)


def report_text(report: ReportData) -> str:
    unchecked = report.unchecked if report.checked_alone else []
    sections = [
        [_headline(report), *(f"warning: {warning}" for warning in report.warnings)],
        _verdicts(report),
        _distances(report),
        _kernels(report),
        *map(_culprits, _grouped(report.culprits, _mistake).values()),
        _graph_breaks(report),
        _by_cause("The graph breaks at:", report.fallbacks, lambda call: f"({call.placement}): {call.reason}"),
        _by_cause("Not checked alone:", unchecked, lambda call: f"(skipped): {_first_line(call.message)}"),
        _coverage(report),
        [] if report.backward is None else [report_text(report.backward)],
    ]
    return printable("\n\n".join(filter(None, map("\n".join, sections))))


def _headline(report: ReportData) -> str:
    settings = [] if report.dtype == "float32" else [report.dtype]
    if report.precision:
        settings.append(f"computing in {report.precision}")
    if report.samples > 1:
        settings.append(f"{report.samples} sets of inputs")
    findings = [*report.findings, *(f"{each} in the gradients" for each in getattr(report.backward, "findings", ()))]
    if findings:
        verdict = f"Findings: {', '.join(findings)}"
    elif report:
        verdict = "No findings."
    else:
        what = "the end-to-end check" if report.verdict == Verdict.SKIPPED else "the end-to-end check of the gradients"
        verdict = f"Not proved right: {what} was skipped."
    details = f" ({', '.join(settings)})" if settings else ""
    return f"{report.model} on {report.backend}{details}\n{verdict}"


def distance_cells(distance: Mapping[str, float]) -> list[str]:
    if not distance:
        return ["not comparable", "", ""]
    formats = {"largest_error": "{:.2g}", "cosine": "{:.6f}", "top1": "{:.1%}"}
    return [form.format(distance[name]) if name in distance else "" for name, form in formats.items()]


def _distances(report: ReportData) -> list[str]:
    rows = [["output", "", "largest error", "cosine", "top-1"]]
    # A cache has two outputs for each layer.
    for name, alike in _grouped(report.outputs, lambda each: each.name.partition("[")[0]).items():
        added, costs = [each.added for each in alike], [each.cost for each in alike if each.cost is not None]
        if costs:
            rows.append([name, f"{report.dtype} against float32, both in eager", *distance_cells(worst(costs))])
        rows.append(["" if costs else name, "backend against eager", *distance_cells(worst(added))])
    return columns(rows) if report.outputs else []


def _kernels(report: ReportData) -> Iterator[str]:
    if report.quantizer:
        yield f"Quantized with {report.quantizer}."
    if report.is_int8 and report.kernels is None:
        yield "The backend does not say whether int8 kernels ran."
    for kind, counts in (report.kernels or {}).items():
        names = ", ".join(f"{number} {name}" for name, number in counts.items())
        yield f"Convolutions and matrix products on {kind} kernels: {names or 'none'}"


def _graph_breaks(report: ReportData) -> Iterator[str]:
    if report.graph_breaks:
        yield f"torch.compile breaks the graph in {count(len(report.graph_breaks), 'place')}:"
    yield from (f"  {each}" for each in report.graph_breaks)


def _mistake(culprit: Culprit) -> str:
    """The same for the sites of one culprit."""
    return repr((culprit.verdict, culprit.cause or culprit.ops))


def _grouped(items: Sequence[_Item], key: Callable[[_Item], str]) -> dict[str, list[_Item]]:
    groups: dict[str, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def _first_line(text: str) -> str:
    return text.partition("\n")[0]


def _module(call: Call) -> str:
    return call.module or "(top level)"


def _coverage(report: ReportData) -> list[str]:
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
    first = alike[0]
    together = " together, though each is right alone" if first.together else ""
    yield f"Culprit: {' + '.join(first.ops)}{together}: {first.verdict}"
    yield textwrap.indent("\n".join(filter(None, [first.message, ADVICE.get(first.cause or "")])), "  ")
    for call in first.calls:
        yield f"  call: {call.text}"
        yield f"    in {_module(call)}" + (f" (not lowered: {call.placement})" if call.falls_back else "")
        if call.source:
            yield f"    at {call.source}"
    if paths := list(dict.fromkeys(_module(other.calls[0]) for other in alike[1:])):
        rest = f" and {len(paths) - _PATHS_SHOWN:,} more (model.json lists them)" if paths[_PATHS_SHOWN:] else ""
        yield f"  also in {', '.join(paths[:_PATHS_SHOWN])}{rest}"
    if first.test:
        yield f"  test: {first.test}"


def _verdicts(report: ReportData) -> Iterator[str]:
    yield f"End to end: {report.verdict}{budget_share(report.budget_used)}"
    if report.verdict == Verdict.FALLBACK:
        yield "  the result is right, but not all of the model was lowered"
    else:
        yield from (f"  {line}" for line in report.failure.splitlines())
    yield from (f"  {note}" for note in report.notes)
    if not report.checked_alone:
        yield "No op was checked alone."
        return
    # A conversion is checked with its layer.
    own = [call for call in report.calls if not call.op.startswith("quantized_decomposed::")]
    verdicts = _grouped(own or report.calls, lambda call: call.verdict)
    totals = ", ".join(f"{len(verdicts[verdict]):,} {verdict}" for verdict in Verdict if verdict in verdicts)
    shares = (call.budget_used for call in report.calls if call.budget_used is not None)
    yield f"Each op alone: {totals}{budget_share(max(shares, default=None))}"


def budget_share(used: float | None) -> str:
    if used is None:
        return ""
    if used <= 1:
        return f" (the worst element used {used:.0%} of its budget)"
    return f" (up to {used:,.3g} times the budget)"
