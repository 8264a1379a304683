"""A bound below the budget, at a small part of its cost. Most large results are settled by it.

It is the budget's own formula with parts left out: the float64 run, eager's own error, the noise of the weights, and
as many draws of the spread as the result does not need. A result that is over it still gets the whole budget.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from lowering_tests.graph.facts import facts
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.program import Program, Step, Values
from lowering_tests.graph.schema import is_custom
from lowering_tests.graph.tensors import are_large, describe, identical, is_plain, sample_of, tensors_in
from lowering_tests.oracle.budget import NEIGHBOUR_LIMIT, underflow
from lowering_tests.oracle.precision import FULL
from lowering_tests.oracle.reference import Reference
from lowering_tests.oracle.rounding import is_inexact, rounding_unit, units
from lowering_tests.oracle.traits import is_large

_TYPES = (torch.float32, torch.float16, torch.bfloat16)
# How far a result has to stand above the bound for it to stand above the budget too.
_CLEAR_OF_ZERO = 8


class Estimate:
    def __init__(self, reference: Reference, expected: Sequence[Any]) -> None:
        self._reference, self._expected = reference, expected
        self._draws = reference.rough_spreads()
        self._spreads: list[Tensor | None] = [None] * len(expected)
        self._has_drawn = False

    @classmethod
    def of(
        cls, program: Program, inputs: Sequence[Tensor], eager: Values, expected: Sequence[Any], call: Step
    ) -> "Estimate | None":
        """None for a small program, for one that only selects, and for one with more to allow for than slopes."""
        tensors = list(tensors_in(list(eager.values())))
        if not is_large(tensors) or are_large(expected[: len(program.outputs)]):
            return None
        are_usual = all(is_plain(each) and (each.dtype in _TYPES or not is_inexact(each)) for each in tensors)
        if (
            not are_usual
            or is_int8(program)
            or any(is_custom(node) and not facts(node).formula for node in program.ops)
        ):
            return None
        reference = Reference(program, inputs, eager, FULL, call, torch.float32)
        return cls(reference, expected) if reference.rounds and reference.is_smooth and not reference.forks else None

    def share_used(self, results: Sequence[Any]) -> float | None:
        """The largest error over its bound, if every result is within it."""
        shares = [0.0]
        for position, (got, expected) in enumerate(zip(results, self._expected, strict=True)):
            if identical(got, expected):
                continue
            if not self._covers(position) or not is_plain(got) or describe(got) != describe(expected):
                return None
            error = (got.float() - expected.float()).abs_()
            # NaN and infinities make it NaN, and are left to the budget.
            tries = (error.div(bound).max().item() for bound in self._bounds(position))
            if (share := next((each for each in tries if not each > 1), None)) is None or not share <= 1:
                return None
            shares.append(share)
        return max(shares)

    def rules_out_zeros(self, position: int) -> bool:
        """Whether most of the result is so far from zero that the budget cannot reach there."""
        if not self._covers(position):
            return False
        if not self._has_drawn:
            self._draw()
        sizes = self._expected[position].float().abs()
        return 2 * int((sizes > _CLEAR_OF_ZERO * self._bound(position)).sum()) > int(sizes.count_nonzero()) > 0

    def _covers(self, position: int) -> bool:
        expected = self._expected[position]
        return is_plain(expected) and expected.dtype in _TYPES and position not in self._reference.untouched

    def _bounds(self, position: int) -> Iterator[Tensor]:
        """Each is wider than the one before."""
        yield self._bound(position)
        while self._draw():
            yield self._bound(position)

    def _draw(self) -> bool:
        self._has_drawn = True
        if (spreads := next(self._draws, None)) is None:
            return False
        self._spreads = spreads
        return True

    def _bound(self, position: int) -> Tensor:
        expected = self._expected[position]
        epsilon = rounding_unit(expected.dtype)
        unit = expected.float().abs().mul_(epsilon + self._reference.drift_at(position))
        if (spread := self._spreads[position]) is not None:
            unit += spread
        sample = sample_of(unit)
        median = sample[sample > 0].median().nan_to_num(0.0, 0.0).item()
        unit += (unit * NEIGHBOUR_LIMIT).clamp_(min(epsilon, median), median)
        return unit.mul_(units(expected.dtype)).add_(underflow(expected.dtype))
