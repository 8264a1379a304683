"""A process that holds torch, forks the backend's workers, and cleans up after them however the run ends.

Importing torch takes seconds, and a fork none. It never runs an op, since a child hangs once its parent has used a
thread pool.
"""

import contextlib
import gc
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Mapping, Sequence
from multiprocessing import reduction
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

_POLL_SECONDS = 0.05
_STACK_BYTES = 64 * 2**20
_STOP, _START = "stop", "start"


class Supervisor:
    """This side of it. Each `start` ends in one exit status."""

    def __init__(self, modules: Sequence[str], environment: Mapping[str, str]) -> None:
        """`modules` are imported once for all workers."""
        self.folder = Path(tempfile.mkdtemp(prefix="lowering-tests-"))
        self.log = self.folder / "output.log"
        self.log.touch()
        # Inductor's default cache is wherever this process first looked for it.
        own = {"TMPDIR": str(self.folder), "TORCHINDUCTOR_CACHE_DIR": str(self.folder / "inductor")}
        environment = {**environment, **own, "PYTHONUNBUFFERED": "1"}
        self._status: int | None = 0
        self._spawned: subprocess.Popen[bytes] | None = None
        inherited = _open_files()
        ours, theirs = socket.socketpair()
        with theirs:
            if "torch" not in sys.modules and threading.active_count() == 1:
                self._import_here(modules)
                self._pid = _fork(theirs.fileno(), [*inherited, ours.fileno()], environment)
            else:
                # Run as a file: vendors call `inspect.stack()`, which searches every module for a frame without one.
                words = [sys.executable, "-P", __file__, str(theirs.fileno())]
                with self.log.open("ab") as output:
                    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                    self._spawned = subprocess.Popen(
                        words, pass_fds=[theirs.fileno()], env=environment, start_new_session=True, **streams
                    )  # type: ignore[call-overload]
                self._pid = self._spawned.pid
        self._control = Connection(ours.detach())
        self._control.send(([*sys.path, str(Path(__file__).parents[2])], list(modules), os.getpid()))

    def _import_here(self, modules: Sequence[str]) -> None:
        try:
            _import(modules)
        except BaseException:
            shutil.rmtree(self.folder)
            raise

    def start(self) -> Connection:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.suppress(ConnectionError):
            self._control.send(_START)
            reduction.send_handle(self._control, theirs.fileno(), self._pid)
        self._status = None
        return Connection(ours.detach())

    def status(self, patience: float | None = 0) -> int | None:
        """The latest worker's, or None while it runs."""
        if self._status is None and self._control.poll(patience):
            try:
                self._status = self._control.recv()
            except (EOFError, ConnectionError):
                self._status = -signal.SIGKILL
        return self._status

    def stop(self) -> None:
        if self.status() is None:
            with contextlib.suppress(ConnectionError):
                self._control.send(_STOP)
            self.status(patience=None)

    def close(self) -> None:
        # Not by closing alone, since a fork of this process may hold the socket too.
        with contextlib.suppress(ConnectionError):
            self._control.send(None)
        self._control.close()
        with contextlib.suppress(ChildProcessError):
            self._spawned.wait() if self._spawned else os.waitpid(self._pid, 0)
        shutil.rmtree(self.folder, ignore_errors=True)


def _open_files() -> list[int]:
    numbers = map(int, os.listdir("/dev/fd"))
    return [number for number in numbers if number > 2 and os.path.exists(f"/dev/fd/{number}")]


def _import(modules: Sequence[str]) -> None:
    # Not at the top, since this file may run as a script that has no search path yet.
    from lowering_tests.common import internals, system

    # Collecting takes long here, and a fork would have to copy what it touches.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        internals.require(internals.CORE)
        for module in modules:
            internals.preload(module)
    finally:
        system.freeze_objects()
        if was_enabled:
            gc.enable()


def _fork(control: int, others: Sequence[int], environment: Mapping[str, str]) -> int:
    """From a new thread, so that the child has none of this one's frames for vendors to inspect."""
    children = []

    def fork() -> None:
        with warnings.catch_warnings(action="ignore"):
            children.append(os.fork())
        if not children[0]:
            _become_independent(others, environment)
            _supervise(Connection(control))

    previous = threading.stack_size(_STACK_BYTES)
    (thread := threading.Thread(target=fork)).start()
    threading.stack_size(previous)
    thread.join()
    return children[0]


def _become_independent(inherited: Sequence[int], environment: Mapping[str, str]) -> None:
    """As a spawned process is: Ctrl-C does not reach it, and it holds none of its parent's files."""
    os.setsid()
    os.environ.update(environment)
    tempfile.tempdir = None
    null, log = (
        os.open(os.devnull, os.O_RDWR),
        os.open(f"{environment['TMPDIR']}/output.log", os.O_WRONLY | os.O_APPEND),
    )
    for number in (0, 1, 2, *inherited):
        os.dup2(log if number in (1, 2) else null, number)
    sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(write_through=True, line_buffering=True)  # type: ignore[union-attr]
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _supervise(control: Connection) -> NoReturn:
    worker, folder = 0, os.environ["TMPDIR"]
    try:
        sys.path[:], modules, host = control.recv()
        _import(modules)
        from lowering_tests.lowering.worker import work

        while os.getppid() == host:
            order = control.recv() if control.poll(_POLL_SECONDS) else ""
            if order is None:
                break
            if order == _START:
                connection = Connection(reduction.recv_handle(control))
                if not (worker := os.fork()):
                    control.close()
                    # Its own process group, so that its compilers die with it.
                    os.setpgid(0, 0)
                    work(connection)
                connection.close()
            elif worker and (order == _STOP or os.waitid(os.P_PID, worker, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
                status, worker = _end(worker), 0
                control.send(status)
    except (EOFError, ConnectionError):
        pass
    except BaseException as error:
        # The tests' process reads this, and then removes the folder.
        print(*traceback.format_exception_only(error), file=sys.stderr)
        folder = ""
    finally:
        if worker:
            _end(worker)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def _end(worker: int) -> int:
    for kill in (os.kill, os.killpg):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            kill(worker, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])


if __name__ == "__main__":
    _supervise(Connection(int(sys.argv[1])))
