"""Every use of Hypothesis.

Its public API ends a search at the first failure, cannot shrink an example of the caller's choosing, and mixes in
constants from whichever modules are loaded, so that a seed alone does not fix the examples. Hence the internals.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, TypeVar

import hypothesis
from hypothesis.control import BuildContext
from hypothesis.errors import StopTest, UnsatisfiedAssumption
from hypothesis.internal.conjecture.data import ConjectureData, ConjectureResult, Status
from hypothesis.internal.conjecture.engine import ConjectureRunner, RunIsComplete
from hypothesis.internal.conjecture.providers import HypothesisProvider
from hypothesis.internal.constants_ast import Constants
from hypothesis.internal.escalation import InterestingOrigin

from lowering_tests.scan.spaces import Chooser, Discarded

T = TypeVar("T")
Choices = Sequence[Any]

_UNIFORM_UP_TO = 4096
_FAILS = InterestingOrigin.from_exception(AssertionError())


class StopShrinking(Exception):
    """Raised by the caller's test once it has spent its budget."""


class _Provider(HypothesisProvider):
    """Draws small ranges evenly, where Hypothesis favours their ends."""

    _local_constants = Constants()

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **more: Any) -> int:
        if min_value is None or max_value is None or max_value - min_value > _UNIFORM_UP_TO or more.get("weights"):
            return super().draw_integer(min_value, max_value, **more)
        assert self._random is not None
        return self._random.randint(min_value, max_value)


class _DataChooser(Chooser):
    def __init__(self, data: ConjectureData) -> None:
        super().__init__()
        self._data = data

    def index(self, count: int) -> int:
        return self._data.draw_integer(0, count - 1)

    def from_strategy(self, strategy: Any) -> Any:
        try:
            with BuildContext(self._data, wrapped_test=self.from_strategy):
                return self._data.draw(strategy)
        except UnsatisfiedAssumption:
            raise Discarded("a strategy's assumption rules it out") from None

    @contextlib.contextmanager
    def unit(self) -> Iterator[None]:
        self._data.start_span(1)
        try:
            yield
        finally:
            self._data.stop_span()


def sample(walk: Callable[[Chooser], T], random: Random | None) -> tuple[T, Choices]:
    """What `walk` makes of random choices, and those choices. With no generator, it gets the simplest ones."""
    data = ConjectureData(random=random or Random(0), provider=_Provider, suffix="fresh" if random else "simplest")
    try:
        return walk(_DataChooser(data)), data.choices
    except StopTest:
        raise Discarded("a strategy's filter rules it out") from None


def shrink(failure_of: Callable[[Chooser], T | None], choices: Choices) -> T | None:
    """What `failure_of` returns for the simplest choices that still fail. None if not even `choices` fail."""
    failures: dict[Choices, T] = {}

    def test(data: ConjectureData) -> None:
        try:
            failure = failure_of(_DataChooser(data))
        except Discarded:
            data.mark_invalid()
        if failure is not None:
            failures[data.choices] = failure
            data.mark_interesting(_FAILS)

    settings = hypothesis.settings(
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
        backend="hypothesis",
    )
    # Its own limits include one on time, which would make the result depend on the machine.
    runner = ConjectureRunner(test, settings=settings, random=Random(0), ignore_limits=True)
    runner.provider = _Provider
    with contextlib.suppress(StopShrinking, RunIsComplete):
        start = runner.cached_test_function(choices)
        if isinstance(start, ConjectureResult) and start.status == Status.INTERESTING:
            runner.shrink(start, lambda result: result.status == Status.INTERESTING)
    simplest = runner.interesting_test_cases.get(_FAILS)
    return failures[simplest.choices] if simplest else None
