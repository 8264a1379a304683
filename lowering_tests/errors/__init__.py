"""The exceptions that cross the package's stages."""

import difflib
from collections.abc import Iterable

from lowering_tests.errors.masking import SECRETS


class UsageError(Exception):
    """The user asked for something that cannot be done. Shown without a traceback; exit code 2."""

    def __init__(self, message: object = "", *more: object) -> None:
        super().__init__(SECRETS.masked(message), *more)


#: Ends the message of a refusal that is the adapter's own. The vendor was never called, so no script can show it.
NOT_IN_NUMPY = "since NumPy has no such type"


class Unsupported(Exception):
    """Raised by a backend that declines a graph."""


class StrayWrite(Exception):
    """The backend has written outside the memory of a tensor."""


class CaptureError(Exception):
    """Trace, script or export cannot take the module."""


class CheckFailed(AssertionError):
    """A check did not pass. The message says everything, so no harness frames are shown with it."""


class BackendFailed(CheckFailed):
    """The backend failed a check, and there is nothing to say beyond its record."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that lists near matches, with a leading space; empty if there are none."""
    matches = difflib.get_close_matches(word, sorted(choices), n=4)
    return f" Did you mean {', '.join(matches)}?" if matches else ""


def summarize(error: BaseException, limit: int = 600) -> str:
    """An exception as `Type: message`, cut to a length that fits a record."""
    # Before the cut, which could leave half of a secret.
    text = SECRETS.masked(f"{type(error).__name__}: {str(error).strip()}")
    return text if len(text) <= limit else f"{text[: limit // 2]} [...] {text[-limit // 2 :]}"


def is_python_error(error: BaseException) -> bool:
    """Whether the exception is one by which Python itself says that a program is wrong."""
    # Libraries derive their refusals from these two, so only the plain ones count.
    plain = type(error) in (TypeError, KeyError)
    return plain or isinstance(error, NameError | AttributeError | ImportError | SyntaxError | RecursionError)
