"""A backend whose process or machine has died or hangs."""

import signal

from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors.masking import SECRETS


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
        return cls(verdict, "\n".join([f"{cause}; its last output:", *lines]) if lines else cause)


def cause_of_death(who: str, status: int | None) -> str:
    if status is None:
        return f"{who} closed its connection"
    if status >= 0:
        return f"{who} exited with status {status}"
    names = {each.value: each.name for each in signal.Signals}
    hint = ", as the system does when memory runs out" if -status == signal.SIGKILL else ""
    return f"{who} was killed by {names.get(-status, f'signal {-status}')}{hint}"
