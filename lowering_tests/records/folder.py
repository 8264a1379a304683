"""The files of a run folder, and which of them a later run may replace."""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from lowering_tests.errors import UsageError

FORMAT = 2
RUN_FILE = "run.json"
RESULTS_FILE = "results.jsonl"
#: Every other file that the product wrote, with its hash, so that a later run replaces those and nothing else.
MANIFEST_FILE = "files.jsonl"
OWN_FILES = (RUN_FILE, RESULTS_FILE, MANIFEST_FILE)
#: The only place for a model's own weights and activations.
PRIVATE_FOLDER = "private"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def replaceable_files(folder: Path, command: str, reading: Iterable[str | Path] = ()) -> list[Path]:
    """What an earlier run has left there. Raises `UsageError` if this run may not replace it.

    `reading` are the files and folders that this run was given. The modules that it has imported count too.
    """
    try:
        _refuse_other_runs(folder, command)
        files = list(_listed_files(folder))
    except OSError as error:
        raise UsageError(f"cannot write the run folder {folder}: {error}") from None
    inside = _real(folder)
    replaced = [_real(path) for path in (*files, *(folder / name for name in OWN_FILES))]
    modules = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    names = {path.name for path in files}
    imported = [each for each in modules if isinstance(each, str) and os.path.basename(each) in names]
    for given in (*reading, *imported):
        path = _real(given)
        # Tests in a folder around the run's are the user's own.
        if path in replaced or (inside in path.parents and any(path in each.parents for each in replaced)):
            raise UsageError(f"this run reads {given}, which writing to {folder} would replace; choose another --out")
    return files


def _real(path: str | Path) -> Path:
    # Unlike `Path.resolve`, it takes a loop of links.
    return Path(os.path.realpath(path))


def _refuse_other_runs(folder: Path, command: str) -> None:
    present = [name for name in OWN_FILES if os.path.lexists(folder / name)]
    if not present:
        return
    try:
        header = json.loads((folder / RUN_FILE).read_bytes())
        ours = header["format"] <= FORMAT and "lowering-tests" in header["versions"]
    except (OSError, ValueError, KeyError, TypeError):
        ours = False
    if not ours:
        raise UsageError(
            f"{folder} holds a {present[0]} that this version of lowering-tests did not write; choose another --out"
        )
    if (earlier := header.get("command") or "run") != command:
        raise UsageError(
            f"{folder} holds the results of `lowering-tests {earlier}`, which `{command}` does not replace; "
            "choose another --out"
        )


def _listed_files(folder: Path) -> Iterator[Path]:
    manifest = folder / MANIFEST_FILE
    for line in manifest.read_bytes().splitlines() if manifest.exists() else ():
        # A line that is damaged, or that a kill cut off, proves no file to be ours.
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            entry = json.loads(line)
            path = folder / entry["path"]
            # A file that the user has edited since is theirs now.
            if _real(folder) in _real(path).parents and path.is_file() and digest(path.read_bytes()) == entry["sha256"]:
                yield path
