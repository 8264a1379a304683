"""Writes a run folder."""

import contextlib
import fcntl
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
from lowering_tests.errors.masking import Secrets, masked_header
from lowering_tests.records.folder import (
    FORMAT,
    MANIFEST_FILE,
    PRIVATE_FOLDER,
    RESULTS_FILE,
    RUN_FILE,
    digest,
    replaceable_files,
)
from lowering_tests.records.record import Record

#: Grows whenever `budget_used` changes for the same backend, so that `diff` does not take that for drift.
BUDGET_RULE = 2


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


def _stem(record: Record) -> str:
    file, _, test = record.test.partition("::")
    # pytest would take a script whose name starts with `test_` for a test file.
    stem = Path(file).stem.removesuffix("_test").removeprefix("test_")
    stem += f"_{test.rpartition('::')[2].removeprefix('test_')}"
    stem = re.sub(r"\W+", "_", stem, flags=re.ASCII)[:100]
    return f"{stem}_{'_'.join(record.setting)}_{digest(repr((record.test, record.call, *record.setting)).encode())[:6]}"


def _masked(content: bytes, secrets: Secrets) -> bytes:
    return secrets.masked(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")


class RunWriter:
    """An open run folder. It is marked incomplete until `finish` is called."""

    def __init__(self, folder: Path, header: Mapping[str, Any], reading: Iterable[str | Path] = ()) -> None:
        """`header` holds `command`, `backend`, `backend_options`, `versions`, `seed`, `arguments` and `shard`.

        `reading` are the run's own inputs, which it must not replace.
        """
        header, self._secrets = masked_header(header)
        self.folder = folder
        self._count = 0
        self._header = {
            "format": FORMAT,
            "complete": False,
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            # `diff` measures drift only between runs with the same.
            "budget_rule": BUDGET_RULE,
            "processor": _processor(),
            "keeps_data_private": True,
            **header,
        }
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(folder, os.O_RDONLY)
            self._unlock = weakref.finalize(self, os.close, self._lock)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._remove(replaceable_files(folder, header.get("command") or "run", reading))
            self._write_header()
            self._results = (folder / RESULTS_FILE).open("w", encoding="utf-8")
        except UsageError:
            self._unlock()
            raise
        except BlockingIOError:
            raise UsageError(f"another run is writing to {folder}; choose another --out") from None
        except OSError as error:
            raise UsageError(f"cannot write the run folder {folder}: {error}") from None

    def add(self, record: Record, reproducer: str | None = None) -> None:
        """Appends a record. If `reproducer` is given it is stored, and the record gets its path and names it."""
        record.mask(self._secrets)
        if reproducer is not None:
            record.repro = self.add_file(
                f"{PRIVATE_FOLDER if record.private else 'repro'}/{_stem(record)}.py", reproducer
            )
        for name, content in record.attachments.items():
            name = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII)[-80:]
            path = f"{PRIVATE_FOLDER if record.private else 'compiles'}/{_stem(record)}.{name}"
            record.files = [*record.files, self.add_file(path, _masked(content, self._secrets))]
        record.attachments = {}
        line = {key: value for key, value in record.to_json().items() if key != "attachments"}
        self._results.write(json.dumps(line, allow_nan=False) + "\n")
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
        while os.path.lexists(path):
            number += 1
            path = wanted.with_name(f"{number}_{wanted.name}")
        data = content.encode() if isinstance(content, str) else content
        stored = path.relative_to(self.folder).as_posix()
        with (self.folder / MANIFEST_FILE).open("a", encoding="utf-8") as manifest:
            manifest.write(json.dumps({"path": stored, "sha256": digest(data)}) + "\n")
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

    def _remove(self, files: Iterable[Path]) -> None:
        # The manifest goes last, so that a kill leaves no file unlisted.
        for path in (*files, self.folder / RESULTS_FILE, self.folder / MANIFEST_FILE):
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            (self.folder / PRIVATE_FOLDER).rmdir()
