"""Finds the scans that files declare."""

import importlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from lowering_tests.common import opnames
from lowering_tests.errors import UsageError, summarize
from lowering_tests.run.seeding import seed_everything
from lowering_tests.run.selection import PACKAGE, is_built_in, suite_files
from lowering_tests.scan.exhaustive import Scan


@dataclass
class Declared:
    #: Like a test's id: `nodes/sum_test.py::TestSum::scan_dims`.
    name: str
    scan: Scan
    file: Path


def discover(paths: Sequence[str], ops: Sequence[str]) -> list[Declared]:
    """The scans under `paths`, or the built-in ones, that check one of `ops`."""
    found = [each for path in paths for each in _under(path)] if paths else list(_in_files(suite_files(ops)))
    found = list({(each.file, each.name): each for each in found}.values())
    for op in ops:
        if not any(_checks(each.scan, op) for each in found):
            raise UsageError(f"no scan checks {op}; --opinfo reaches ops that have none")
    return [each for each in found if not ops or any(_checks(each.scan, op) for op in ops)]


def _checks(scan: Scan, op: str) -> bool:
    return any(opnames.same_op(op, named) for named in scan.request.fusible_ops)


def _under(path: str) -> list[Declared]:
    text, _, inner = path.partition("::")
    place = next((each for each in (Path(text), PACKAGE / text) if each.exists()), None)
    if place is None:
        raise UsageError(f"there is no file or folder {text}")
    files = sorted({*place.rglob("*_test.py"), *place.rglob("test_*.py")}) if place.is_dir() else [place]
    found = [each for each in _in_files(files) if not inner or f"::{inner}::" in f"{each.name}::"]
    if not found:
        raise UsageError(f"{path} declares no scan")
    return found


def _in_files(files: Sequence[Path]) -> Iterator[Declared]:
    for file in map(Path.resolve, files):
        if is_built_in(file) and b"scan" not in file.read_bytes():
            continue
        module, label = load_seeded(file), _label(file)
        for name, value in vars(module).items():
            if isinstance(value, Scan):
                yield Declared(f"{label}::{name}", value, file)
            elif isinstance(value, type) and value.__module__ == module.__name__:
                members = {key: each for base in reversed(value.__mro__) for key, each in vars(base).items()}
                for key, member in members.items():
                    if isinstance(member, Scan):
                        yield Declared(f"{label}::{name}::{key}", member, file)


def _label(file: Path) -> str:
    root = PACKAGE if is_built_in(file) else Path.cwd()
    return file.relative_to(root).as_posix() if file.is_relative_to(root) else file.name


def load_seeded(file: Path) -> ModuleType:
    # For tensors that a file makes as it is imported.
    seed_everything(file.name)
    try:
        return load_file(file)
    except Exception as error:
        raise UsageError(f"cannot import {file}: {summarize(error)}") from None


def load_file(path: Path | str) -> ModuleType:
    """Imports a test file as pytest would, so that it finds its neighbours and its package."""
    file = Path(path).resolve()
    root = file.parent
    while (root / "__init__.py").exists():
        root = root.parent
    if str(root) not in sys.path and not is_built_in(file):
        sys.path.insert(0, str(root))
    if root != file.parent:
        return importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
    # Two folders may hold files of one name.
    name = file.stem
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
