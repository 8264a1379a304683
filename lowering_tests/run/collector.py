"""The part of a run that gathers records, wherever the tests ran: the run folder, known failures, the exit status."""

import contextlib
import os
import shlex
import sys
from collections import Counter
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from lowering_tests.common import internals
from lowering_tests.common.opnames import same_op
from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.records.record import Record
from lowering_tests.run import junit
from lowering_tests.run.gate import Extent, Gate
from lowering_tests.run.lifecycle import RunLog
from lowering_tests.run.novelty import scope_of
from lowering_tests.run.options import given
from lowering_tests.run.selection import PACKAGE, SELECTED, SUITE
from lowering_tests.run.session import Session

#: What `lowering-tests run` was called with, where it was.
COMMAND_LINE = pytest.StashKey[list[str]]()
_CHECKS_SOMETHING = "the run checks what was asked for"


@contextlib.contextmanager
def usage_errors_as_pytests() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def _status_name(status: int) -> str:
    names = {int(code): code.name.lower().replace("_", " ") for code in pytest.ExitCode}
    return f"the status {names.get(status, status)!r}"


class Collector:
    def __init__(self, config: pytest.Config, run: Session) -> None:
        self._config, self._run = config, run
        self._log: RunLog | None = None
        self._notes: list[str] = []
        #: Why the run fails, apart from its tests, by a name for the JUnit file.
        self._faults: dict[str, str] = {}
        self._finished_tests = self._passed_tests = 0
        self._failed_outside_checks = self._has_verdicts = False
        self._backend = ""
        self._has_updated = False

    @property
    def records(self) -> list[Record]:
        return self._log.records if self._log else []

    def _option(self, name: str) -> Any:
        return given(self._config.option, name)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if not self._config.option.collectonly:
            exports = "export" in (self._run.settings.captures or ["export"]) and "lowering_tests.utils" in sys.modules
            if exports:
                # The first export would import it anyway, and the backend is still loading.
                internals.preload(internals.TRACER)
            with usage_errors_as_pytests():
                self._backend = self._run.backend.name
            if self._config.pluginmanager.has_plugin("dsession"):
                # Each xdist worker has its own; this one only had to prove that the backend loads.
                self._run.close()
        return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from lowering_tests.run.scheduling import ChunkScheduling

        return ChunkScheduling(config, log) if config.option.dist == "load" else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        """Under xdist only the workers collect."""
        if selected := getattr(node, "workeroutput", {}).get("lowering_selected"):
            self._config.stash[SELECTED] = selected

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        self._open_log()

    def _open_log(self) -> RunLog:
        """Not before a test starts, so that a mistyped command leaves the folder's earlier run alone."""
        if self._log is None:
            settings, shard, invocation = self._run.settings, self._option("shard"), self._config.invocation_params
            selection = {name: sorted(getattr(settings, name)) for name in ("ops", "captures", "dtypes")}
            with usage_errors_as_pytests():
                self._log = RunLog(
                    self._run,
                    "run",
                    self._config.stash.get(COMMAND_LINE, list(invocation.args)),
                    invocation.dir / self._option("out") if self._option("out") else None,
                    self._config.args,
                    shard=[int(part) for part in shard.split("/")] if shard else None,
                    selection={"paths": self._paths(), **selection, "quick": bool(self._option("quick"))},
                )
        return self._log

    def _paths(self) -> list[str]:
        """The paths given, with built-in ones named as test ids name them."""
        names = []
        for argument in self._config.args:
            file, separator, test = argument.partition("::")
            path = Path(file).resolve()
            name = path.relative_to(PACKAGE).as_posix() if path.is_relative_to(PACKAGE) else file
            names.append(name.removeprefix("lowering_tests.") + separator + test)
        return sorted(names)

    def add(self, record: Record, reproducer: str | None) -> None:
        self._open_log().add(record, reproducer)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for line, reproducer in getattr(report, "lowering_records", ()):
            self.add(Record.from_json(line), reproducer)
        test = getattr(report, "lowering_test", None)
        if test is None and report.failed:
            # xdist's own report of a worker that died, which can only be in eager or in the test's own code.
            death = Record(report.nodeid, self._backend, "none", "none", [], {}, Verdict.ERROR, str(report.longrepr))
            self.add(death, None)
        elif report.failed and isinstance(report.longrepr, str) and self._option("out"):
            latest = [record for record in self.records[-50:] if record.own_test == test]
            paths = [os.path.join(self._option("out"), str(record.repro)) for record in latest if record.repro]
            report.longrepr += "".join(f"\n  reproduce: python {shlex.quote(path)}" for path in paths)
        self._has_verdicts |= getattr(report, "lowering_has_verdicts", False)
        self._passed_tests += report.when == "call" and report.passed
        self._finished_tests += report.when == "teardown" or test is None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._failed_outside_checks |= report.failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._backend:
            self._conclude(session)
        faults = self._faults
        if session.exitstatus and not faults and not session.testsfailed:
            faults = {"the run ends": f"the run ended with {_status_name(session.exitstatus)}; its output says why"}
        counters = [self, session, self._config.pluginmanager.get_plugin("terminalreporter")]
        for name, message in faults.items() if getattr(self._config.option, "xmlpath", None) else ():
            junit.report_failure(self._config, name, message, counters)

    def _conclude(self, session: pytest.Session) -> None:
        status, selected = session.exitstatus, self._config.stash.get(SELECTED, {})
        if status == pytest.ExitCode.NO_TESTS_COLLECTED:
            if not selected.get("tests"):
                self._faults[_CHECKS_SOMETHING] = "the selection holds no test"
                return
            # With more shards than tests, an empty one is still part of the run.
            self._open_log()
            status = session.exitstatus = pytest.ExitCode.OK
        ended = status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        complete = ended and self._finished_tests >= session.testscollected and not self._failed_outside_checks
        if self._log:
            self._log.finish(complete)
        if not complete:
            return
        is_part = bool(self._option("shard")) and session.testscollected < selected.get("tests", 0)
        gap = self._what_went_unchecked(selected.get("lacks", []) if is_part else None)
        if self._run.known and self.records:
            self._settle_known_failures(session, is_part)
        if gap:
            self._faults[_CHECKS_SOMETHING] = gap
            session.exitstatus = session.exitstatus or pytest.ExitCode.NO_TESTS_COLLECTED

    def _what_went_unchecked(self, lacking_in_all_shards: list[str] | None) -> str:
        """Takes None unless other shards hold some of the tests."""
        checks = [record for record in self.records if record.verdict is not Verdict.SKIPPED]
        checked = {op for record in checks for op in record.ops}
        asked = self._run.settings.ops if lacking_in_all_shards is None else lacking_in_all_shards
        if missing := [op for op in asked if not any(same_op(op, other) for other in checked)]:
            return "\n".join(map(self._why_unchecked, missing))
        # A shard may hold none of the tests that `--op` or `--quantize` is about.
        if checks or self._has_verdicts or (lacking_in_all_shards is not None and not self.records):
            return ""
        if not self._passed_tests:
            return "every test was skipped, so nothing was checked"
        # Among a project's other tests, ours may all be skipped.
        return "no check reached a verdict" if COMMAND_LINE in self._config.stash else ""

    def _why_unchecked(self, op: str) -> str:
        skipped = Counter(record.message for record in self.records if any(same_op(op, each) for each in record.ops))
        if skipped:
            return f"every check of {op} was skipped: {'; '.join(reason for reason, _ in skipped.most_common(2))}"
        if self._run.settings.schemes:
            return f"no test checks {op} on finite float32 tensors in a graph that exports, which --quantize needs"
        return f"no test checks {op}"

    def _extent(self, is_part: bool) -> Extent:
        options, scope = self._config.option, scope_of(self._run, bool(self._option("quick")))
        picked = is_part or options.keyword or options.markexpr or options.deselect or getattr(options, "lf", False)
        whole_tests = not (scope.captures or scope.dtypes or scope.quick)
        picked = picked or self._run.settings.skip
        unfiltered = whole_tests and not picked and not scope.ops
        paths = self._paths()
        has_suite = set(SUITE) <= set(paths)
        if not has_suite:
            scope = replace(scope, files=tuple(sorted({record.test.partition("::")[0] for record in self.records})))
        is_full = unfiltered and (has_suite or self._config.args_source != pytest.Config.ArgsSource.ARGS)
        return Extent(scope, not picked and not any("::" in path for path in paths), whole_tests, unfiltered, is_full)

    def _settle_known_failures(self, session: pytest.Session, is_part: bool) -> None:
        gate = Gate(self._run, Path(self._option("known")), self.records, self._extent(is_part))
        try:
            if self._option("update-known"):
                conclusion = gate.update()
            else:
                conclusion = gate.accept_new() if self._option("accept-new") else gate.check()
        except UsageError as error:
            self._faults["the known-failures file is written"] = str(error)
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
            return
        self._notes += conclusion.notes
        self._faults |= conclusion.faults
        if conclusion.faults:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif conclusion.is_accepted:
            session.exitstatus, self._has_updated = pytest.ExitCode.OK, True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        from lowering_tests.run.summary import verdict_table

        # Our own command tells of failed checks as findings, where pytest would print a section for each.
        brief = COMMAND_LINE in self._config.stash and self._config.option.verbose <= 0
        failed = terminalreporter.stats.get("failed", [])
        everything = list(failed)
        others = [report for report in failed if not getattr(report, "lowering_in_findings", False)]
        if brief:
            failed[:] = [] if self._has_updated else others
        if not failed:
            terminalreporter.stats.pop("failed", None)
        yield
        if everything:
            terminalreporter.stats["failed"] = everything
        if self._log and self.records:
            terminalreporter.write("\n" + verdict_table(self.records, terminalreporter.hasmarkup, brief))
        summary = self._log.summary(self._option("out")) if self._log else ""
        for line in filter(None, [summary, *self._notes, *self._faults.values()]):
            terminalreporter.write_line(f"\n{line}")
        if self._has_updated:
            # pytest's last line would count the tests as failed, though the file now expects them.
            terminalreporter.summary_stats = lambda: None
