"""The known-failures file: which failures a backend's owner expects, and why."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lowering_tests.common.limits import ON_REQUEST
from lowering_tests.common.opnames import same_op
from lowering_tests.common.verdicts import Mode, Verdict
from lowering_tests.errors import UsageError
from lowering_tests.known.baseline import KEYS, Baseline
from lowering_tests.known.entry import (
    TABLE,
    Entry,
    is_beside_the_point,
    is_matchable,
    parse_entry,
)
from lowering_tests.records.record import FUZZ, KERNEL, Record
from lowering_tests.records.wording import check_name

__all__ = ["Entry", "KnownFailures", "KnownText"]

_HEADER = re.compile(rf"""^[ \t]*\[\[[ \t]*["']?{TABLE}["']?[ \t]*\]\]""", re.MULTILINE)


@dataclass
class KnownText:
    """A file cut at each entry's header, so that it can be put together again as its owner wrote it."""

    preamble: str
    #: Each entry with its text, which runs up to the next header.
    blocks: list[tuple[Entry, str]]
    #: What the preamble says.
    baseline: Baseline

    @classmethod
    def read(cls, path: Path, missing_ok: bool) -> "KnownText":
        try:
            text = "" if missing_ok and not path.exists() else path.read_text(encoding="utf-8-sig")
            document = tomllib.loads(text)
        except OSError as error:
            raise UsageError(f"cannot read the known-failures file {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise UsageError(f"{path} is not UTF-8 text, which TOML requires; save it as UTF-8") from None
        except tomllib.TOMLDecodeError as error:
            raise UsageError(f"{path} is not valid TOML: {error}") from None
        for key in document.keys() - {TABLE, *KEYS}:
            raise UsageError(f"{path}: unknown key {key!r}; each entry starts with a line [[{TABLE}]]")
        starts = _header_offsets(text)
        tables = document.get(TABLE, [])
        if not isinstance(tables, list) or len(tables) != len(starts):
            raise UsageError(f"{path}: each entry must start with a line [[{TABLE}]]")
        preamble, *pieces = (text[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True))
        line = preamble.count("\n") + 1
        blocks = []
        for number, (table, piece) in enumerate(zip(tables, pieces, strict=True), start=1):
            blocks.append((parse_entry(table, f"{path}, entry {number} at line {line}"), piece))
            line += piece.count("\n")
        _refuse_repeats(entry for entry, _ in blocks)
        try:
            if any(key in document and key not in tomllib.loads(preamble) for key in KEYS):
                raise UsageError(f"{' and '.join(KEYS)} must stand above the first entry")
            return cls(preamble, blocks, Baseline.parse(document))
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None


def _header_offsets(text: str) -> list[int]:
    starts: list[int] = []
    for header in _HEADER.finditer(text):
        try:
            tomllib.loads(text[starts[-1] if starts else 0 : header.start()])
        except tomllib.TOMLDecodeError:
            continue  # The line is inside a reason of several lines.
        starts.append(header.start())
    return starts


def _refuse_repeats(entries: Iterable[Entry]) -> None:
    """Entries that are not strict may repeat a selection, for a check that fails in several ways."""
    earlier: dict[object, list[Entry]] = defaultdict(list)
    for entry in entries:
        alike = earlier[entry.selection]
        for other in alike:
            if entry.strict or other.strict or entry.verdict is other.verdict:
                raise UsageError(f"{entry.describe()}: it selects the same checks as {other.location}; remove one")
        alike.append(entry)


class KnownFailures:
    def __init__(self, entries: Iterable[Entry] = (), baseline: Baseline | None = None) -> None:
        self.entries, self.baseline = list(entries), baseline or Baseline()
        # Indexed, because a real backend has thousands of entries and a run has many thousands of checks.
        self._by_test_or_file: dict[str, list[Entry]] = defaultdict(list)
        self._with_op: list[Entry] = []
        self._anywhere: list[Entry] = []
        self._by_op: dict[str, list[Entry]] = {}
        self._by_witness: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._by_witness[entry.seen_in].append(entry)
            places = entry.exact_tests or {entry.test_file}
            for place in filter(None, places):
                self._by_test_or_file[place].append(entry)
            if not any(places):
                (self._with_op if entry.ops else self._anywhere).append(entry)

    @classmethod
    def load(cls, path: Path, missing_ok: bool = False) -> "KnownFailures":
        text = KnownText.read(path, missing_ok)
        return cls((entry for entry, _ in text.blocks), text.baseline)

    def entry_for(self, record: Record) -> Entry | None:
        """The most specific entry that selects the check. None if the check is expected to pass."""
        entry = next(iter(self.deciding(record)), None)
        return None if entry is None or entry.verdict is Verdict.PASS else entry

    def refuted_by(self, record: Record) -> Entry | None:
        """A strict entry whose cause was seen in this very check, which no longer shows it."""
        witnessed = self._by_witness.get(check_name(record), ()) if is_matchable(record) else ()
        return next((entry for entry in witnessed if entry.strict and not entry.is_cause_of(record)), None)

    def unmatched(self, records: Iterable[Record], grad: bool = False) -> list[Entry]:
        """The entries that decide no check of a full run, although the run could have shown one."""
        records = list(records)
        used: set[Entry] = set()
        for record in records:
            deciding = self.deciding(record)
            used.update(deciding[:1], (entry for entry in deciding if entry.accepts(record) or not entry.strict))
        used.update(self.beyond(records, grad))
        return [entry for entry in self.entries if entry not in used]

    def beyond(self, records: list[Record], grad: bool = False) -> set[Entry]:
        """The entries that reach past even a full run: to tests that did not run, or captures and dtypes not used.

        Without `grad`, only the tests that ask for it have had their gradients checked.
        """
        captures = {record.capture for record in records if is_matchable(record)}
        dtypes = {name for record in records if is_matchable(record) for name in record.dtype_names}
        # A few cases are written in it, and `--dtype` brings all the others.
        dtypes.discard("bfloat16")
        left_out = {*ON_REQUEST} - {record.test.partition("/")[0] for record in records}
        elsewhere = (FUZZ, KERNEL, *(f"{folder}/" for folder in left_out))
        found = {entry for entry in self.entries if set(entry.captures) - captures or set(entry.dtypes) - dtypes}
        # Another run has other batches.
        found.update(entry for entry in self.entries if entry.is_shared)
        differentiated = {record.test for record in records if record.is_backward}
        for entry in self.entries:
            has_gradients = grad or (entry.exact_tests and entry.exact_tests <= differentiated)
            is_elsewhere = any(test.startswith(elsewhere) for test in (*entry.tests, entry.seen_in or ""))
            if is_elsewhere or (Mode.BACKWARD in entry.modes and not has_gradients):
                found.add(entry)
        for record in records:
            if record.capture == "none":
                found.update(entry for entry in self._candidates(record) if entry.names(record))
        # A cause that was seen in a capture or dtype that this run lacks may be there still.
        ran = set(map(check_name, records))
        tests = {record.test for record in records}
        unseen = {entry: entry.seen_in for entry in self.entries if entry.seen_in and entry.seen_in not in ran}
        return found | {entry for entry, check in unseen.items() if check.rpartition(" (")[0] in tests}

    def matching(self, record: Record) -> list[Entry]:
        if not is_matchable(record):
            return []
        selecting = (entry for entry in self._candidates(record) if entry.selects(record))
        return [entry for entry in selecting if not is_beside_the_point(entry.verdict, record)]

    def deciding(self, record: Record) -> list[Entry]:
        """The most specific matching entries. A test of two ops can have two; the one that fits comes first."""
        matching = self.matching(record)
        if len(matching) < 2:
            return matching
        greatest = max(entry.specificity for entry in matching)
        tied = [entry for entry in matching if entry.specificity == greatest]
        return sorted(
            tied,
            key=lambda entry: (entry.verdict is not record.verdict, entry.is_outgrown_by(record), not entry.strict),
        )

    def _candidates(self, record: Record) -> list[Entry]:
        found = list(self._anywhere)
        for place in dict.fromkeys((record.test, record.test.partition("::")[0])):
            found += self._by_test_or_file.get(place, ())
        for op in record.ops:
            if op not in self._by_op:
                self._by_op[op] = [entry for entry in self._with_op if any(same_op(each, op) for each in entry.ops)]
            # What an op gets wrong alone does not excuse a graph in which each op is right alone.
            found += [entry for entry in self._by_op[op] if entry.cause or not record.together]
        return list({id(entry): entry for entry in found}.values())
