"""The exceptions that cross the package's stages."""

import difflib
import signal
from collections.abc import Iterable

from lowering_tests.masking import SECRETS
from lowering_tests.verdicts import Verdict


class UsageError(Exception):
    """The user asked for something that cannot be done. Shown without a traceback; exit code 2."""

    def __init__(self, message: object = "", *more: object) -> None:
        super().__init__(SECRETS.masked(message), *more)


class Unsupported(Exception):
    """Raised by a backend that declines a graph."""


class BackendLost(Exception):
    """The process or the machine that the backend runs in has died or hangs."""

    def __init__(self, verdict: Verdict, message: str) -> None:
        super().__init__(message)
        self.verdict = verdict

    @classmethod
    def with_output(cls, verdict: Verdict, cause: str, output: str) -> "BackendLost":
        """With the end of what the process printed, and the innermost frames if Python dumped its stack."""
        native, _, python = SECRETS.masked(output).partition("Fatal Python error")
        frames = [line for line in python.splitlines() if line.startswith("  File")][:3]
        lines = [line[:300] for line in (*native.strip().splitlines()[-12:], *frames)]
        return cls(verdict, "\n".join([cause + "; its last output:" * bool(lines), *lines]))


class CaptureError(Exception):
    """Trace, script or export cannot take the module."""


class CheckFailed(AssertionError):
    """A check did not pass. The message says everything, so no harness frames are shown with it."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that lists near matches, with a leading space; empty if there are none."""
    matches = difflib.get_close_matches(word, sorted(choices), n=4)
    return f" Did you mean {', '.join(matches)}?" if matches else ""


def summarize(error: BaseException, limit: int = 600) -> str:
    """An exception as `Type: message`, cut to a length that fits a record."""
    # Before the cut, which could leave half of a secret.
    text = SECRETS.masked(f"{type(error).__name__}: {str(error).strip()}")
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def cause_of_death(who: str, status: int | None) -> str:
    if status is None:
        return f"{who} closed its connection"
    if status >= 0:
        return f"{who} exited with status {status}"
    names = {each.value: each.name for each in signal.Signals}
    hint = ", as the system does when memory runs out" if -status == signal.SIGKILL else ""
    return f"{who} was killed by {names.get(-status, f'signal {-status}')}{hint}"


def is_slip(error: BaseException) -> bool:
    """Whether the exception is one by which Python itself says that a program is wrong."""
    # Libraries derive their refusals from these two, so only the plain ones count.
    plain = type(error) in (TypeError, KeyError)
    return plain or isinstance(error, NameError | AttributeError | ImportError | SyntaxError | RecursionError)


class BackendFailed(CheckFailed):
    """The backend failed a check, and there is nothing to say beyond its record."""
