"""Ways to cut a vendor's fixed cost per compile.

An adapter always calls the vendor's public API. A shortcut replaces, for the length of one compile, a private function
under that API with one that gets the same result sooner, so the vendor gets the same program either way. Each module
here has a `TESTED` entry and a `patches()` function, and is not even imported on other versions: one can ask whether a
private function is there, but not whether it still does what its replacement does.
"""

import functools
import importlib
import importlib.metadata
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

from packaging.specifiers import SpecifierSet

#: The owner of an attribute, its name, and its replacement.
Patch = tuple[Any, str, Any]

_TORCH = {"torch": ">=2.9,<2.15"}
TESTED = {
    "export": _TORCH,
    "fx": _TORCH,
    "inductor": _TORCH,
    "onnx": {**_TORCH, "onnxscript": "==0.7.*", "onnx-ir": "==1.2.*"},
}


@functools.cache
def is_tested(module: str) -> bool:
    versions = TESTED[module].items()
    return all(
        SpecifierSet(wanted).contains(importlib.metadata.version(package), False) for package, wanted in versions
    )


@functools.cache
def patches(module: str) -> Sequence[Patch]:
    return importlib.import_module(f"{__name__}.{module}").patches() if is_tested(module) else ()


@contextmanager
def applied(modules: Sequence[str]) -> Iterator[None]:
    with ExitStack() as undo:
        for owner, name, replacement in [patch for module in modules for patch in patches(module)]:
            undo.enter_context(mock.patch.object(owner, name, replacement, create=name.startswith("__")))
        yield
