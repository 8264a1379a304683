"""A progress bar in place of pytest's dots, for `lowering-tests run` on a terminal."""

import os
import sys
from collections.abc import Generator, Sequence

import pytest
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn


def progress_bar() -> Progress:
    """On a copy of standard error, which pytest's capture does not reach. It draws only on a terminal."""
    visible = sys.__stderr__ is not None and sys.__stderr__.isatty()
    console = Console(file=os.fdopen(os.dup(2), "w") if visible else None)
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    return Progress(
        *columns, console=console, transient=True, disable=not visible, redirect_stdout=False, redirect_stderr=False
    )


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
