"""Where jobs run: in a worker process that may die, or in this one."""

import contextlib
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from lowering_tests.backends import registry
from lowering_tests.errors import BackendLost, UsageError, cause_of_death
from lowering_tests.records.wording import NOT_ALONE
from lowering_tests.verdicts import Verdict

if TYPE_CHECKING:
    from lowering_tests.backends.base import Backend
    from lowering_tests.lowering.job import Job, Outcome

# Importing a vendor takes seconds, and is not charged to a check's timeout.
_START_SECONDS = 600
_POLL_SECONDS = 0.25
# Run as a file: vendors call `inspect.stack()`, which searches every module for a frame that has no file.
_WORKER_SCRIPT = Path(__file__).absolute().with_name("worker.py")
_OUTPUT_LINES = 12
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

    def close(self) -> None:
        pass


class IsolatedExecutor:
    """Keeps one warm worker, and replaces it when it dies or hangs."""

    def __init__(self, loading: registry.Loading, echo: bool) -> None:
        self._spec, self._timeout, self._echo = loading.spec, loading.timeout, echo
        self._greeting = [*sys.path, str(_WORKER_SCRIPT.parents[2])], tuple(loading)
        # Tests may change directory, and a relative path to a backend must still hold after a crash.
        self._start_folder = os.getcwd()
        self._folder = Path(tempfile.mkdtemp(prefix="lowering-tests-"))
        self._process: subprocess.Popen[bytes] | None = None
        self._info: registry.BackendInfo | None = None
        self._ready = self._used = False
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
        from lowering_tests.lowering.job import Outcome

        request = wire.dumps(job)
        was_used = False
        try:
            if self._ready and self._process and self._process.poll() is not None:
                self._stop()
            self._await_ready()
            was_used, self._used = self._used, True
            with contextlib.suppress(ConnectionError):
                self._connection.send((list(job.sources), request))
            outcome = pickle.loads(self._receive(self._timeout))
            if outcome.needs_restart:
                self._stop()
                if outcome.failure in (Verdict.CRASH, Verdict.TIMEOUT):
                    raise BackendLost(outcome.failure, outcome.message)
                return outcome
        except BackendLost as lost:
            message = str(lost)
            # The crash stays the verdict either way: it is the backend's, and no other record would show it.
            if lost.verdict == Verdict.CRASH and was_used and retry and self.run(job).failure != Verdict.CRASH:
                message += f"\n{NOT_ALONE}"
            return Outcome(failure=lost.verdict, message=message)
        except BaseException:
            # Its answer would be taken for the next job's.
            self._stop()
            raise
        output = self._new_output()
        sys.stdout.write(output * self._echo)
        return outcome

    def close(self) -> None:
        self._stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self) -> None:
        environment = {
            **dict.fromkeys(_THREAD_LIMITS, "1"),
            "KINETO_LOG_LEVEL": "6",
            **os.environ,
            **registry.NO_TELEMETRY,
        }
        environment |= {"TMPDIR": str(self._folder), "PYTHONUNBUFFERED": "1"}
        # Inductor's default cache is wherever this process first looked for it.
        environment["TORCHINDUCTOR_CACHE_DIR"] = str(self._folder / "inductor")
        ours, theirs = socket.socketpair()
        log = self._folder / "output.log"
        with theirs, log.open("wb") as output:
            self._process = subprocess.Popen(
                [sys.executable, "-P", _WORKER_SCRIPT, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                cwd=self._start_folder,
                env=environment,
                # Its own process group, so that its compilers die with it and Ctrl-C is not taken for a crash.
                start_new_session=True,
            )
        self._output = log.open(encoding="utf-8", errors="replace")
        self._connection = Connection(ours.detach())
        self._connection.send(self._greeting)
        self._ready = self._used = False

    def _await_ready(self) -> None:
        if self._ready:
            return
        if self._process is None:
            self._start()
        try:
            answer = pickle.loads(self._receive(_START_SECONDS))
        except BackendLost as lost:
            raise UsageError(f"backend {self._spec} did not load: {lost}") from None
        if isinstance(answer, UsageError):
            self._stop()
            raise answer
        self._info, self._ready = answer, True
        self._new_output()

    def _receive(self, timeout: float) -> bytes:
        assert self._process is not None
        deadline = time.monotonic() + timeout
        with contextlib.suppress(EOFError, OSError):
            # A child of the worker may hold the socket open after the worker has died.
            while self._process.poll() is None:
                if self._connection.poll(min(_POLL_SECONDS, timeout)):
                    return self._connection.recv_bytes()
                if time.monotonic() > deadline:
                    raise self._lose(Verdict.TIMEOUT, f"no answer after {timeout:g} s")
            if self._connection.poll():
                return self._connection.recv_bytes()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        raise self._lose(Verdict.CRASH, cause_of_death("the backend's process", self._process.returncode))

    def _lose(self, verdict: Verdict, cause: str) -> BackendLost:
        native, _, python = self._new_output().partition("Fatal Python error")
        frames = [line for line in python.splitlines() if line.startswith("  File")][:3]
        lines = [line[:300] for line in (*native.strip().splitlines()[-_OUTPUT_LINES:], *frames)]
        self._stop()
        return BackendLost(verdict, "\n".join([cause + "; its last output:" * bool(lines), *lines]))

    def _new_output(self) -> str:
        return self._output.read()

    def _stop(self) -> None:
        if self._process is None:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._process, self._ready = None, False
        self._connection.close()
        self._output.close()


Executor = InProcessExecutor | IsolatedExecutor
