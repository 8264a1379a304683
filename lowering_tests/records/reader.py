"""Reads run folders, and joins the shards of a run."""

import argparse
import itertools
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from lowering_tests.common.limits import MOST_RECORDS
from lowering_tests.common.verdicts import Mode
from lowering_tests.errors import UsageError
from lowering_tests.errors.masking import Secrets, masked_header
from lowering_tests.records.folder import FORMAT, PRIVATE_FOLDER, RESULTS_FILE, RUN_FILE
from lowering_tests.records.parsing import RecordParser
from lowering_tests.records.record import MODEL_CALL, Record
from lowering_tests.records.wording import count

MODEL_FILE = "model.json"
# Deep enough for artifacts/<backend>/<shard>/results, and no search of a whole disk for a mistyped folder.
_SEARCH_DEPTH = 3


class _Header(msgspec.Struct):
    """The keys of `run.json` that readers rely on."""

    backend: str
    versions: dict[str, str]
    backend_options: dict | None = None
    shard: tuple[int, int] | None = None
    selection: dict | None = None
    records: int | None = None
    command: str | None = None
    started: str | None = None
    processor: str | None = None
    model: str | None = None
    precision: str | None = None
    suite: str | None = None
    arguments: list[str] | None = None
    waives: list[str] | None = None
    seed: int | None = None
    budget_rule: int | None = None


@dataclass
class Folder:
    path: Path
    header: dict[str, Any]
    #: Earlier releases stored these as they are.
    secrets: Secrets = field(default_factory=Secrets)
    records: list[Record] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def read_file(self, relative_path: str, limit: int | None = None) -> str | None:
        """A file of the run. None if it is missing, has more bytes than `limit`, or lies outside the folder."""
        try:
            path = (self.path / relative_path).resolve()
            if not (path.is_relative_to(self.path.resolve()) and path.is_file()):
                return None
            return None if limit and path.stat().st_size > limit else path.read_text("utf-8-sig", errors="replace")
        except (OSError, ValueError):
            return None

    def shareable_reproducer(self, record: Record, limit: int) -> str | None:
        """None also if it may hold a model's own weights or activations."""
        if not record.repro or record.private or PRIVATE_FOLDER in Path(record.repro).parts or self._mixes_in_data:
            return None
        text = self.read_file(record.repro, limit)
        return text and self.secrets.script(text)

    @cached_property
    def _mixes_in_data(self) -> bool:
        """Earlier releases put a model's data into any reproducer of its check, or of the tests made from that."""
        if self.header.get("keeps_data_private"):
            return False
        return self.header.get("command") == "model" or any(MODEL_CALL.search(each.test) for each in self.records)


@dataclass
class Run:
    """One backend's checks, from one folder or from several."""

    folders: list[Folder]
    #: The backend, and whatever tells this run from the others that were read with it.
    label: str
    #: Sorted, and each check once.
    records: list[Record]
    #: Why these records may not be the whole run. A run with any cannot pass a gate.
    problems: list[str]
    #: Set if it holds only the checks of this mode.
    mode: Mode | None = None

    def by_mode(self) -> list["Run"]:
        """Its forward checks, and any backward ones as a run of their own. An op has a status in each."""
        forward, backward = ([each for each in self.records if each.mode == mode] for mode in Mode)
        views = [replace(self, records=forward, mode=Mode.FORWARD)]
        views.append(replace(self, label=f"{self.label} (backward)", records=backward, mode=Mode.BACKWARD))
        return views[: 1 + bool(backward)]

    @property
    def asides(self) -> list[Record]:
        """The records of shared compiles from the release in which no gate counted them."""
        records = (record for folder in self.folders for record in folder.records)
        return [record for record in records if _is_aside(record) and self.mode in (None, record.mode)]

    @property
    def header(self) -> dict[str, Any]:
        return self.folders[0].header

    @property
    def backend(self) -> str:
        return self.header["backend"]

    @property
    def variant(self) -> str:
        """What tells runs of one backend apart: their options, and the command unless it is `run`."""
        words = [f"{key}={value}" for key, value in sorted((self.header.get("backend_options") or {}).items())]
        words += [f"computing in {self.header['precision']}"] if self.header.get("precision") else []
        words += [f"on {remote.get('machine')}"] if isinstance(remote := self.header.get("remote"), dict) else []
        command = self.header.get("command", "run")
        return ", ".join(words if command == "run" else [str(command), *words])

    def reproducer_path(self, record: Record) -> str | None:
        owners = (folder for folder in self.folders if any(record is each for each in folder.records))
        return str(next(owners).path / record.repro) if record.repro else None

    def distinct(self, key: str) -> list[Any]:
        """The values that a key of `run.json` has across the folders."""
        return list({_frozen(folder.header.get(key)): folder.header.get(key) for folder in self.folders}.values())

    def model(self) -> Any:
        """The content of a model run's `model.json`; None for other runs."""
        text = self.folders[0].read_file(MODEL_FILE) if self.header.get("command") == "model" else None
        try:
            content = None if text is None else self.folders[0].secrets.masked(json.loads(text))
            return content.get("backward") if content and self.mode == Mode.BACKWARD else content
        except ValueError as error:
            raise UsageError(f"{self.folders[0].path / MODEL_FILE} is not valid JSON: {error}") from None


def _is_aside(record: Record) -> bool:
    return record.is_shared and not record.batch


def add_folders_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="run folders, or folders that hold them")


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """The runs in these folders or below them, in the order given."""
    groups: dict[str, list[Folder]] = defaultdict(list)
    for path in paths:
        found = list(_run_folders(path, _SEARCH_DEPTH)) if path.is_dir() else []
        if not found:
            raise UsageError(_why_no_run(path))
        for folder in map(_read_folder, found):
            header = folder.header
            group = groups[_frozen([header["backend"], header.get("backend_options") or {}, header.get("command")])]
            if header.get("shard") or not any(folder.path.samefile(other.path) for other in group):
                group.append(folder)
    runs = [_join(folders) for group in groups.values() for folders in _belonging_together(group)]
    _tell_apart(runs)
    return runs


def _frozen(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _why_no_run(path: Path) -> str:
    if not path.exists():
        return f"{path} does not exist"
    if not path.is_dir():
        return f"{path} is a file; name the run folder, which holds {RUN_FILE} and {RESULTS_FILE}"
    return f"{path} is not a run folder: neither it nor its subfolders hold a {RUN_FILE}. `run --out DIR` writes one"


def _run_folders(path: Path, depth: int) -> Iterator[Path]:
    if any(os.path.exists(path / name) for name in (RUN_FILE, RESULTS_FILE)):
        yield path
    elif depth:
        for child in sorted(path.glob("[!.]*/")):
            yield from _run_folders(child, depth - 1)


def _opened(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except OSError as error:
        raise UsageError(f"{path.parent} is not a run folder: cannot read {path.name} ({error.strerror})") from None


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Those that are not blank, with their numbers."""
    with _opened(path) as file:
        yield from ((number, line) for number, line in enumerate(file, start=1) if not line.isspace())


def _read_header(path: Path) -> dict[str, Any]:
    try:
        with _opened(path) as file:
            header = json.load(file)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(header, dict) or type(header.get("format")) is not int:
        raise UsageError(f"{path.parent} is not a run folder: its {RUN_FILE} gives no format")
    if header["format"] > FORMAT:
        raise UsageError(
            f"{path} has format {header['format']}, and this version reads up to format {FORMAT}; "
            "upgrade lowering-tests"
        )
    try:
        shard = msgspec.convert(header, _Header).shard
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is damaged: {error}") from None
    if shard and not 1 <= shard[0] <= shard[1]:
        raise UsageError(f"{path}: shard must be [I, N] with I from 1 to N, not {header['shard']}")
    return header


def _read_folder(path: Path) -> Folder:
    folder = Folder(path, *masked_header(_read_header(path / RUN_FILE)))
    if folder.header.get("complete") is not True:
        folder.problems.append(f"{path} is incomplete: the run was interrupted, or is still going")
    written, parser = folder.header.get("records"), RecordParser()
    present, last, damaged = 0, 0, []
    for number, line in _lines(path / RESULTS_FILE):
        present, last = present + 1, number
        if max(present, written or 0) > MOST_RECORDS:
            raise UsageError(f"{path} has more than {MOST_RECORDS:,} records, which is the most that a folder may have")
        if record := parser.parse(line):
            if folder.secrets:
                record.mask(folder.secrets)
            folder.records.append(record)
        else:
            damaged.append(number)
    if damaged[-1:] == [last]:
        folder.problems.append(f"{path / RESULTS_FILE}: the last line ({damaged.pop()}) is cut off; the rest was read")
    if damaged:
        folder.problems.append(
            f"{path / RESULTS_FILE}: left out {count(len(damaged), 'damaged line')}, the first at line {damaged[0]}"
        )
    if written is not None and present < written:
        folder.problems.append(f"{path / RESULTS_FILE} has {count(present, 'line')}, and the run wrote {written:,}")
    return folder


def _belonging_together(group: list[Folder]) -> list[list[Folder]]:
    """Shards are one run, and so are runs of different tests with the same versions. Reruns and models stand alone."""
    shards = [folder for folder in group if folder.header.get("shard")]
    whole = [folder for folder in group if not folder.header.get("shard")]
    keys = [record.key for folder in whole for record in folder.records] if len(whole) > 1 else []
    same_versions = len({_frozen(folder.header["versions"]) for folder in whole}) == 1
    complementary = len(set(keys)) == len(keys) and same_versions and whole[0].header.get("command") != "model"
    return [part for part in (shards, *([whole] if complementary else ([folder] for folder in whole))) if part]


def _join(folders: list[Folder]) -> Run:
    records = [record for folder in folders for record in folder.records if not _is_aside(record)]
    records.sort(key=lambda record: record.key)
    # Of two records of one check, a pass must not hide a failure.
    by_check = itertools.groupby(records, lambda record: record.key)
    checks = [max(alike, key=lambda record: record.verdict.is_failure) for _, alike in by_check]
    problems = [problem for folder in folders for problem in folder.problems]
    header = folders[0].header
    label = f"{header['model']} on {header['backend']}" if "model" in header else header["backend"]
    run = Run(folders, label, checks, problems)
    if run.header.get("shard"):
        run.problems += _shard_problems(run)
    return run


def _shard_problems(run: Run) -> Iterator[str]:
    for key in ("seed", "selection", "grad", "precision", "versions"):
        if len(values := run.distinct(key)) > 1:
            yield f"the shards are not of one run: they differ in {key} ({_frozen(values[0])}, {_frozen(values[1])})"
    present = Counter(tuple(folder.header["shard"]) for folder in run.folders)
    totals = sorted({total for _, total in present})
    if len(totals) > 1:
        yield f"the shards are not of one run: they are parts of {' and of '.join(map(str, totals))}"
        return
    times = {f"{index}/{totals[0]}": present[index, totals[0]] for index in range(1, totals[0] + 1)}
    missing = [shard for shard in times if times[shard] == 0]
    repeated = [shard for shard in times if times[shard] > 1]
    for shards, fault in ((missing, "missing"), (repeated, "repeated")):
        if shards:
            yield f"shards {', '.join(shards)} are {fault}" if shards[1:] else f"shard {shards[0]} is {fault}"


def _tell_apart(runs: list[Run]) -> None:
    """Lengthens the labels that clash: by options and command, then by folder."""
    for detail in (lambda run: run.variant, lambda run: str(run.folders[0].path)):
        taken = Counter(run.label for run in runs)
        for run in runs:
            if taken[run.label] > 1 and detail(run):
                run.label += f" ({detail(run)})"
