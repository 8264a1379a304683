"""This side of the connection to a Python on another machine."""

import contextlib
import inspect
import itertools
import os
import select
import subprocess
import tempfile
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from lowering_tests.backends.lost import BackendLost, cause_of_death
from lowering_tests.backends.remote import runner
from lowering_tests.common.limits import START_SECONDS
from lowering_tests.common.verdicts import Verdict

_OUTPUT_BYTES = 4000
_CHUNK = 2**20


class RemoteError(Exception):
    """What the vendor raised on the other machine. Each is of a subclass with the original's name."""


def _first_line() -> bytes:
    """Hex needs no quoting. Whatever goes wrong, Python must end, and not wait at its prompt."""
    source = f"try:\n exec({inspect.getsource(runner)!r})\n serve()\n"
    source += "except BaseException:\n __import__('traceback').print_exc()\n __import__('os')._exit(1)\n"
    return f"exec(bytearray.fromhex('{source.encode().hex()}').decode(), {{'__name__': 'runner'}})\n".encode()


class Connection:
    """Every method raises `BackendLost` if the other side dies, hangs, or says something that is no reply."""

    def __init__(self, command: str, timeout: float) -> None:
        self.command, self._timeout = command, timeout
        self._numbers, self._unused = itertools.count(), list[int]()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        # With -i, Python runs its input line by line, and so leaves the rest of it to the runner. The flags pass
        # through ssh, adb or docker as they are, where the text after -c would be quoted differently for each.
        self._process = subprocess.Popen(
            f"{command} -q -i",
            shell=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            bufsize=0,
        )
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin.fileno(), self._process.stdout.fileno()
        os.set_blocking(self._requests, False)
        self.close = weakref.finalize(self, _end, self._process)
        self._allow(timeout + START_SECONDS)
        self._write(_first_line())
        seen = b""
        while not seen.endswith(runner.GREETING):
            seen = seen[-len(runner.GREETING) :] + self._read(1)

    def describe(self, packages: Sequence[str]) -> dict[str, Any]:
        found = self._ask("describe", [list(packages)], START_SECONDS)
        if not isinstance(found, dict):
            raise self._lost(Verdict.CRASH, "the remote's reply makes no sense")
        return {"command": self.command, **found}

    def call(self, source: str, function: str, *arguments: Any, is_first: bool = False) -> Any:
        return self._ask("call", [source, function, arguments, None], START_SECONDS * is_first)

    def load(self, source: str, function: str, *arguments: Any) -> Callable[..., Any]:
        """For a function that returns a function, which stays there."""
        self._ask("call", [source, function, arguments, number := next(self._numbers)])

        def run(*arrays: Any) -> Any:
            return self._ask("run", [number, arrays])

        weakref.finalize(run, self._unused.append, number)
        return run

    def _ask(self, method: str, arguments: list[Any], grace: float = 0.0) -> Any:
        self._allow(self._timeout + grace)
        unused = [self._unused.pop() for _ in range(len(self._unused))]
        # It gives up a little later than this side does, so that a hang is not taken for a crash.
        self._write(
            runner.encode({"method": method, "arguments": arguments, "forget": unused, "seconds": self._seconds + 5})
        )
        try:
            match runner.decode(self._read):
                case {"result": result}:
                    return result
                case {"error": str(kind), "message": str(message)} if kind.isidentifier():
                    raise type(kind, (RemoteError,), {})(message)
            problem = "it holds neither a result nor an error"
        except ValueError as error:
            problem = str(error)[:200]
        raise self._lost(Verdict.CRASH, f"the remote's reply makes no sense: {problem}")

    def _allow(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds

    def _wait_for(self, readable: list[int], writable: list[int]) -> None:
        left = self._deadline - time.monotonic()
        if left <= 0 or not any(select.select(readable, writable, [], left)):
            raise self._lost(Verdict.TIMEOUT, f"no answer from the remote after {self._seconds:g} s")

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            self._wait_for([], [self._requests])
            try:
                rest = rest[os.write(self._requests, rest[:_CHUNK]) :]
            except BrokenPipeError:
                raise self._ended() from None

    def _read(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            self._wait_for([self._replies], [])
            if not (more := os.read(self._replies, min(_CHUNK, count - len(data)))):
                raise self._ended()
            data += more
        return bytes(data)

    def _ended(self) -> BackendLost:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        status = self._process.returncode
        # A shell tells of a signal in this way.
        status = 128 - status if status and 128 < status < 192 else status
        return self._lost(Verdict.CRASH, cause_of_death("the remote", status))

    def _lost(self, verdict: Verdict, cause: str) -> BackendLost:
        self.close()
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        return BackendLost.with_output(verdict, cause, self._output.read().decode(errors="replace").replace(">>> ", ""))


def _end(process: "subprocess.Popen[bytes]") -> None:
    for pipe in filter(None, (process.stdin, process.stdout)):
        pipe.close()
    process.kill()
    process.wait()
