"""Runs eager on calls that nobody has vouched for. Some of PyTorch's ops crash on arguments that they do not check."""

import contextlib
import faulthandler
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import NoReturn, TypeVar

import torch

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")
_PATIENCE_SECONDS = 60


def in_a_child(function: Callable[[_Item], _Answer], items: Sequence[_Item]) -> Iterator[_Answer | None]:
    """`map`, in a forked process. An item that raises, crashes or hangs gives None. Answers must be plain data."""
    done = 0
    while done < len(items):
        answers, sender = Pipe()
        child, dropped = _fork()
        if not child:
            answers.close()
            _serve(function, items[done:], sender)
        sender.close()
        try:
            if KeyboardInterrupt in dropped:
                raise KeyboardInterrupt
            with contextlib.suppress(EOFError, ConnectionError):
                while done < len(items) and answers.poll(_PATIENCE_SECONDS):
                    answer, done = answers.recv(), done + 1
                    yield answer
                    answers.send(None)
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            answers.close()
        if done < len(items):
            done += 1
            yield None


def _fork() -> tuple[int, list[type[BaseException]]]:
    """The child's id, and the exceptions that Python dropped in its hooks around the fork, where Ctrl-C often lands."""
    dropped: list[type[BaseException]] = []
    hook, sys.unraisablehook = sys.unraisablehook, lambda error: dropped.append(error.exc_type)
    try:
        # The child runs eager on one thread, and needs no lock that another thread of ours could hold.
        with warnings.catch_warnings(action="ignore"):
            return os.fork(), dropped
    finally:
        sys.unraisablehook = hook


def _serve(function: Callable[[_Item], object], items: Sequence[_Item], sender: Connection) -> NoReturn:
    try:
        faulthandler.disable()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        warnings.simplefilter("ignore")
        torch.set_num_threads(1)
        torch.set_grad_enabled(False)
        for item in items:
            try:
                answer = function(item)
            except Exception:
                answer = None
            sender.send(answer)
            # The caller may have found what it wanted.
            sender.recv()
    finally:
        os._exit(0)
