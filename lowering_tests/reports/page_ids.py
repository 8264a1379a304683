"""What the page's address calls runs and findings, whatever the order of the runs and wherever their folders lie."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from lowering_tests.findings import Finding
from lowering_tests.records.folder import digest
from lowering_tests.records.reader import Run
from lowering_tests.records.wording import without_paths


def _digest(*parts: object) -> str:
    return digest(json.dumps(parts, sort_keys=True).encode())[:12]


def numbered(names: Iterable[str]) -> list[str]:
    """A name that has been taken gets a number."""
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(f"{name}-{seen[name]}" if seen[name] > 1 else name)
    return unique


def run_identities(runs: Sequence[Run]) -> list[str]:
    """Tomorrow's run of a backend has today's identity, unless a page holds both."""
    setups = [_digest(run.backend, run.variant, run.header.get("model"), run.mode) for run in runs]
    return numbered(
        _digest(setup, _what_happened(run)) if setups.count(setup) > 1 else setup
        for setup, run in zip(setups, runs, strict=True)
    )


def _what_happened(run: Run) -> list[object]:
    headers = sorted(_digest(folder.header) for folder in run.folders)
    return [headers, [(record.key, record.verdict, record.message) for record in run.records]]


def run_ids(runs: Sequence[Run], identities: Sequence[str]) -> list[str]:
    """The backend's name, where that is enough."""
    names = [re.sub(r"[^\w.]+", "-", without_paths(run.backend), flags=re.ASCII) for run in runs]
    return [
        name if name and names.count(name) == 1 else f"{name}-{identity}"
        for name, identity in zip(names, identities, strict=True)
    ]


def finding_id(run_identity: str, finding: Finding) -> str:
    # Without the empty parts, so that a release that adds a part to the key keeps the other ids.
    return _digest(run_identity, {name: part for name, part in finding.key._asdict().items() if part})
