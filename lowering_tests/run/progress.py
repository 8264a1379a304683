"""Shows how far a command is: a bar in place of pytest's dots, or the stages of a model's check."""

import contextlib
import os
import sys
import time
from collections.abc import Generator, Iterator, Sequence

import pytest
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from lowering_tests.records.wording import printable

_SECONDS_BETWEEN_LINES = 10


def progress_bar() -> Progress:
    """On a copy of standard error, which pytest's capture does not reach. It draws only on a terminal."""
    visible = sys.__stderr__ is not None and sys.__stderr__.isatty()
    console = Console(file=os.fdopen(os.dup(2), "w") if visible else None)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(
        *columns, console=console, transient=True, disable=not visible, redirect_stdout=False, redirect_stderr=False
    )


class Stages:
    """A bar on a terminal. In a log, a line for each stage, and one now and then within it."""

    def __init__(self, bar: Progress) -> None:
        self._bar, self._stage = bar, ""
        self._started = self._last_line = time.monotonic()

    def show(self, description: str, done: int, total: int | None) -> None:
        # A task of rich's cannot go back to having no total.
        for task in self._bar.task_ids:
            self._bar.remove_task(task)
        self._bar.add_task(description, total=total, completed=done)
        now, stage = time.monotonic(), description.partition(":")[0]
        if self._bar.disable and (stage != self._stage or now - self._last_line > _SECONDS_BETWEEN_LINES):
            counts = f": {done} of {total}" if total else ""
            print(f"[{now - self._started:4.0f} s] {description}{counts}", file=sys.stderr, flush=True)
            self._stage, self._last_line = stage, now

    def say(self, line: str) -> None:
        if not self._bar.disable:
            self._bar.stop()
        print(printable(line), flush=True)
        self._bar.start()


@contextlib.contextmanager
def stages() -> Iterator[Stages]:
    with progress_bar() as bar:
        yield Stages(bar)


class ProgressBar:
    def __init__(self) -> None:
        self._bar = progress_bar()
        self._task = self._bar.add_task("collecting", total=None)
        self._failed = 0

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._bar.update(self._task, total=len(session.items))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._bar.update(self._task, total=len(ids))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self) -> Generator[None, object, object]:
        with self._bar:
            return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._failed += report.failed
        self._bar.update(self._task, advance=report.when == "teardown", description=f"{self._failed} failed")

    @pytest.hookimpl(wrapper=True)
    def pytest_report_teststatus(self) -> Generator[None, tuple[str, str, str], tuple[str, str, str]]:
        category, letter, word = yield
        return category, letter if self._bar.disable else "", word if self._bar.disable else ""
