"""Runs as one self-contained HTML page. The scripts in `templates/` draw it from the data packed here."""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import jinja2
from markupsafe import Markup

from lowering_tests.records.reader import Folder
from lowering_tests.records.record import Record
from lowering_tests.records.wording import without_paths
from lowering_tests.reports.coverage import MEANINGS, SYMBOLS
from lowering_tests.reports.page_data import Places, page_data
from lowering_tests.reports.summary import Summary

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
    data = page_data(summaries, places)
    return environment.get_template("page.html.j2").render(
        summaries=summaries,
        symbols=SYMBOLS,
        meanings=MEANINGS,
        captures=data["choices"]["capture"],
        # Base64, which holds slashes and no path.
        data=Markup(_pack(data)),
        bundles=list(map(Markup, bundles)),
    )


def _pack(value: Any) -> str:
    """Base64 of gzip of JSON: a tenth of the size, and no text of a record can end the element that holds it."""
    text = json.dumps(value, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()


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


def _pack_reproducers(summaries: list[Summary]) -> tuple[list[str], Places]:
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
