"""The part of a run that lives where the tests do. It attaches each test's records to pytest's report."""

import contextlib
import os
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest
from filelock import FileLock

from lowering_tests.common.opnames import canonical
from lowering_tests.common.system import freeze_objects
from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import BackendFailed, CheckFailed, summarize
from lowering_tests.errors.masking import SECRETS
from lowering_tests.records.record import Record
from lowering_tests.run.collector import Collector
from lowering_tests.run.look_ahead import LookAhead, seed_if_marked
from lowering_tests.run.selection import is_built_in, test_id
from lowering_tests.run.session import Session


def _takes_properties(config: pytest.Config) -> bool:
    return not getattr(config.option, "xmlpath", None) or config.getini("junit_family") != "xunit2"


def _report_checks_plainly(item: pytest.Item) -> None:
    """Or pytest reads and parses source files for a traceback, which the check's message then replaces."""
    usual = item.repr_failure
    vars(item)["repr_failure"] = lambda info, **options: (
        str(info.value) if isinstance(info.value, CheckFailed) else usual(info, **options)
    )


def _mask_secrets(report: pytest.TestReport) -> None:
    """pytest shows what a test printed and raised, in the terminal and in JUnit XML."""
    if not SECRETS:
        return
    report.sections = [(title, SECRETS.masked(text)) for title, text in report.sections]
    if report.failed and (text := SECRETS.masked(str(report.longrepr))) != str(report.longrepr):
        report.longrepr = text
    if hasattr(report, "wasxfail"):
        report.wasxfail = SECRETS.masked(report.wasxfail)


def _memory_for(item: pytest.Item) -> contextlib.AbstractContextManager[object]:
    """A huge case takes most of a machine's memory, so the workers take turns."""
    if is_built_in(item.path) and item.path.parent.name == "huge":
        return FileLock(Path(tempfile.gettempdir(), f"lowering-tests-huge-{os.getuid()}.lock"))
    return contextlib.nullcontext()


class Execution:
    def __init__(self, run: Session, collector: Collector | None) -> None:
        """`collector` is None in an xdist worker, whose records travel with its reports."""
        self._run, self._collector = run, collector
        self._unsent: list[tuple[dict[str, Any], str | None]] = []
        self._look_ahead: LookAhead | None = None
        run.sink = collector.add if collector else self._queue

    def _queue(self, record: Record, reproducer: str | None) -> None:
        self._unsent.append((record.to_json(), reproducer))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if self._look_ahead is None:
            workers = getattr(item.config, "workerinput", {}).get("workercount", 1)
            self._look_ahead = LookAhead(self._run, item.session.items, workers)
            freeze_objects()
        self._look_ahead.before(item)
        self._run.begin_test(test_id(item), is_built_in(item.path))
        _report_checks_plainly(item)
        with _memory_for(item):
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> None:
        seed_if_marked(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error = call.excinfo.value if call.excinfo else None
        if report.failed and isinstance(error, CheckFailed):
            report.longrepr = str(error)
        if report.when == "call" and report.passed and type(report) is pytest.TestReport:
            self._qualify_pass(item, report)
        _mask_secrets(report)
        self._record_outside_checks(item, report, error)
        if report.when == "teardown" and _takes_properties(item.config):
            # JUnit XML takes its properties from this report. The schema of xunit2 allows none.
            for record in self._run.records:
                name = record.kind if record.is_shared else "verdict"
                check = "-".join([str(record.call), *record.setting])
                report.user_properties.append((f"{name}[{check}]", record.verdict.value))
        report.lowering_records, self._unsent = self._unsent, []  # type: ignore[attr-defined]
        report.lowering_in_findings = isinstance(error, BackendFailed)  # type: ignore[attr-defined]
        report.lowering_test = self._run.test  # type: ignore[attr-defined]
        report.lowering_has_verdicts = self._run.engine.has_verdicts  # type: ignore[attr-defined]
        return report

    def _qualify_pass(self, item: pytest.Item, report: pytest.TestReport) -> None:
        """A test that checked nothing, or only met failures that were expected, has not passed."""
        records, allowed_verdicts = self._run.records, self._run.settings.allow - {Verdict.SKIPPED}
        if excused := [record for record in records if record.verdict.is_failure and record.is_expected]:
            report.outcome, report.wasxfail = "skipped", f"{excused[0].verdict}: {excused[0].known or 'waived'}"
        elif allowed := [record for record in records if record.verdict in allowed_verdicts]:
            if allowed[0].verdict.is_failure:
                report.outcome, report.wasxfail = "skipped", f"{allowed[0].verdict}: allowed by --allow"
        elif self._checked_nothing():
            reason = records[0].message if records else "it checks none of the selected ops, or none that is quantized"
            report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1] or 0, f"Skipped: {reason}")

    def _checked_nothing(self) -> bool:
        run = self._run
        # With no record and no `--op`, the helper raised eager's own exception, and the test expected that.
        reached = run.records or (run.calls and (run.settings.ops or run.settings.schemes))
        return bool(reached) and all(record.verdict == Verdict.SKIPPED for record in run.records)

    def _record_outside_checks(self, item: pytest.Item, report: pytest.TestReport, error: BaseException | None) -> None:
        """A run folder must not look green, or silently lack a test, because no check was reached."""
        run = self._run
        has_cause = isinstance(error, CheckFailed) and any(run.objection(each) is not None for each in run.records)
        if report.failed and not has_cause:
            verdict, message = Verdict.ERROR, summarize(error) if error else str(report.longrepr)
        elif report.skipped and error is not None and not run.records and not hasattr(report, "wasxfail"):
            verdict, message = Verdict.SKIPPED, str(error)
        else:
            return
        ops = sorted(map(canonical, item.module.OPS)) if is_built_in(item.path) else []  # type: ignore[attr-defined]
        run.note(verdict, message, ops)
