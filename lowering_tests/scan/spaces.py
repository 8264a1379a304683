"""Draws a value from a space, and walks through every value of a small one.

A list or range is a choice, simplest first. A tuple, dict or tensor is drawn item by item. A function is called with
the earlier values that its parameters name, and returns a space. Anything else but a Hypothesis strategy is itself.
"""

import contextlib
import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from lowering_tests.scan.tensors import TensorSpec


class Discarded(Exception):
    """The program is invalid, and says nothing about the backend. The message is the reason."""


class NotEnumerable(Exception):
    """The space holds a Hypothesis strategy."""


class Chooser:
    """Makes the given choices, and then the simplest ones."""

    def __init__(self, prefix: Sequence[int] = ()) -> None:
        self._prefix = prefix
        self.made: list[int] = []
        self.counts: list[int] = []

    def index(self, count: int) -> int:
        position = len(self.made)
        self.made.append(self._prefix[position] if position < len(self._prefix) else 0)
        self.counts.append(count)
        return self.made[-1]

    def from_strategy(self, strategy: Any) -> Any:
        raise NotEnumerable

    def unit(self) -> contextlib.AbstractContextManager[None]:
        """Marks choices that belong together, so that a shrinker can simplify them in one step."""
        return contextlib.nullcontext()


def _is_strategy(space: Any) -> bool:
    strategies = sys.modules.get("hypothesis.strategies")
    return strategies is not None and isinstance(space, strategies.SearchStrategy)


def call_with(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    """Passes the values that the function's parameters name."""
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        if name not in values and parameter.default is parameter.empty:
            raise TypeError(f"a function asks for {name}, but the names declared before it are: {', '.join(values)}")
    return function(**{name: values[name] for name in parameters if name in values})


def draw(space: Any, chooser: Chooser, earlier: Mapping[str, Any]) -> Any:
    def part(inner: Any) -> Any:
        return draw(inner, chooser, earlier)

    if isinstance(space, list | range):
        if not space:
            raise Discarded("a choice has no options")
        return part(space[chooser.index(len(space)) if len(space) > 1 else 0])
    if isinstance(space, tuple):
        with chooser.unit():
            items = tuple(map(part, space))
        return type(space)(*items) if hasattr(space, "_fields") else items
    if isinstance(space, dict):
        return {key: part(item) for key, item in space.items()}
    if isinstance(space, TensorSpec):
        spec = TensorSpec(*map(part, (space.shape, space.dtype, space.values, space.layout)))
        spec.check()
        return spec
    if inspect.isfunction(space):
        return part(call_with(space, earlier))
    return chooser.from_strategy(space) if _is_strategy(space) else space


def walks(walk: Callable[[Chooser], object]) -> Iterator[Chooser]:
    """Each way in which `walk` can make its choices, simplest first, as the chooser that has just made them."""
    prefix: list[int] = []
    while True:
        chooser = Chooser(prefix)
        with contextlib.suppress(Discarded):
            walk(chooser)
        yield chooser
        prefix = list(chooser.made)
        while prefix and prefix[-1] + 1 == chooser.counts[len(prefix) - 1]:
            prefix.pop()
        if not prefix:
            return
        prefix[-1] += 1


def all_choices(walk: Callable[[Chooser], object], limit: int) -> list[list[int]] | None:
    """Every sequence of choices; None if there are more than `limit`, or if they cannot be listed."""
    found: list[list[int]] = []
    try:
        for chooser in walks(walk):
            # The product is exact for independent choices, and spares a large space's node file the walk.
            if len(found) == limit or math.prod(chooser.counts) > limit:
                return None
            found.append(chooser.made)
    except NotEnumerable:
        return None
    return found
