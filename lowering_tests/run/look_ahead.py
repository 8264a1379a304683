"""Looks ahead, so that the checks of neighbouring tests can share compiles.

A helper has to raise at once if its check fails, so it cannot wait for a batch. Instead the next tests are run early:
their helper calls are captured and compiled together, and the real run of each test then finds its verdicts ready.
That runs a test's body twice, so a user's test takes part only if it has the marker that allows it.
"""

import contextlib
import inspect
import io
import unittest
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pytest

from lowering_tests.run.options import MAY_RUN_TWICE
from lowering_tests.run.selection import is_built_in, is_on_request, test_id
from lowering_tests.run.session import Session

if TYPE_CHECKING:
    from lowering_tests.engine.plan import Plan

_LARGEST_CHUNK = 48


def chunk_size(tests: int, workers: int) -> int:
    """How many neighbouring tests go to one worker, and can share compiles."""
    return _LARGEST_CHUNK if workers <= 1 else max(1, min(_LARGEST_CHUNK, tests // (4 * workers)))


def seed_if_marked(test: pytest.Item) -> None:
    """Both runs of a body have to draw the same inputs, and so does a run that shares nothing."""
    if test.get_closest_marker(MAY_RUN_TWICE):
        from lowering_tests.run.seeding import seed_everything

        seed_everything(test.path.name, test.nodeid.partition("::")[2])


def _run_early(test: pytest.Function) -> None:
    """Without fixtures. Whatever goes wrong here does so again in the real run, which reports it."""
    seed_if_marked(test)
    with contextlib.suppress(Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception):
        if test.cls and issubclass(test.cls, unittest.TestCase):
            test.cls(test.name).run(unittest.TestResult())
        else:
            given = test.callspec.params if hasattr(test, "callspec") else {}
            test.obj(**{name: given[name] for name in inspect.signature(test.obj).parameters if name in given})


class LookAhead:
    def __init__(self, run: Session, items: Sequence[pytest.Item], workers: int) -> None:
        self._run, self._items = run, items
        self._size = chunk_size(len(items), workers)
        self._chunk_of = {item: position // self._size for position, item in enumerate(items)}
        self._chunk: int | None = None

    def before(self, item: pytest.Item) -> None:
        run, chunk = self._run, self._chunk_of.get(item)
        if chunk is None or chunk == self._chunk or not self._can_wait(item):
            return
        self._chunk = chunk
        run.prepared.clear()
        # What is printed here belongs to no test, and pytest is not capturing yet.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            run.takes_plans = self._prepare
            try:
                for test in self._items[chunk * self._size : (chunk + 1) * self._size]:
                    if isinstance(test, pytest.Function) and self._can_wait(test):
                        run.begin_test(test_id(test), is_built_in(test.path))
                        _run_early(test)
            finally:
                run.takes_plans = None
            run.test_of = {case: test for (test, _), call in run.prepared.items() for case in call.cases}
            run.ahead = run.engine.look_ahead(list(run.test_of))

    def _can_wait(self, test: pytest.Item) -> bool:
        if is_built_in(test.path):
            return not is_on_request(test.path) and self._run.backend.batch_size > 1
        marks = {mark.name for mark in test.iter_markers()}
        if MAY_RUN_TWICE not in marks or marks & {"skip", "skipif", "xfail"}:
            return False
        # A compiler of Python gets a user's module as it is written, which leaves nothing to share.
        return self._run.backend.batch_size > 1 and not self._run.backend.compiles_python

    def _prepare(self, plan: "Plan") -> None:
        from lowering_tests.run.early_call import EarlyCall

        self._run.prepared[self._run.test, self._run.calls - 1] = EarlyCall(plan, self._run.engine.cases(plan))
