"""The one source of chance for a graph. It gives the same draws on every machine, which torch's generator does not."""

import random
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from lowering_tests.scan.spaces import Chooser, Discarded

T = TypeVar("T")


class Rng(Chooser):
    def __init__(self, *seed: object) -> None:
        super().__init__()
        self._random = random.Random(repr(seed))
        # NumPy promises that this generator's stream never changes.
        self._arrays = np.random.RandomState(self._random.getrandbits(32))

    def index(self, count: int) -> int:
        return int(self._random.random() * count)

    def from_strategy(self, strategy: Any) -> Any:
        raise Discarded("Hypothesis draws differently from one release to the next")

    def chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def among(self, options: Sequence[T]) -> T:
        if not options:
            raise Discarded("a choice has no options")
        return options[self.index(len(options))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self._random.random())

    def normal(self, shape: Sequence[int]) -> torch.Tensor:
        return torch.from_numpy(np.asarray(self._arrays.standard_normal(tuple(shape)), np.float32))

    def integers(self, low: int, high: int, shape: Sequence[int]) -> torch.Tensor:
        """From `low` up to, but not including, `high`."""
        return torch.from_numpy(np.asarray(self._arrays.randint(low, high, tuple(shape), np.int64)))
