"""Hands out the graphs of a run to its processes, and keeps the account of what they find."""

import contextlib
import multiprocessing
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from typing import Any

from lowering_tests.backends import hardware
from lowering_tests.errors import UsageError
from lowering_tests.fuzz.fuzzer import Fuzzer, GraphEnding, Report, likeness
from lowering_tests.fuzz.like import block_of
from lowering_tests.records.record import Record
from lowering_tests.records.wording import count
from lowering_tests.run.lifecycle import RunLog, started
from lowering_tests.run.session import Session

#: Graphs that are made, and compiled, at one time.
CHUNK = 40


@dataclass(frozen=True)
class Share:
    """The graphs that one process checks: those of every `parts`-th chunk, from the chunk `part` on."""

    graphs: int | None
    #: As `time.time()` gives it.
    deadline: float | None = None
    part: int = 0
    parts: int = 1
    #: The name of the function that gives the user's block, if they are near misses of that.
    like: str | None = None

    def chunks(self) -> Iterator[range]:
        end = sys.maxsize if self.graphs is None else self.graphs
        for start in range(self.part * CHUNK, end, self.parts * CHUNK):
            yield range(start, min(start + CHUNK, end))

    def split(self, count: int) -> list["Share"]:
        return [replace(self, part=self.part + each * self.parts, parts=count * self.parts) for each in range(count)]


def reports(run: Session, share: Share) -> Generator[Report, None, None]:
    fuzzer = Fuzzer(run, share.deadline, block_of(share.like) if share.like else None)
    for chunk in share.chunks():
        yield from fuzzer.check(chunk)
        if fuzzer.is_late:
            return


def reports_of_workers(options: Any, shares: list[Share]) -> Generator[Report, None, None]:
    context = multiprocessing.get_context("spawn")
    workers = {}
    try:
        for number, share in enumerate(shares):
            ours, theirs = context.Pipe(duplex=False)
            workers[ours] = context.Process(target=_work, args=(options, share, theirs, number))
            workers[ours].start()
            theirs.close()
        while workers:
            for pipe in wait(list(workers)):
                assert isinstance(pipe, Connection)
                try:
                    message = pipe.recv()
                except EOFError:
                    (worker := workers.pop(pipe)).join()
                    if worker.exitcode:
                        raise UsageError(f"a worker ended with status {worker.exitcode}; -n 0 shows why") from None
                    continue
                if isinstance(message, UsageError):
                    raise message
                yield message
    finally:
        for ours, worker in workers.items():
            worker.terminate()
            # Python drops an interrupt that arrives in a finalizer. Such a worker stops at its next report.
            ours.close()
        for worker in workers.values():
            worker.join()


def _work(options: Any, share: Share, pipe: Connection, number: int) -> None:
    os.environ[hardware.WORKER] = f"gw{number}"
    # Only the parent reacts to Ctrl-C. It then ends each worker, which has a backend's process to close.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            with started(options, echo=False) as run:
                for report in reports(run, share):
                    pipe.send(report)
        except UsageError as error:
            pipe.send(error)


@dataclass
class Account:
    log: RunLog
    endings: Counter[GraphEnding] = field(default_factory=Counter)
    #: How many graphs each finding has, by its test id.
    graphs: Counter[str] = field(default_factory=Counter)
    #: Where each finding's test is stored, relative to the run folder.
    tests: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.log.closing.update(graphs=self.endings, graphs_by_finding=self.graphs, tests_by_finding=self.tests)

    @property
    def checked(self) -> int:
        return self.endings.total() - self.endings[GraphEnding.UNDECIDED] - self.endings[GraphEnding.AVOIDED]

    def add(self, report: Report) -> None:
        self.endings[report.ending] += 1
        self.graphs.update([report.finding] if report.finding else [])
        for record, reproducer in report.records:
            if record.is_shared:
                self._add_shared(record, reproducer)
            elif record.verdict.is_failure:
                self._add_finding(record, reproducer, report.test or "")
            elif self.log.writer:
                # Not kept in memory, which would then grow all night.
                self.log.writer.add(record)

    def _add_shared(self, record: Record, reproducer: str | None) -> None:
        """One for each set of ops, or a long run on a backend with a race would fill the disk."""
        earlier = ((each.ops, each.mode, each.is_expected) for each in self.log.records if each.is_shared)
        if (record.ops, record.mode, record.is_expected) not in earlier:
            self.log.add(record, reproducer)

    def _add_finding(self, record: Record, reproducer: str | None, test: str) -> None:
        namesakes = [each for each in self.log.records if each.test == record.test]
        # Another worker may have met it first.
        if any(likeness(each) == likeness(record) for each in namesakes):
            return
        record.call = len(namesakes)
        self.log.add(record, reproducer)
        if self.log.writer:
            stem = "_".join(re.findall(r"[a-z0-9]+", record.test.partition("::")[2]))[:100]
            self.tests[record.test] = self.log.writer.add_file(f"findings/{stem}_test.py", test)

    def summary(self, backend: str, seconds: float) -> str:
        lines = [f"{count(self.endings.total(), 'graph')} on {backend} in {seconds:.0f} s:"]
        lines += [f"{self.endings[ending]:>8,} {ending}" for ending in GraphEnding if self.endings[ending]]
        if self.checked and self.checked == self.endings[GraphEnding.UNCHANGED]:
            lines.append("The backend changed none of the graphs, so this run proves nothing about a pass.")
        return "\n".join(lines)
