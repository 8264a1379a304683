"""The run that a helper call belongs to: its settings, its backend, and where its records go."""

import atexit
import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lowering_tests.backends.registry import BackendInfo
from lowering_tests.common.traits import trait_names
from lowering_tests.common.verdicts import Stage, Verdict
from lowering_tests.engine.check import Engine
from lowering_tests.engine.settings import Settings
from lowering_tests.errors.masking import SECRETS
from lowering_tests.findings import key_of, severity_of
from lowering_tests.known.file import KnownFailures
from lowering_tests.records.record import MODEL_CALL, Record

if TYPE_CHECKING:
    from lowering_tests.engine.batch import Batch
    from lowering_tests.engine.case import Case
    from lowering_tests.engine.plan import Plan
    from lowering_tests.engine.result import Result
    from lowering_tests.run.early_call import EarlyCall

#: Takes a record and its reproducer, if it has one.
Sink = Callable[[Record, str | None], None]
_LARGEST_FILE = 2**25


class Session:
    def __init__(self, settings: Settings, known: KnownFailures | None = None) -> None:
        self.settings, self.known = settings, known
        self.engine = Engine(settings)
        self.sink: Sink | None = None
        self.wants_reproducers = False
        #: Files that the run's options name, which its folder must not replace.
        self.reading: list[str] = []
        #: The current test's id, its records so far, and how many helper calls it has made.
        self.test = ""
        self.records: list[Record] = []
        self.calls = 0
        #: Whether the current test holds a model's own data, and whether any so far has.
        self._test_is_private = self._any_is_private = False
        self.is_built_in = False
        #: Set for a gate: says why a failure is new in this release of the suite, if it is.
        self.novelty: Callable[[Result, Record], str | None] | None = None
        #: Set while the run looks for cases that can share a compile. It gets each helper call, which is not run.
        self.takes_plans: Callable[[Plan], None] | None = None
        #: The cases that the look ahead has captured, by test and call, and the outcomes that it got for some.
        self.prepared: dict[tuple[str, int], EarlyCall] = {}
        self.ahead: Batch = {}
        #: The test that each of those cases belongs to.
        self.test_of: dict[Case, str] = {}
        self.seconds_by_stage: Counter[str] = Counter()
        #: Those of the latest failure that had any, which the next is likely to share.
        self._passes_at_fault: Sequence[str] = ()
        #: Where the run's records go, as far as that is known here.
        self.folder: Path | None = None
        self._shrunk: set[object] = set()
        #: The latest, since the other captures of its case come next.
        self._explained: Result | None = None

    @cached_property
    def backend(self) -> BackendInfo:
        info = self.engine.start().info
        # An adapter may have a secret among its defaults.
        SECRETS.add(info.options)
        return info

    def begin_test(self, test: str, is_built_in: bool = False) -> None:
        self.test, self.records, self.calls, self.is_built_in = test, [], 0, is_built_in
        # The first release's tests load their data by themselves, so only the name tells.
        self.mark_data(private=bool((call := MODEL_CALL.search(test)) and call["culprit"]))

    def mark_data(self, private: bool) -> None:
        """Says whether the current test holds a model's own data, which its reproducers would copy."""
        self._test_is_private = private
        self._any_is_private |= private

    @property
    def waives(self) -> frozenset[str]:
        return trait_names(self.settings.waive) | self.backend.waives

    def record(self, result: "Result", call: int = 0, together: bool = False) -> Record:
        """The result as a record of the current test, which says whether its failure is expected."""
        from lowering_tests.engine.wording import record_of

        record = record_of(result, self.test, self.backend.name, call)
        record.together = together
        return self._with_excuses(result, record)

    def shared_records(
        self, name_of: Callable[["Case"], str], call: int = 0, with_reproducers: bool = True
    ) -> Iterator[tuple[Record, str | None]]:
        """The wrong results that only shared compiles have shown since the last time, each with its reproducer.

        That holds the whole batch and is not shrunk, since a race or a misplaced buffer may need all of it.
        """
        from lowering_tests.emit.reproducer import write_reproducer
        from lowering_tests.engine.wording import shared_compile_record

        for fault in self.engine.take_shared_faults():
            record = self._with_excuses(fault.result, shared_compile_record(fault, name_of, self.backend.name, call))
            # It holds the data of its whole batch.
            record.private = self._any_is_private
            self._note_origin(fault.result, record)
            wanted = with_reproducers and self.wants_reproducers
            yield record, write_reproducer(fault.replay(), record, self.backend, self.folder) if wanted else None

    def _with_excuses(self, result: "Result", record: Record) -> Record:
        entry = self.known.entry_for(record) if self.known and not result.is_mistake else None
        if entry and entry.verdict == record.verdict and entry.accepts(record):
            record.known = entry.reason
        self.waive(result, record)
        return record

    def waive(self, result: "Result", record: Record) -> None:
        can_be = result.outcome and record.verdict.is_failure and record.verdict not in (Verdict.CRASH, Verdict.TIMEOUT)
        record.waived = bool(can_be and self.waives.intersection(record.traits or ()))

    def explain(self, result: "Result", with_stage: bool = True) -> "Result":
        """The result with its `causes` and its `stage`."""
        from lowering_tests.diagnose.explain import explain
        from lowering_tests.diagnose.stages import locate

        last = self._explained
        is_duplicate = last and last.outcome is result.outcome and last.case.ops == result.case.ops
        if last and is_duplicate and last.signature == result.signature:
            return replace(result.diagnosed_as(last), unsteadiness=last.unsteadiness)
        result = explain(self.engine, result)
        if with_stage and result.stage is None:
            result = locate(self.engine, result, self._passes_at_fault)
            if result.passes and result.stage == Stage.OPTIMIZE:
                self._passes_at_fault = result.passes
        self._explained = result if result.symptoms and with_stage else None
        return result

    def publish(self, result: "Result", call: int = 0) -> Record:
        """Explains the result if it is a failure, makes it a record of the current test, and hands that on."""
        from lowering_tests.engine.timing import seconds_of

        result = self.explain(result)
        record = self.record(result, call)
        self._note_origin(result, record)
        self.add(record, self.reproducer(result, record) if self.wants_reproducers else None)
        self.seconds_by_stage.update(seconds_of(result.case))
        return record

    def _note_origin(self, result: "Result", record: Record) -> None:
        record.built_in = self.is_built_in
        if self.novelty and record.verdict.is_failure and self.objection(record) is not None:
            record.new_because = self.novelty(result, record)

    def reproducer(self, result: "Result", record: Record, folder: Path | None = None) -> str | None:
        """Shrinking takes compiles, so it is done for the first check of each finding only."""
        from lowering_tests.diagnose.shrink import from_a_seed, shrink, unseeded_tensors
        from lowering_tests.emit.reproducer import write_reproducer
        from lowering_tests.engine.timing import seconds_of, timed
        from lowering_tests.engine.wording import example_text
        from lowering_tests.graph.tensors import are_large

        if not result.verdict.is_failure:
            return None
        record.private = self._test_is_private
        if result.outcome and result.outcome.printed.strip():
            record.attachments["log"] = result.outcome.printed.encode()
        if result.outcome and result.outcome.is_as_written:
            # A script holds the program, spelled by us.
            spelled = self.engine.experiment(result.case.on(result.case.input_sets))
            if spelled.signature != result.signature:
                record.message += "\nthere is no reproducer, since the same ops fail only as the module writes them"
                return None
        with timed(seconds_of(result.case), "shrink"):
            if (first := (key_of(record), severity_of(record), *record.passes)) not in self._shrunk:
                self._shrunk.add(first)
                result = shrink(self.engine, result)
                self._describe_the_smallest(result, record)
            elif not record.private and (seeded := from_a_seed(self.engine, result)).case is not result.case:
                result, record.example = seeded, example_text(seeded)
        if result.sizes:
            record.message += f"\n{result.sizes}"
        if self.is_built_in and are_large(unseeded_tensors(result.case)):
            record.message += "\nthere is no reproducer, since it fails only on the test's own large tensors"
            return None
        return write_reproducer(result, record, self.backend, folder or self.folder)

    def _describe_the_smallest(self, result: "Result", record: Record) -> None:
        from lowering_tests.engine.wording import example_text, ops_at_fault

        record.example, record.shrunk = example_text(result), self.settings.diagnosis
        record.at_fault = ops_at_fault(result) if result.is_isolated else []
        record.stage, record.passes, record.workaround = result.stage, list(result.passes), result.workaround
        self.attach_files(result, record)

    def attach_files(self, result: "Result", record: Record) -> None:
        """They take one more compile, so only the example of a finding gets them."""
        from lowering_tests.lowering.job import Variant

        is_alive = result.outcome and result.verdict not in (Verdict.CRASH, Verdict.TIMEOUT, Verdict.FALLBACK)
        if self.backend.has_files and self.wants_reproducers and self.settings.diagnosis and is_alive:
            outcome = self.engine.experiment(result.case, Variant(hands_over_files=True)).outcome
            files = outcome.files.items() if outcome else ()
            record.attachments |= {name: content for name, content in files if len(content) <= _LARGEST_FILE}

    def add(self, record: Record, reproducer: str | None = None) -> None:
        self.records.append(record)
        if self.sink:
            self.sink(record, reproducer)

    def note(self, verdict: Verdict, message: str, ops: list[str] | None = None) -> None:
        """Records that the current test failed, or was skipped, outside any check."""
        self.add(Record(self.test, self.backend.name, "none", "none", ops or [], {}, verdict, message, call=self.calls))

    def objection(self, record: Record) -> str | None:
        """Why this record fails its test, as a line to add to its message (maybe empty); None if it does not."""
        if self.known and (refuted := self.known.refuted_by(record)):
            return f"{refuted.describe()} expects that cause here: {_instead(record)}"
        if record.waived:
            return None
        entry = self.known.entry_for(record) if self.known else None
        if entry is None:
            return "" if record.verdict.is_failure and record.verdict not in self.settings.allow else None
        if entry.accepts(record):
            return None
        if record.verdict == entry.verdict:
            now = f"{record.size:.2g}" if record.size else "no matter of degree"
            return f"{entry.describe()} accepts an error up to the size {entry.size:g}, and this one is {now}"
        return f"{entry.describe()} expects {entry.verdict}: {_instead(record)}"

    def close(self) -> None:
        self.engine.close()


def _instead(record: Record) -> str:
    return "it passes now, so run --update-known" if record.verdict == Verdict.PASS else "it fails in another way"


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
        if _sessions:
            # A test may check a model on a backend of its own.
            _sessions[-1].engine.has_verdicts |= session.engine.has_verdicts


def using(backend: Any, **settings: Any) -> contextlib.AbstractContextManager[Session]:
    """Runs the helper calls inside it on `backend`. The session's `records` holds what they found."""
    return activated(Session(Settings(backend, **settings)))
