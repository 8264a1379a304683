"""Ops from outside torch: who has registered them, and how another process gets to know them."""

import copy
import importlib
import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any, TypeVar

import torch
from torch._library.custom_ops import OPDEFS
from torch.fx import Node

from lowering_tests.graph.schema import INT8_LIBRARY, is_custom, op_name

_Module = TypeVar("_Module")
_files_run: dict[str, dict[str, Any]] = {}


def copied(module: _Module, made: Mapping[int, Any] = {}) -> _Module:
    """`copy.deepcopy`, which alone fails on an attribute that `torch.library.custom_op` has made."""
    return copy.deepcopy(module, {id(op): op for op in list(OPDEFS.values())} | dict(made))


def homes_of(definition: torch.library.CustomOpDef) -> list[str]:
    return list(filter(can_be_run_again, map(source_of, _homes(definition._opoverload))))


def definition_of(name: str, homes: Iterable[str]) -> torch.library.CustomOpDef:
    """What `torch.library.custom_op` has returned, in a process that may still have to register the op."""
    if name not in OPDEFS:
        register_from(homes)
    return OPDEFS[name]


def register_from(sources: Iterable[str]) -> None:
    for source in sources:
        if not source.endswith(".py"):
            importlib.import_module(source)
        elif source not in {vars(each).get("__file__") for each in filter(_is_a_users, list(sys.modules.values()))}:
            # Kept, since a `torch.library.Library` takes its ops along when it is freed.
            _files_run[source] = _files_run.get(source) or runpy.run_path(source)


def running_files() -> set[str]:
    """Those whose top-level code is under way. Another process that ran one would start its checks all over again."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == "<module>")
    return {frame.f_globals.get("__file__") for frame in frames} - {None}  # type: ignore[return-value]


def can_be_run_again(source: str) -> bool:
    return getattr(sys.modules.get(source), "__file__", source) not in running_files()


def op_sources(ops: Iterable[Node], definitions: Iterable[Any]) -> list[str]:
    """The modules or files whose import registers those of `ops` that come from outside torch.

    `definitions` are the user's functions and classes that call them, which serve where torch does not say.
    """
    ops = list(ops)
    ours = [INT8_LIBRARY] if any(op_name(node).startswith("quantized_decomposed::") for node in ops) else []
    callers = list(filter(_is_a_users, map(inspect.getmodule, definitions)))
    homes = [home for op in {node.target: 0 for node in filter(is_custom, ops)} for home in list(_homes(op)) or callers]
    return [*ours, *dict.fromkeys(map(source_of, homes))]


def _homes(op: Any) -> Iterator[Any]:
    name = op._schema.name
    if package := sys.modules.get(op.namespace):
        yield from filter(_is_a_users, [package])
    if definition := OPDEFS.get(name):
        functions = filter(None, (definition._init_fn, definition._abstract_fn))
        yield from filter(_is_a_users, map(inspect.getmodule, functions))
    files = set(re.findall(r"registered at (.+\.py):\d+", torch._C._dispatch_dump(op.name())))
    yield from (each for each in list(sys.modules.values()) if _is_a_users(each) and each.__file__ in files)


def _is_a_users(module: Any) -> bool:
    is_a_file = isinstance(module, ModuleType) and bool(vars(module).get("__file__"))
    return is_a_file and not module.__name__.startswith("torch.")


def is_loose(module: ModuleType) -> bool:
    """Whether its name may find nothing, as with a script, or a test file that pytest has loaded by its path."""
    return bool(re.fullmatch(r"__main__|lowering_tests_user_.*|(.*\.)?(conftest|test_\w*|\w*_test)", module.__name__))


def source_of(module: Any) -> str:
    """A file, unless the module is part of a package. Its folder may not be on a script's search path."""
    return str(module.__file__) if is_loose(module) or not module.__package__ else module.__name__
