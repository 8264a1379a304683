"""Further calls through one compile, for an answer that is replayed and for a race."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from lowering_tests.graph.tensors import as_tensor, describe, identical, is_plain
from lowering_tests.lowering.job import Job, Outcome, Stray


def repeat_calls(job: Job, run: Callable[[Sequence[torch.Tensor]], list[Any]], outcome: Outcome) -> None:
    """Sums may legally come out in another order each time, so the furthest result is kept for the oracle to judge."""
    count = len(job.input_sets)
    for number in range(count, count + job.repeats):
        index = number % count
        for position, (first, later) in enumerate(zip(outcome.results[index], run(job.input_sets[index]), strict=True)):
            if identical(first, later):
                continue
            known, distance = outcome.strays.get((index, position)), change_between(as_tensor(first), as_tensor(later))
            if known is None or distance > known.distance:
                outcome.strays[index, position] = Stray(number + 1, later, distance)


def change_between(one: torch.Tensor, other: torch.Tensor) -> float:
    """The largest change of an element, against its own size and the typical one."""
    if describe(one) != describe(other) or not is_plain(one) or not is_plain(other):
        return math.inf
    one, other = (each.to(torch.complex128 if each.is_complex() else torch.float64) for each in (one, other))
    sizes = one.abs().nan_to_num(0.0, 0.0)
    change = ((one - other).abs() / (sizes + sizes.mean())).nan_to_num(math.inf, math.inf)
    return change.where((one != other) & ~(one.isnan() & other.isnan()), 0.0).max().item()
