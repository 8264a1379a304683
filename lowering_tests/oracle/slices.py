"""Judges a large case slice by slice. A budget takes several float64 copies of whatever it is derived for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from lowering_tests.graph.tensors import describe, identical, is_plain, tensors_in
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation, Judgement
from lowering_tests.oracle.rounding import is_inexact

_ELEMENTS_AT_ONCE = 2**19


class _NotSeparable(Exception):
    """A slice of the inputs does not give that slice of the results."""


class SlicedExpectation(Expectation):
    """Eager has to show, for each slice, that it is independent of the others. Otherwise it takes the whole."""

    def _judge(
        self, results: Sequence[Any], tolerance: Tolerance, also_right: Sequence[Any], is_capture: bool
    ) -> Judgement:
        alike = list(map(describe, results)) == list(map(describe, self.expected))
        if alike and not also_right and self._has_floats and not all(map(identical, results, self.expected)):
            for dim in self._dims():
                try:
                    return self._judge_along(dim, results, tolerance, is_capture)
                except _NotSeparable:
                    continue
        return super()._judge(results, tolerance, also_right, is_capture)

    def _weakness(self, tolerance: Tolerance, only: int | None) -> str:
        """One slice in which zeros would not pass shows that they would not in the whole."""
        for dim in self._dims() if self._has_floats else ():
            try:
                if not all(part.weakness(tolerance, only) for _, part in self._parts(dim)):
                    return ""
            except _NotSeparable:
                continue
        return super()._weakness(tolerance, only)

    @property
    def _has_floats(self) -> bool:
        """Integers have no budget."""
        return any(map(is_inexact, tensors_in(list(self.values.values()))))

    def _dims(self) -> list[int]:
        if not all(map(is_plain, self.expected)) or not all(map(self.has_one_answer, range(len(self.expected)))):
            return []
        shape, outputs = self._largest.shape, self.expected[: len(self.program.outputs)]
        return [dim for dim, size in enumerate(shape) if size > 1 and all(self._spans(each, dim) for each in outputs)]

    @property
    def _largest(self) -> Tensor:
        return max(self.inputs, key=torch.numel)

    def _spans(self, tensor: Tensor, dim: int) -> bool:
        return tensor.dim() > dim and tensor.shape[dim] == self._largest.shape[dim]

    def _cut(self, tensors: Sequence[Tensor], dim: int, start: int) -> list[Tensor]:
        length = min(self._step_along(dim), self._largest.shape[dim] - start)
        return [each.narrow(dim, start, length).clone() if self._spans(each, dim) else each for each in tensors]

    def _step_along(self, dim: int) -> int:
        return max(1, _ELEMENTS_AT_ONCE * self._largest.shape[dim] // self._largest.numel())

    def _parts(self, dim: int) -> Iterator[tuple[int, Expectation]]:
        given = self.expected[: len(self.expected) - len(self.program.state)]
        for start in range(0, self._largest.shape[dim], self._step_along(dim)):
            part = Expectation(self.program, self._cut(self.inputs, dim, start), self._cut(given, dim, start))
            if part.capture_problem:
                raise _NotSeparable
            yield start, part

    def _judge_along(self, dim: int, results: Sequence[Tensor], tolerance: Tolerance, is_capture: bool) -> Judgement:
        """It stops at the first slice that is wrong."""
        total = Judgement()
        for start, part in self._parts(dim):
            found = part.judge(self._cut(results, dim, start), tolerance, is_capture=is_capture)
            if found.budget_used is not None:
                total.budget_used = max(total.budget_used or 0.0, found.budget_used)
            total.doubts += found.doubts
            for symptom in found.symptoms:
                shift = start * self._spans(results[symptom.position], dim)
                index = tuple(each + shift if axis == dim else each for axis, each in enumerate(symptom.index))
                total.symptoms.append(replace(symptom, index=index, detail=f"in one slice {symptom.detail}"))
            if total.symptoms:
                break
        return total
