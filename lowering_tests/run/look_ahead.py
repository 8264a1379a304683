"""Looks ahead, so that the checks of neighbouring tests can share compiles.

A helper has to raise at once if its check fails, so it cannot wait for a batch. Instead the next tests are run early:
their helper calls are captured and compiled together, and the real run of each test then finds its verdicts ready.
That runs a test's body twice, which only the built-in tests are known to bear.
"""

import contextlib
import io
import unittest
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pytest

from lowering_tests.run.selection import is_built_in, is_on_request, test_id
from lowering_tests.run.session import Session

if TYPE_CHECKING:
    from lowering_tests.engine.plan import Plan

_LARGEST_CHUNK = 48


def chunk_size(tests: int, workers: int) -> int:
    """How many neighbouring tests go to one worker, and can share compiles."""
    return _LARGEST_CHUNK if workers <= 1 else max(1, min(_LARGEST_CHUNK, tests // (4 * workers)))


def _can_wait(test: pytest.Item) -> bool:
    return is_built_in(test.path) and not is_on_request(test.path)


class LookAhead:
    def __init__(self, run: Session, items: Sequence[pytest.Item], workers: int) -> None:
        self._run, self._items = run, items
        self._size = chunk_size(len(items), workers)
        self._chunk_of = {item: position // self._size for position, item in enumerate(items)}
        self._chunk: int | None = None

    def before(self, item: pytest.Item) -> None:
        run, chunk = self._run, self._chunk_of.get(item)
        if chunk is None or chunk == self._chunk or not _can_wait(item) or run.backend.batch_size == 1:
            return
        self._chunk = chunk
        run.prepared.clear()
        run.takes_plans = self._prepare
        try:
            for test in self._items[chunk * self._size : (chunk + 1) * self._size]:
                case = getattr(test, "cls", None)
                if _can_wait(test) and case and issubclass(case, unittest.TestCase):
                    run.begin_test(test_id(test), is_built_in=True)
                    # Whatever goes wrong here does so again in the real run, which reports it.
                    case(test.name).run(unittest.TestResult())
        finally:
            run.takes_plans = None
        run.test_of = {case: test for (test, _), cases in run.prepared.items() for case in cases}
        # What a shared compile prints belongs to no test, and pytest is not capturing yet.
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            run.ahead = run.engine.look_ahead(list(run.test_of))

    def _prepare(self, plan: "Plan") -> None:
        self._run.prepared[self._run.test, self._run.calls - 1] = self._run.engine.cases(plan)
