"""The checks and findings of runs, as the page's script reads them."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from lowering_tests.common import opnames
from lowering_tests.common.traits import EDGES, unusual
from lowering_tests.common.traits import MEANINGS as TRAITS
from lowering_tests.common.verdicts import CAPTURES, DTYPES, Stage, Verdict
from lowering_tests.findings import Finding
from lowering_tests.records.record import Record
from lowering_tests.records.wording import ADVICE, printable, stage_text, without_paths
from lowering_tests.reports.captures import EXPLANATIONS, disagreements
from lowering_tests.reports.coverage import MEANINGS, ORDINARY, SYMBOLS, Status, in_dtype_order
from lowering_tests.reports.page_ids import finding_id, numbered, run_identities, run_ids
from lowering_tests.reports.page_map import STATUS_OF_VERDICT, outcomes_of, rows_of
from lowering_tests.reports.summary import Summary, all_ops

#: For the `id` of each record whose reproducer is in the page, its bundle and its position there.
Places = dict[int, tuple[int, int]]
_QUANTIZED = "quantized"


def page_data(summaries: list[Summary], places: Places) -> dict[str, Any]:
    runs = [summary.run for summary in summaries]
    records = [record for summary in summaries for record in _records(summary)]
    identities = run_identities(runs)
    names = zip(run_ids(runs, identities), numbered(_shareable(run.label) for run in runs), strict=True)
    rows = {row for record in records for row in rows_of(record)}
    ops = [op for op in all_ops(summaries) if op in rows]
    traits = {trait for record in records for trait in record.traits or ()}
    captures, stages = {record.capture for record in records}, {record.stage for record in records}
    return {
        "rows": [*ops, *sorted(rows.difference(ops))],
        "synonyms": list(opnames.CANONICAL_NAMES.items()),
        "symbols": SYMBOLS,
        "meanings": MEANINGS,
        "statusOfVerdict": STATUS_OF_VERDICT,
        "blames": EXPLANATIONS,
        "traits": [
            (ORDINARY, f"no unusual input: none of {', '.join(EDGES)}"),
            *((trait, meaning) for trait, meaning in TRAITS.items() if trait in traits),
            *((trait, "a trait of another release") for trait in sorted(traits - {*TRAITS, ORDINARY})),
        ],
        "choices": {
            "verdict": list(Verdict),
            "capture": [capture for capture in CAPTURES if capture in captures],
            "dtype": in_dtype_order(_dtype_choice(record) for record in records if record.capture != "none"),
            "stage": [stage for stage in Stage if stage in stages],
        },
        "runs": [
            {"id": name, "label": label, **_run_data(summary, identity)}
            for (name, label), summary, identity in zip(names, summaries, identities, strict=True)
        ],
        "columns": _columns(summaries, places),
    }


def _records(summary: Summary) -> list[Record]:
    return [*summary.run.records, *summary.run.asides]


@lru_cache(maxsize=1024)
def _shareable(text: str) -> str:
    return without_paths(printable(text))


def _dtype_choice(record: Record) -> str:
    """A test on quantized tensors has the dtype of the floats around them, and says little about that dtype."""
    is_quantized = _QUANTIZED in record.traits if record.traits is not None else "quantize" in " ".join(record.ops)
    return _QUANTIZED if is_quantized and record.dtype in DTYPES else record.dtype


def _run_data(summary: Summary, identity: str) -> dict[str, Any]:
    positions = {id(record): position for position, record in enumerate(_records(summary))}
    by_key = {record.key: record for record in summary.run.records}

    def sides(checks: list[Record], dtype: str) -> list[int]:
        return [positions[id(by_key[(*check.key[:3], dtype, *check.key[4:])])] for check in checks]

    return {
        "findings": [_finding_data(finding, identity, positions) for finding in summary.findings],
        "disagreements": [
            {"blame": each.blame, "ownOps": each.own_ops, "byDtype": [sides(each.checks, one) for one in each.dtypes]}
            for each in disagreements(summary.run.records)
        ],
    }


def _finding_data(finding: Finding, run_identity: str, positions: dict[int, int]) -> dict[str, Any]:
    return {
        "id": finding_id(run_identity, finding),
        "title": _shareable(finding.title),
        "predicate": _shareable(finding.predicate),
        "severity": finding.severity,
        "verdict": finding.verdict,
        "ops": finding.ops,
        "traits": finding.traits,
        "example": _shareable(finding.example),
        "advice": ADVICE.get(finding.cause or ""),
        "stage": finding.stage,
        "passes": list(map(_shareable, finding.passes)),
        "where": _shareable(finding.where),
        "workaround": _shareable(finding.workaround or ""),
        "witness": positions[id(finding.witness)],
        "checks": sorted({positions[id(record)] for record in finding.records}),
    }


def _columns(summaries: list[Summary], places: Places) -> dict[str, Any]:
    """The checks by column. Each column lists its distinct values once, and an index into them for each check."""
    values: dict[str, dict[Any, int]] = defaultdict(dict)
    indices = defaultdict(list)
    for number, summary in enumerate(summaries):
        outcomes = outcomes_of(summary.run.records)
        for position, record in enumerate(_records(summary)):
            is_aside = position >= len(outcomes)
            fields = _fields(record, {} if is_aside else outcomes[position], places.get(id(record)))
            for name, value in {"run": number, "isAside": is_aside, **fields}.items():
                indices[name].append(values[name].setdefault(value, len(values[name])))
    return {name: {"values": list(values[name]), "indices": indices[name]} for name in indices}


def _fields(record: Record, outcomes: dict[str, Status], place: tuple[int, int] | None) -> dict[str, Any]:
    # An example quotes the inputs of its reproducer, so it stays out with a private one.
    has_example = place is not None or (record.kernel and not record.private)
    return {
        "test": _shareable(record.test),
        "call": record.call,
        "capture": record.capture,
        "dtype": record.dtype,
        "dtypeChoice": _dtype_choice(record),
        "kind": record.kind,
        "isKernel": bool(record.kernel),
        "ops": tuple(record.ops),
        "atFault": tuple(record.at_fault),
        "rows": tuple(rows_of(record)),
        "outcomes": tuple(outcomes.items()),
        "placement": tuple(record.placement.items()),
        "verdict": record.verdict,
        "message": _shareable(record.message),
        "example": _shareable(record.example or "") if has_example else "",
        "budget": None if record.budget_used is None else float(f"{min(record.budget_used, 1e300):.3g}"),
        "tolerance": ", ".join(f"{name}={value}" for name, value in record.tolerance_values.items())
        or record.tolerance,
        "known": _shareable(record.known) if record.known is not None else "waived" if record.waived else None,
        "traits": tuple(record.traits or ()),
        "unusual": tuple(sorted(unusual(record.traits or ()))),
        "adapted": tuple(record.adapted),
        "stage": record.stage,
        "passes": tuple(map(_shareable, record.passes)),
        "where": _shareable(stage_text(record.stage, record.passes)),
        "workaround": _shareable(record.workaround or ""),
        "files": tuple(map(_shareable, record.files)),
        "repro": _shareable(record.repro or ""),
        "reproPlace": place,
    }
