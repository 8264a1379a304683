"""`--update-known`: rewrites a known-failures file so that it explains a run."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import tomlkit

from lowering_tests.common.verdicts import CAPTURES, Verdict
from lowering_tests.errors import UsageError
from lowering_tests.findings import findings_of
from lowering_tests.known import releases
from lowering_tests.known.baseline import Baseline, Scope
from lowering_tests.known.cover import EXCEPTION, Cover, RunExtent, is_green
from lowering_tests.known.entry import TABLE, Entry, is_matchable
from lowering_tests.known.file import KnownFailures, KnownText
from lowering_tests.records.record import Record
from lowering_tests.records.wording import check_name, count

_MOST_ROUNDS = 8
_LINE = 112
_OP_NAMES = re.compile(r"([\w:]+((, | \+ )[\w:]+)*( and \d+ other ops?)?:? )?")
_TRAILING_COMMENTS = re.compile(r"(?:^[ \t]*(?:#.*)?\n)*\Z", re.MULTILINE)


@dataclass
class _Plan:
    kept: list[Entry]
    #: Each new entry, with the dropped entry whose reason and place it inherits.
    added: list[tuple[Entry, Entry | None]]

    def __len__(self) -> int:
        return len(self.kept) + len(self.added)


def update_known(
    path: Path,
    records: Iterable[Record],
    full_run: bool,
    whole_tests: bool = False,
    grad: bool = False,
    scope: Scope | None = None,
    narrowly: bool = False,
) -> str:
    """Updates the file, creating it if need be, and returns a summary of one line.

    `full_run` says that every test ran. `whole_tests` says that those which ran did so with all their captures and
    dtypes, as in a full run; without it, new entries name the captures and dtypes that were seen. With a `scope`,
    the file notes that it has met those checks in this release. `narrowly` keeps new entries to the tests that ran.
    """
    before = text = KnownText.read(path, missing_ok=True)
    limits = tuple(entry for entry, _ in before.blocks) if narrowly else None
    run = _Run(list(records), RunExtent(full_run, full_run or whole_tests, grad, limits))
    # One round can make room for a smaller file, and the next update must find nothing left to do.
    for _ in range(_MOST_ROUNDS):
        if (revised := _revise(text, run)) is None:
            break
        text = revised
    old, new = ({entry for entry, _ in each.blocks} for each in (before, text))
    baseline = Baseline(releases.current()) if run.records and not path.exists() else before.baseline
    baseline = baseline.after(scope, run.all_records) if scope else baseline
    if baseline != before.baseline:
        text = replace(text, preamble=baseline.written_into(text.preamble))
    if text is not before or not path.exists():
        _replace_file(path, text.preamble + "".join(block for _, block in text.blocks))
    changes = f"{len(new - old)} added, {len(old - new)} removed" if old != new else "unchanged"
    expected = sum(record.verdict.is_failure and not record.waived for record in run.records)
    summary = f"wrote {path}: {count(len(new), 'entry', 'entries')} ({changes}) for {count(expected, 'failed check')}"
    if wrong := sum(entry.verdict is Verdict.MISMATCH for entry in new - old):
        summary += f"; {wrong} of the added {'accepts' if wrong == 1 else 'accept'} wrong results"
    known = KnownFailures(new)
    left = sum(not is_green(known, record) for record in run.all_records)
    if left:
        summary += f"; {count(left, 'failure')} that no entry can cover: the backend was never reached"
    return summary


class _Run:
    def __init__(self, records: list[Record], extent: RunExtent) -> None:
        self.all_records, self.extent = records, extent
        excusable = (record for record in records if is_matchable(record) and not record.could_not_capture)
        # Sorted, so that the file does not depend on the order in which workers finished.
        self.records = sorted(excusable, key=lambda record: record.key)
        self.findings = findings_of(record for record in self.records if not record.waived)
        self._names = set(map(check_name, self.records))
        self._cells: dict[tuple[str, str], set[tuple[str, str]]] = defaultdict(set)
        for record in records:
            self._cells[record.test, record.mode].update(product([record.capture], record.dtype_names))

    def wholly_seen(self, known: KnownFailures) -> set[Entry]:
        """The entries that select nothing outside this run. Only these may be changed."""
        if self.extent.every_test:
            return set(known.entries) - known.beyond(self.all_records, self.extent.grad)
        return {entry for entry in known.entries if entry.seen_in in self._names or self._saw_all_tests_of(entry)}

    def _saw_all_tests_of(self, entry: Entry) -> bool:
        checks = product(entry.exact_tests, entry.modes)
        return bool(entry.exact_tests) and all(self._saw(*each, entry) for each in checks)

    def _saw(self, test: str, mode: str, entry: Entry) -> bool:
        cells = self._cells.get((test, mode))
        if not cells or any(capture == "none" for capture, _ in cells):
            return False
        captures, dtypes = (set(axis) for axis in zip(*cells, strict=True))
        if self.extent.whole_tests:
            return captures.issuperset(entry.captures) and dtypes.issuperset(entry.dtypes_of(dtypes))
        return bool(entry.dtypes) and cells.issuperset(product(entry.captures or CAPTURES, entry.dtypes_of(dtypes)))

    def decided(self, known: KnownFailures) -> dict[Entry, list[int]]:
        """For each entry, the indices of the records that it has a say in."""
        found = defaultdict(list)
        for index, record in enumerate(self.records):
            for position, entry in enumerate(known.deciding(record)):
                if position == 0 or entry.accepts(record) or not entry.strict:
                    found[entry].append(index)
        return found


def _revise(text: KnownText, run: _Run) -> KnownText | None:
    """The file after one round of changes; None if there are none to make."""
    entries = [entry for entry, _ in text.blocks]
    changeable = run.wholly_seen(KnownFailures(entries))
    generated = _generated(text, run) & changeable
    plan = _plan(entries, changeable, generated, run)
    # A cause's entry also stands for checks that a partial run has not seen.
    if mergeable := {entry for entry in generated.intersection(plan.kept) if run.extent.every_test or not entry.cause}:
        afresh = _plan([entry for entry in entries if entry not in mergeable], changeable, generated, run)
        plan = min(plan, afresh, key=len)
    if {*plan.kept, *(entry for entry, _ in plan.added)} == set(entries):
        return None
    return _apply(text, plan)


def _generated(text: KnownText, run: _Run) -> set[Entry]:
    """The entries that an update wrote and nobody has touched. They may be merged without losing anyone's words."""
    # A title starts with its ops, which change as a finding grows or shrinks.
    endings = (*(finding.predicate for finding in run.findings), EXCEPTION)
    found, above = set(), text.preamble
    for entry, block in text.blocks:
        commented = above.rstrip(" \t\n").rpartition("\n")[2].lstrip().startswith("#") and not above.endswith("\n\n")
        if entry.strict and _is_a_title(entry.reason, endings) and not commented and _split(block)[0] == _render(entry):
            found.add(entry)
        above = block
    return found


def _is_a_title(reason: str, predicates: Sequence[str]) -> bool:
    return any(reason.endswith(each) and _OP_NAMES.fullmatch(reason.removesuffix(each)) for each in predicates)


def _plan(entries: list[Entry], changeable: set[Entry], generated: set[Entry], run: _Run) -> _Plan:
    predecessors: dict[int, Entry] = {}
    # Dropping an entry hands its checks to a wider one, which may be wrong about them in turn.
    while True:
        known = KnownFailures(entries)
        decided = run.decided(known)
        wrong = {entry for entry in entries if entry in changeable and not _holds(entry, decided[entry], known, run)}
        if not wrong:
            break
        for entry in entries:
            if entry in wrong and entry not in generated and entry.verdict is not Verdict.PASS:
                failing = [index for index in decided[entry] if run.records[index].verdict.is_failure]
                alike = [index for index in failing if run.records[index].verdict is entry.verdict]
                predecessors = {id(run.records[index]): entry for index in alike or failing} | predecessors
        entries = [entry for entry in entries if entry not in wrong]
    variants = _for_other_verdicts(known, changeable, run)
    added = list(Cover(run.records, entries + variants, run.extent).entries(predecessors))
    return _Plan(entries, [*((variant, None) for variant in variants), *added])


def _for_other_verdicts(known: KnownFailures, changeable: set[Entry], run: _Run) -> list[Entry]:
    """A test that is known to vary, and now fails in another way, is known to vary in that way too."""
    variants = {}
    for record in run.records:
        entry = known.entry_for(record)
        varies = entry and entry in changeable and entry.exact_tests and not entry.strict
        if entry and varies and record.verdict not in (entry.verdict, Verdict.PASS):
            variants[entry.selection, record.verdict] = replace(entry, verdict=record.verdict, size=None)
    return list(variants.values())


def _holds(entry: Entry, indices: list[int], known: KnownFailures, run: _Run) -> bool:
    """Whether the entry may stay. Checks that fail in another way can be given narrower entries; passes cannot."""
    records = [run.records[index] for index in indices if not run.records[index].waived]
    witnesses = (record for record in run.records if entry.seen_in and record.test in entry.seen_in)
    if any(known.refuted_by(record) is entry for record in witnesses):
        return False
    if any(map(entry.is_outgrown_by, records)):
        return False
    if not entry.strict:
        return bool(records)
    verdicts = {record.verdict for record in records}
    if entry.verdict is Verdict.PASS:
        others = (other for record in records for other in known.matching(record))
        return verdicts == {Verdict.PASS} and any(other.verdict is not Verdict.PASS for other in others)
    if entry.exact_tests:
        return verdicts == {entry.verdict} and entry.exact_tests <= {record.test for record in records}
    return entry.verdict in verdicts and Verdict.PASS not in verdicts


def _render(entry: Entry) -> str:
    values = {**entry.selectors(), "seen_in": entry.seen_in, "verdict": entry.verdict.value, "reason": entry.reason}
    values |= {"size": entry.size, "strict": entry.strict and None}
    return f"[[{TABLE}]]\n" + "".join(f"{key} = {_toml(value)}\n" for key, value in values.items() if value is not None)


def _toml(value: object) -> str:
    """A long list goes on several lines."""
    text = tomlkit.item(value).as_string()
    if not isinstance(value, list) or len(text) <= _LINE:
        return text
    lines = [""]
    for item in (f"{_toml(each)}, " for each in value):
        lines[-1:] = [lines[-1] + item] if len(lines[-1] + item) <= _LINE or not lines[-1] else [lines[-1], item]
    return "[\n" + "".join(f"    {line.rstrip()}\n" for line in lines) + "]"


def _split(block: str) -> tuple[str, str]:
    """An entry's own lines, and the comments and blank lines after them, which belong to what follows."""
    block = block if block.endswith("\n") else block + "\n"
    trailing = _TRAILING_COMMENTS.search(block)
    assert trailing is not None
    return block[: trailing.start()], trailing.group()


def _comments_within(lines: str) -> str:
    """The comments on and between an entry's lines, each on a line of its own."""
    table = tomlkit.parse(lines).item(TABLE)[0]  # type: ignore[index]
    items = [table, *(item for _, item in table.value.body if not isinstance(item, tomlkit.items.Whitespace))]
    return "".join(f"{item.trivia.comment}\n" for item in items if item.trivia.comment)


def _apply(text: KnownText, plan: _Plan) -> KnownText:
    children = defaultdict(list)
    for entry, parent in plan.added:
        children[parent].append(entry)
    kept = set(plan.kept)
    # The preamble is the first piece, so that comments always have a piece before them to stay with.
    entries, pieces = [], [text.preamble]

    def append(entry: Entry) -> None:
        entries.append(entry)
        pieces.append(_render(entry) + "\n")

    for entry, block in text.blocks:
        if entry in kept:
            entries.append(entry)
            pieces.append(block)
            continue
        own, following = _split(block)
        if children[entry]:
            pieces[-1] += _comments_within(own)
        for child in children[entry]:
            append(child)
        pieces[-1] = _with_blank_line(pieces[-1]) + following.lstrip("\n")
    for entry in children[None]:
        pieces[-1] = _with_blank_line(pieces[-1])
        append(entry)
    pieces[-1] = _with_blank_line(pieces[-1]).removesuffix("\n")
    return KnownText(pieces[0], list(zip(entries, pieces[1:], strict=True)), text.baseline)


def _with_blank_line(piece: str) -> str:
    return piece.rstrip("\n") + "\n\n" if piece.strip() else ""


def _replace_file(path: Path, text: str) -> None:
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        windows = target.exists() and b"\r\n" in target.read_bytes()
        draft.write_text(text, encoding="utf-8", newline="\r\n" if windows else "\n")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise UsageError(f"cannot write the known-failures file {path}: {error.strerror}") from None
    finally:
        if draft.exists():
            draft.unlink()
