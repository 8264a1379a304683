"""The run that a helper call belongs to: its settings, its backend, and where its records go."""

import atexit
import contextlib
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from lowering_tests.lowering.executors import Executor, InProcessExecutor, IsolatedExecutor
from lowering_tests.results.record import Record
from lowering_tests.settings import Settings
from lowering_tests.verdicts import Verdict

if TYPE_CHECKING:
    from lowering_tests.checks.check import Check
    from lowering_tests.checks.plan import Plan
    from lowering_tests.results.known import KnownFailures

#: Takes a record and its reproducer, if it has one.
Sink = Callable[[Record, str | None], None]


class Session:
    def __init__(self, settings: Settings, known: "KnownFailures | None" = None) -> None:
        self.settings, self.known = settings, known
        self.sink: Sink | None = None
        self.wants_reproducers = False
        #: The current test's id, its records so far, and how many helper calls it has made.
        self.test = ""
        self.records: list[Record] = []
        self.calls = 0
        #: Set while tests are rehearsed for a batched compile: takes each helper call instead of it being run.
        self.rehearsal: Callable[[Plan], None] | None = None
        #: Checks that a rehearsal has prepared, by test and call.
        self.prepared: dict[tuple[str, int], list[Check]] = {}
        self.seconds_by_stage: Counter[str] = Counter()
        self._executor: Executor | None = None

    @property
    def executor(self) -> Executor:
        if self._executor is None:
            chosen = self.settings
            if isinstance(chosen.backend, str) and chosen.isolation:
                self._executor = IsolatedExecutor(
                    chosen.backend, chosen.backend_options, chosen.shortcuts, chosen.timeout
                )
            else:
                self._executor = InProcessExecutor(chosen.backend, chosen.backend_options, chosen.shortcuts)
        return self._executor

    def begin_test(self, test: str) -> None:
        self.test, self.records, self.calls = test, [], 0

    def publish(self, check: "Check", call: int = 0) -> None:
        """Stamps a finished check's record, and hands it on."""
        record, info = check.record, self.executor.info
        record.test, record.backend, record.call = self.test, info.name, call
        entry = self.known.entry_for(record) if self.known and not check.is_mistake else None
        if entry and entry.verdict == record.verdict:
            record.known = entry.reason
        reproducer = None
        if self.wants_reproducers and record.verdict.is_failure and check.program:
            from lowering_tests.results.reproducer import write_reproducer

            reproducer = write_reproducer(check, info)
        self.records.append(record)
        self.seconds_by_stage.update(check.seconds_by_stage)
        if self.sink:
            self.sink(record, reproducer)

    def objection(self, record: Record) -> str | None:
        """Why this record fails its test, as a line to add to its message (maybe empty); None if it does not."""
        entry = self.known.entry_for(record) if self.known else None
        if entry is None:
            return "" if record.verdict.is_failure and record.verdict not in self.settings.allow else None
        if entry.accepts(record):
            return None
        remedy = "it passes now, so remove the entry" if record.verdict == Verdict.PASS else "it fails in another way"
        return f"{entry.describe()} expects {entry.verdict}: {remedy}"

    def close(self) -> None:
        if self._executor:
            self._executor.close()
            self._executor = None


_sessions: list[Session] = []


def current() -> Session:
    """The innermost session; outside any, one with the default settings."""
    if not _sessions:
        _sessions.append(Session(Settings()))
        atexit.register(_sessions[0].close)
    return _sessions[-1]


@contextlib.contextmanager
def activated(session: Session) -> Iterator[Session]:
    _sessions.append(session)
    try:
        yield session
    finally:
        _sessions.remove(session)
        session.close()


def using(backend: Any, **settings: Any) -> contextlib.AbstractContextManager[Session]:
    """Runs the helper calls inside it on `backend`. The session's `records` holds what they found."""
    return activated(Session(Settings(backend, **settings)))
