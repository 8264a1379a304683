"""Where the time of each check has gone."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import torch

from lowering_tests.engine.case import Case

_by_case: WeakKeyDictionary[Case, dict[str, float]] = WeakKeyDictionary()


def seconds_of(case: Case) -> dict[str, float]:
    """By stage. Adding to it charges the case."""
    return _by_case.setdefault(case, defaultdict(float))


@contextlib.contextmanager
def timed(seconds: dict[str, float], stage: str) -> Iterator[None]:
    started = time.perf_counter()
    try:
        with torch.no_grad():
            yield
    finally:
        seconds[stage] += time.perf_counter() - started
