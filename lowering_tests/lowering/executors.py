"""Where jobs run: in a worker process that may die, or in this one."""

import contextlib
import os
import re
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

from lowering_tests.backends import registry
from lowering_tests.backends.lost import BackendLost, cause_of_death
from lowering_tests.common import internals
from lowering_tests.common.limits import START_SECONDS
from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.errors.masking import SECRETS
from lowering_tests.lowering.supervisor import Supervisor
from lowering_tests.records.wording import NOT_ALONE

if TYPE_CHECKING:
    from lowering_tests.backends.base import Backend
    from lowering_tests.lowering.job import Job, Outcome

# Importing torch is no part of the backend's time, and may be slow on a cold disk.
_TORCH_SECONDS = 600
_POLL_SECONDS = 0.25
_OUTPUT_BYTES = 2**15
_OUR_PROFILER = re.compile(r"ERROR: External init callback must run in same thread .*\n")
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "TVM_NUM_THREADS")


class InProcessExecutor:
    """For a backend that is given as an object, and for debugging one. A crash ends the run."""

    def __init__(self, loading: registry.Loading) -> None:
        self._loading = loading
        self._backend: Backend | None = loading.load()
        self.info = registry.describe(self._backend, loading.spec)

    def run(self, job: "Job", retry: bool = True) -> "Outcome":
        from lowering_tests.lowering.execute import execute

        outcome = execute(job, backend := self._backend or self._loading.load())
        self._backend = None if outcome.needs_restart else backend
        return outcome

    def restart(self) -> None:
        pass

    def close(self) -> None:
        pass


class IsolatedExecutor:
    """Keeps one warm worker, and replaces it when it dies or hangs."""

    def __init__(self, loading: registry.Loading, echo: bool) -> None:
        self._loading, self._echo = loading, echo
        # Tests may change directory, and a relative path to a backend must still hold after a crash.
        self._start_folder = os.getcwd()
        environment = {**dict.fromkeys(_THREAD_LIMITS, "1"), "KINETO_LOG_LEVEL": "6", **os.environ}
        modules = ["torch", "lowering_tests.lowering.worker"]
        if registry.traces(loading.spec):
            modules.append(internals.TRACER)
        self._supervisor = Supervisor(modules, environment | registry.NO_TELEMETRY)
        self._connection: Connection | None = None
        self._info: registry.BackendInfo | None = None
        self._ready = self._used = False
        self._last_words = ""
        # It loads while this process collects tests.
        self._start()

    @property
    def info(self) -> registry.BackendInfo:
        if self._info is None:
            self._await_ready()
        assert self._info is not None
        return self._info

    def run(self, job: "Job", retry: bool = True) -> "Outcome":
        """With `retry`, a crash is tried once more in a new process, to see whether the job alone causes it."""
        from lowering_tests.graph import wire
        from lowering_tests.graph.custom_ops import can_be_run_again
        from lowering_tests.lowering.job import Outcome

        try:
            request = wire.packed(job)
        except wire.CannotSend as error:
            return Outcome(unsent=str(error))
        was_used = False
        try:
            if self._ready and self._supervisor.status() is not None:
                self._stop()
            connection = self._await_ready()
            was_used, self._used = self._used, True
            with contextlib.suppress(ConnectionError):
                connection.send((list(filter(can_be_run_again, job.sources)), sys.path))
                wire.send(connection, request)
            outcome = self._receive(job.timeout or self._loading.timeout, wire.receive).load(request.storages)
            if outcome.needs_restart and outcome.failure in (Verdict.CRASH, Verdict.TIMEOUT):
                self._stop()
                raise BackendLost(outcome.failure, outcome.message)
        except BackendLost as lost:
            printed, self._last_words = SECRETS.masked(self._last_words), ""
            # The crash stays the verdict either way: it is the backend's, and no other record would show it.
            if lost.verdict == Verdict.CRASH and was_used and retry and self.run(job).failure != Verdict.CRASH:
                return Outcome(failure=lost.verdict, message=f"{lost}\n{NOT_ALONE}", recurs=False, printed=printed)
            return Outcome(failure=lost.verdict, message=str(lost), printed=printed)
        except BaseException:
            # Its answer would be taken for the next job's.
            self._stop()
            raise
        outcome.printed = SECRETS.masked(self._new_output())
        if self._echo:
            sys.stdout.write(outcome.printed)
        if outcome.needs_restart:
            self._stop()
        return outcome

    def restart(self) -> None:
        """The next job gets a new process."""
        if self._used:
            self._stop()

    def close(self) -> None:
        self._supervisor.close()

    def _start(self) -> None:
        self._connection = self._supervisor.start()
        with contextlib.suppress(ConnectionError):
            self._connection.send((self._loading, self._start_folder))
        self._ready = self._used = False

    def _await_ready(self) -> Connection:
        if self._connection is None:
            self._start()
        if not self._ready:
            from lowering_tests.graph import wire

            try:
                self._receive(_TORCH_SECONDS, Connection.recv_bytes)
                # A remote is given this long for each of its three steps, and has a better message.
                patience = (self._loading.timeout + START_SECONDS) * (4 if self._loading.remote else 1)
                answer = self._receive(patience, wire.receive).load()
            except BackendLost as lost:
                raise UsageError(f"backend {self._loading.spec} did not load: {lost}") from None
            if isinstance(answer, UsageError):
                self._stop()
                raise answer
            self._info, self._ready = answer, True
            self._new_output()
        assert self._connection is not None
        return self._connection

    def _receive(self, timeout: float, read: Callable[[Connection], Any]) -> Any:
        assert self._connection is not None
        deadline = time.monotonic() + timeout
        with contextlib.suppress(EOFError, OSError):
            # A child of the worker may hold the socket open after the worker has died.
            while self._supervisor.status() is None:
                if self._connection.poll(min(_POLL_SECONDS, timeout)):
                    return read(self._connection)
                if time.monotonic() > deadline:
                    raise self._lose(Verdict.TIMEOUT, f"no answer after {timeout:g} s")
            if self._connection.poll():
                return read(self._connection)
        raise self._lose(Verdict.CRASH, cause_of_death("the backend's process", self._supervisor.status(patience=5)))

    def _lose(self, verdict: Verdict, cause: str) -> BackendLost:
        self._stop()
        self._last_words = self._new_output()
        return BackendLost.with_output(verdict, cause, self._last_words)

    def _new_output(self) -> str:
        """Its end, which is where the reason for a failure is. The file is emptied, so that it cannot fill the disk."""
        with self._supervisor.log.open("r+b") as log:
            skipped = log.seek(max(0, log.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
            text = log.read(_OUTPUT_BYTES).decode(errors="replace")
            log.truncate(0)
        text = _OUR_PROFILER.sub("", text)
        return f"[{skipped:,} bytes of the backend's output are left out]\n{text}" if skipped else text

    def _stop(self) -> None:
        if self._connection:
            self._supervisor.stop()
            self._connection.close()
        self._connection, self._ready = None, False


Executor = InProcessExecutor | IsolatedExecutor
