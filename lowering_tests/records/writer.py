"""Writes a run folder."""

import contextlib
import fcntl
import hashlib
import json
import os
import platform
import re
import weakref
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from lowering_tests.errors import UsageError
from lowering_tests.records.record import Record

FORMAT = 2
#: Grows whenever `budget_used` changes for the same backend, so that `diff` does not take that for drift.
BUDGET_RULE = 2
RUN_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
#: Every other file that the product wrote, with its hash, so that a later run replaces those and nothing else.
MANIFEST_FILE = "files.jsonl"


def package_versions(packages: Iterable[str]) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in ("lowering-tests", "torch", "numpy", *packages):
        found = next(iter(metadata.distributions(name=package)), None)
        versions[package] = found.version if found else "not installed"
    return versions


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model.group(1) if model else platform.processor() or platform.machine()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class RunWriter:
    """An open run folder. It is marked incomplete until `finish` is called."""

    def __init__(self, folder: Path, header: Mapping[str, Any]) -> None:
        """`header` holds `command`, `backend`, `backend_options`, `versions`, `seed`, `arguments` and `shard`."""
        self.folder = folder
        self._count = 0
        self._header = {
            "format": FORMAT,
            "complete": False,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "budget_rule": BUDGET_RULE,
            "processor": _processor(),
            **header,
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            self._unlock = weakref.finalize(self, os.close, self._lock)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._refuse_foreign_files()
            self._remove_earlier_run()
            self._write_header()
            self._results = (folder / RESULTS_FILE).open("w", encoding="utf-8")
        except BlockingIOError:
            raise UsageError(f"another run is writing to {folder}; choose another --out") from None
        except OSError as error:
            raise UsageError(f"cannot write the run folder {folder}: {error}") from None

    def add(self, record: Record, reproducer: str | None = None) -> None:
        """Appends a record. If `reproducer` is given it is stored, and the record gets its path and names it."""
        if reproducer is not None:
            file, _, test = record.test.partition("::")
            stem = f"{Path(file).stem.removesuffix('_test')}_{test.rpartition('::')[2].removeprefix('test_')}"
            stem = re.sub(r"\W+", "_", stem, flags=re.ASCII)[:100]
            unique = _digest(repr((record.test, record.call, *record.setting)).encode())[:6]
            record.repro = self.add_file(f"repro/{stem}_{'_'.join(record.setting)}_{unique}.py", reproducer)
        self._results.write(json.dumps(record.to_json(), allow_nan=False) + "\n")
        self._results.flush()
        self._count += 1

    def mark(self) -> tuple[int, int]:
        return self._results.tell(), self._count

    def rewind(self, mark: tuple[int, int]) -> None:
        """Takes back the records that were added since."""
        self._results.truncate(self._results.seek(mark[0]))
        self._count = mark[1]

    def add_file(self, relative_path: str, content: str | bytes) -> str:
        """Stores a file and returns its relative path, which is numbered if a user's file has that name."""
        wanted = path = self.folder / relative_path
        number = 1
        while path.exists():
            number += 1
            path = wanted.with_name(f"{number}_{wanted.name}")
        data = content.encode() if isinstance(content, str) else content
        stored = path.relative_to(self.folder).as_posix()
        with (self.folder / MANIFEST_FILE).open("a", encoding="utf-8") as manifest:
            manifest.write(json.dumps({"path": stored, "sha256": _digest(data)}) + "\n")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return stored

    def finish(self, complete: bool = True, **more: Any) -> None:
        self._results.close()
        self._header.update(more, complete=complete, records=self._count)
        self._write_header()
        self._unlock()

    def _write_header(self) -> None:
        draft = self.folder / f".{RUN_FILE}.draft"
        draft.write_text(json.dumps(self._header, indent=2) + "\n", encoding="utf-8")
        draft.replace(self.folder / RUN_FILE)

    def _refuse_foreign_files(self) -> None:
        present = [name for name in (RUN_FILE, RESULTS_FILE, MANIFEST_FILE) if (self.folder / name).exists()]
        if not present:
            return
        try:
            header = json.loads((self.folder / RUN_FILE).read_bytes())
            ours = header["format"] <= FORMAT and "lowering-tests" in header["versions"]
        except (OSError, ValueError, KeyError, TypeError):
            ours = False
        if not ours:
            self._unlock()
            raise UsageError(
                f"{self.folder} holds a {present[0]} that this version of lowering-tests did not write; "
                "choose another --out"
            )

    def _remove_earlier_run(self) -> None:
        manifest = self.folder / MANIFEST_FILE
        if not manifest.exists():
            return
        for line in manifest.read_bytes().splitlines():
            # A line that is damaged, or that a kill cut off, proves no file to be ours.
            with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
                self._remove_if_unchanged(json.loads(line))
        manifest.unlink()

    def _remove_if_unchanged(self, entry: Mapping[str, str]) -> None:
        path = self.folder / entry["path"]
        inside = path.resolve().is_relative_to(self.folder.resolve())
        # A file that the user has edited since is theirs now.
        if inside and path.is_file() and _digest(path.read_bytes()) == entry["sha256"]:
            path.unlink()
