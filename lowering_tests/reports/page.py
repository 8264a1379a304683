"""Runs as one self-contained HTML page. The script in `templates/` draws it from the data packed here."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import product, zip_longest
from typing import Any

import jinja2
from markupsafe import Markup

from lowering_tests.common.traits import MEANINGS as TRAITS
from lowering_tests.common.verdicts import CAPTURES, Verdict
from lowering_tests.records.reader import Folder
from lowering_tests.records.record import Record
from lowering_tests.records.wording import printable, without_paths
from lowering_tests.reports.captures import EXPLANATIONS, disagreements
from lowering_tests.reports.coverage import MEANINGS, ORDINARY, SYMBOLS, Status, in_dtype_order
from lowering_tests.reports.summary import Summary, all_ops

#: A larger reproducer is mostly tensor data. The page gives its path instead.
REPRODUCER_BYTES = 200_000
#: All reproducers together, as packed into the page.
ALL_REPRODUCERS_BYTES = 8_000_000
# Packed together they share their boilerplate; opening one unpacks only its own bundle.
_BUNDLE_SIZE = 64


def render_page(summaries: list[Summary]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lowering_tests.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: without_paths(value) if type(value) is str else value,
    )
    bundles, places = _pack_reproducers(summaries)
    captures = [each for each in CAPTURES if any(each in summary.coverage.captures for summary in summaries)]
    dtypes = in_dtype_order(dtype for summary in summaries for dtype in summary.coverage.dtypes)
    present = {trait for summary in summaries for record in summary.run.records for trait in record.traits or ()}
    traits = [ORDINARY, *(trait for trait in TRAITS if trait in present)]
    data = {
        "ops": all_ops(summaries),
        "symbols": SYMBOLS,
        "meanings": MEANINGS,
        "blames": EXPLANATIONS,
        "runs": [_run_data(summary, traits) for summary in summaries],
        **_check_data(summaries, places),
    }
    return environment.get_template("page.html.j2").render(
        summaries=summaries,
        statuses=list(MEANINGS),
        traits=traits,
        symbols=SYMBOLS,
        meanings=MEANINGS,
        verdicts=list(Verdict),
        captures=captures,
        dtypes=dtypes,
        # Base64, which holds slashes and no path.
        data=Markup(_pack(data)),
        bundles=list(map(Markup, bundles)),
    )


def _records(summary: Summary) -> list[Record]:
    return [*summary.run.records, *summary.run.asides]


def _shareable(text: str) -> str:
    return without_paths(printable(text))


def _pack(value: Any) -> str:
    """Base64 of gzip of JSON: a tenth of the size, and no text of a record can end the element that holds it."""
    text = json.dumps(value, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


def _run_data(summary: Summary, traits: list[str]) -> dict[str, Any]:
    # One heat map for each setting of the filters, so that the rules of coverage exist only in Python.
    maps: dict[str, dict[str, tuple[str, int, int, str]]] = defaultdict(dict)
    for op, tally in summary.tallies.items():
        for trait in [None, *traits]:
            some = tally.only(trait=trait)
            settings = product([None, *summary.coverage.captures], [None, *some.dtypes])
            for capture, dtype in settings if some.cells else ():
                part = some.only(capture, dtype)
                if outcomes := part.outcomes:
                    cell = part.look, outcomes[Status.RIGHT], outcomes.total(), ", ".join(part.fails_only_on)
                    maps[f"{capture or ''}/{dtype or ''}/{trait or ''}"][op] = cell
    positions = {id(record): position for position, record in enumerate(_records(summary))}
    findings = [
        {
            "title": _shareable(finding.title),
            "severity": finding.severity,
            "verdict": finding.verdict,
            "cause": finding.cause,
            "traits": finding.traits,
            "example": _shareable(finding.example),
            "expected": finding.is_expected,
            "witness": positions[id(finding.witness)],
            "checks": [positions[id(record)] for record in finding.records],
        }
        for finding in summary.findings
    ]
    differing = [
        (each.blame, [positions[id(check)] for check in each.checks], each.own_ops, each.dtypes)
        for each in disagreements(summary.run.records)
    ]
    return {"label": _shareable(summary.run.label), "findings": findings, "maps": maps, "disagreements": differing}


def _check_data(summaries: list[Summary], places: dict[int, tuple[int, int]]) -> dict[str, Any]:
    """The checks by column. Each column lists its distinct values once, and an index into them for each check."""
    values: dict[str, dict[Any, int]] = defaultdict(dict)
    indices = defaultdict(list)
    for number, summary in enumerate(summaries):
        for record in _records(summary):
            for name, value in _fields(record, number, places.get(id(record))).items():
                indices[name].append(values[name].setdefault(value, len(values[name])))
    return {"columns": {name: {"values": list(values[name]), "indices": indices[name]} for name in indices}}


def _fields(record: Record, run: int, place: tuple[int, int] | None) -> dict[str, Any]:
    return {
        "run": run,
        "test": without_paths(record.test),
        "call": record.call,
        "capture": record.capture,
        "dtype": record.dtype,
        "kind": record.kind,
        "ops": tuple(record.ops),
        "placement": tuple(record.placement.items()),
        "verdict": record.verdict,
        "message": record.message and _shareable(record.message),
        "budget": None if record.budget_used is None else float(f"{min(record.budget_used, 1e300):.3g}"),
        "tolerance": ", ".join(f"{name}={value}" for name, value in record.tolerance_values.items())
        or record.tolerance,
        "known": without_paths(record.known) if record.known is not None else "waived" if record.waived else None,
        "traits": tuple(record.traits or ()),
        "ordinary": record.is_ordinary,
        "adapted": tuple(record.adapted),
        "repro": record.repro,
        "reproPlace": place,
    }


def _reproducers_by_turns(summaries: list[Summary]) -> Iterator[tuple[Folder, Record]]:
    """Every finding, and every backend, op and verdict, gets its first reproducer in before any gets its second."""
    witnesses = {id(finding.witness) for summary in summaries for finding in summary.findings}
    queues: dict[object, list[tuple[Folder, Record]]] = defaultdict(list)
    for number, summary in enumerate(summaries):
        for folder in summary.run.folders:
            for record in folder.records:
                if record.repro and record.mode == summary.run.mode:
                    turn = id(record) if id(record) in witnesses else (number, record.verdict, *record.ops)
                    queues[turn].append((folder, record))
    return (item for turn in zip_longest(*queues.values()) for item in turn if item)


def _pack_reproducers(summaries: list[Summary]) -> tuple[list[str], dict[int, tuple[int, int]]]:
    """The bundles, and for the `id` of each record in one, its bundle and its position there."""
    bundles: list[str] = []
    places = {}
    texts: list[str] = []
    room = ALL_REPRODUCERS_BYTES
    for folder, record in _reproducers_by_turns(summaries):
        if (text := folder.shareable_reproducer(record, REPRODUCER_BYTES)) is None:
            continue
        places[id(record)] = len(bundles), len(texts)
        texts.append(without_paths(text))
        if len(texts) == _BUNDLE_SIZE or sum(map(len, texts)) > REPRODUCER_BYTES:
            bundles.append(_pack(texts))
            texts = []
            room -= len(bundles[-1])
            if room <= 0:
                break
    return [*bundles, _pack(texts)], places
