"""Keeps the captures of the built-in tests from one run to the next.

Such a capture depends on this package, on PyTorch, on the seed, and on the tensors that the test hands the helper.
It is only used again if all of those are the same.
"""

import contextlib
import hashlib
import importlib.util
import os
import pickle
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from lowering_tests.capture.subject import Subject, weights_of
from lowering_tests.graph import wire
from lowering_tests.graph.program import Program

_PACKAGE = Path(__file__).resolve().parents[1]
_LIBRARIES = ("torch", "torchvision", "sympy")
# Enough to switch between checkouts or environments.
_VERSIONS_KEPT = 3

#: By a capture's name: a digest of what it was made from, and its pickled program.
_Entries = dict[str, tuple[bytes, bytes]]


class KeptCaptures:
    def __init__(self, root: Path, seed: int, started: float) -> None:
        """`started` is a time before this process loaded any code."""
        self._folder, self._seed, self._started = root / _fingerprint(), seed, started
        self.is_warm = self._folder.is_dir()
        #: Both by test file. Tests come file by file, so only the latest file's stored entries are held.
        self._stored: dict[str, _Entries] = {}
        self._new: dict[str, _Entries] = {}

    def capture(self, test: str, call: int, form: str, subject: Subject, make: Callable[[], Program]) -> Program:
        """What `make` gives. `form` tells the captures of one helper call apart.

        A failure is not kept, since it may be the machine's, such as a lack of memory.
        """
        file, name = test.partition("::")[0].replace("/", "-"), f"{test} {call} {form}"
        if file not in self._stored:
            self._stored = {file: self._read(file)}
        given = hashlib.sha256(wire.dumps([self._seed, *subject.tensors, *weights_of(subject.module)])).digest()
        made_from, found = self._stored[file].get(name, (b"", b""))
        if made_from == given:
            return wire.loads(found)
        program = make()
        self._new.setdefault(file, {})[name] = given, wire.dumps(program)
        return program

    def save(self) -> None:
        """Nothing is saved if some code has changed under the run, or if the folder cannot be written."""
        with contextlib.suppress(OSError):
            if self._new and max(file.stat().st_ctime for file in _all_code()) < self._started:
                self._write()
            os.utime(self._folder)
            for old in sorted(self._folder.parent.iterdir(), key=os.path.getmtime)[:-_VERSIONS_KEPT]:
                shutil.rmtree(old)

    def _write(self) -> None:
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(exist_ok=True)
        for file, new in self._new.items():
            draft = self._folder / f"{file}.{os.getpid()}"
            draft.write_bytes(zlib.compress(pickle.dumps(self._read(file) | new), 1))
            draft.replace(self._folder / file)

    def _read(self, file: str) -> _Entries:
        try:
            return pickle.loads(zlib.decompress((self._folder / file).read_bytes()))
        except (OSError, zlib.error):
            return {}


def _fingerprint() -> str:
    switches = sorted(each for each in os.environ.items() if "TORCH" in each[0] and "INDUCTOR" not in each[0])
    digest = hashlib.sha256(repr((sys.version, torch.backends.cpu.get_cpu_capability(), switches)).encode())
    # By files and not by versions, since a backend's author may well edit PyTorch.
    for file in _all_code():
        status = file.stat()
        digest.update(ascii((file.path, status.st_size, status.st_mtime_ns)).encode())
        digest.update(Path(file).read_bytes() if file.path.startswith(f"{_PACKAGE}/") else b"")
    return digest.hexdigest()[:32]


def _all_code() -> Iterator[os.DirEntry[str]]:
    libraries = filter(None, map(importlib.util.find_spec, _LIBRARIES))
    for folder in (str(_PACKAGE), *(each for spec in libraries for each in spec.submodule_search_locations or ())):
        yield from _code_in(folder)


def _code_in(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".so")):
            yield entry
        elif entry.is_dir() and entry.name not in ("__pycache__", "include"):
            yield from _code_in(entry.path)
