"""Which tests a run takes, and what they are called."""

import functools
import itertools
import re
import unittest
import zlib
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import pytest

from lowering_tests.common import opnames
from lowering_tests.common.limits import ON_REQUEST, QUICK_FALLBACK
from lowering_tests.errors import UsageError, did_you_mean
from lowering_tests.run.options import given
from lowering_tests.run.session import Session

PACKAGE = Path(__file__).resolve().parents[1]
SUITE = ("nodes", "patterns")
#: What the tests of all shards come to: their number under `tests`, and under `lacks` the `--op`s that none can check.
SELECTED = pytest.StashKey[dict[str, Any]]()


@functools.cache
def ops_named_in(file: Path) -> frozenset[str]:
    """Read from the text, so that `--op` need not import every node file."""
    return frozenset(
        re.findall(r"\"((?:aten|prim|quantized|torchvision|torchao)::\w+)\"", file.read_text(encoding="utf-8"))
    )


def suite_files(ops: Sequence[str] = (), folders: Sequence[str] = SUITE) -> list[Path]:
    """The built-in test files, or those among them that name one of `ops`."""
    files = [file for folder in folders for file in sorted((PACKAGE / folder).glob("*_test.py"))]
    return [file for file in files if not ops or _names_any(file, ops)]


def _names_any(file: Path, ops: Sequence[str]) -> bool:
    return any(opnames.same_op(named, op) for named in ops_named_in(file) for op in ops)


def check_ops(ops: Iterable[str]) -> None:
    """Raises `UsageError` for an op that neither the suite nor torch knows."""
    for op in ops:
        if op.startswith(("aten::", "quantized::")) and not suite_files([op]):
            from lowering_tests.graph.schema import is_known_op

            if not is_known_op(op):
                tested = {name.removeprefix("aten::") for file in suite_files() for name in ops_named_in(file)}
                raise UsageError(f"unknown op {op}.{did_you_mean(op.removeprefix('aten::'), tested)}")


@functools.cache
def is_built_in(path: Path) -> bool:
    return path.resolve().parent.parent == PACKAGE


def is_on_request(path: Path) -> bool:
    """Such a test holds too much memory to wait beside others for a shared compile."""
    return is_built_in(path) and path.parent.name in ON_REQUEST


def requested_folders(options: Any) -> list[str]:
    return [str(PACKAGE / folder) for folder in ON_REQUEST if given(options, folder)]


def test_id(item: pytest.Item) -> str:
    """The same wherever the package is installed. A user's test is named from their project's root."""
    if is_built_in(item.path):
        file = f"{item.path.parent.name}/{item.path.name}"
    else:
        file = _from_project_root(item.path, item.config)
    return f"{file}::{item.nodeid.partition('::')[2]}"


def _from_project_root(path: Path, config: pytest.Config) -> str:
    # Without a configuration file pytest's root moves with the paths given, and the same test would change its name.
    roots = [config.rootpath] if config.inipath else []
    for root in (*roots, config.invocation_params.dir):
        if path.is_relative_to(root):
            return path.relative_to(root).as_posix()
    return path.relative_to(config.rootpath).as_posix() if path.is_relative_to(config.rootpath) else path.name


class Selection:
    def __init__(self, config: pytest.Config, run: Session) -> None:
        self._options, self._ops = config.option, run.settings.ops
        self._asked_for = [word.split("::") for word in config.args]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._ops and collection_path.name.endswith("_test.py") and is_built_in(collection_path):
            return not _names_any(collection_path, self._ops) or None
        return None

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Module):
            from lowering_tests.run.seeding import seed_everything

            # For tensors that a file makes as it is imported.
            seed_everything(collector.path.name)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        """pytest would make an item of every test in a class, before it drops most of them."""
        if not isinstance(collector, pytest.Class) or not self._options.lowering_built_in:
            return (yield)
        with mock.patch.object(unittest.TestLoader, "testNamePatterns", self._patterns_for(collector)):
            return (yield)

    def _patterns_for(self, tests: pytest.Class) -> list[str] | None:
        """They match every test of the class that can be selected. None matches all."""
        if all(len(parts) == 3 for parts in self._asked_for):
            return [f"*.{name}" for _, owner, name in self._asked_for if owner == tests.name]
        is_whole = not self._options.keyword and all(len(parts) == 1 for parts in self._asked_for)
        is_quick = is_whole and given(self._options, "quick") and any("ordinary" in name for name in vars(tests.obj))
        return ["*ordinary*"] if is_quick else None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        kept: list[pytest.Item] = []
        selected = 0
        for _, group in itertools.groupby(items, lambda item: item.path):
            tests = list(group)
            if given(self._options, "quick") and not is_on_request(tests[0].path):
                tests = [test for test in tests if "ordinary" in test.name] or tests[:QUICK_FALLBACK]
            selected += len(tests)
            if shard := given(self._options, "shard"):
                tests = _shard_of(tests, *map(int, shard.split("/")))
            kept += tests
        files = {item.path for item in items}
        # What a user's test checks shows only when it runs.
        lacks = [op for op in self._ops if all(is_built_in(file) and not _names_any(file, [op]) for file in files)]
        config.stash[SELECTED] = {"tests": selected, "lacks": lacks}
        getattr(config, "workeroutput", {})["lowering_selected"] = config.stash[SELECTED]
        if len(kept) < len(items):
            config.hook.pytest_deselected(items=list(set(items) - set(kept)))
            items[:] = kept


def _shard_of(tests: list[pytest.Item], index: int, count: int) -> list[pytest.Item]:
    """Deals a file's tests out in turn, so that shards are even and a new test moves only tests of its own file."""
    first = zlib.crc32(tests[0].path.name.encode())
    turns = {name: turn for turn, name in enumerate(sorted(map(test_id, tests)), first)}
    return [test for test in tests if turns[test_id(test)] % count == index - 1]
