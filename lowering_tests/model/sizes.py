"""Inputs for the dynamic dimensions of an exported program: at both ends of their ranges, and between."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram

from lowering_tests.engine.request import resampled
from lowering_tests.errors import CaptureError, summarize
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import describe

# Every activation is held in memory, so an input may grow to this many elements, or to this many times the example.
_MOST_ELEMENTS, _MOST_GROWTH = 2**12, 64


class Sizes:
    def __init__(self, exported: ExportedProgram, program: Program, example: Sequence[torch.Tensor]) -> None:
        self._program, self._example = program, example
        inputs = (node for node in exported.graph.nodes if node.name in exported.graph_signature.user_inputs)
        values = (node.meta["val"] for node in inputs if node.op == "placeholder")
        #: Each size is a number, or a SymPy expression.
        self._shapes: list[list[Any]] = [
            [size.node.expr if isinstance(size, torch.SymInt) else size for size in value.shape]
            for value in filter(torch.is_tensor, values)
        ]
        self._at_example = self._solved(example)
        self._ranges = {symbol: exported.range_constraints[symbol] for symbol in self._at_example}
        self.warnings: list[str] = []

    def _solved(self, inputs: Sequence[torch.Tensor]) -> dict[Any, int]:
        """A dimension is a multiple of one symbol, plus a number."""
        found = {}
        for shape, tensor in zip(self._shapes, inputs, strict=True):
            for size, actual in zip(shape, tensor.shape, strict=False):
                for symbol in getattr(size, "free_symbols", ()):
                    found[symbol] = (actual - int(size.subs(symbol, 0))) // int(size.coeff(symbol))
        return found

    def _at(self, values: Mapping[Any, int]) -> list[list[int]]:
        return [[size if type(size) is int else int(size.subs(values)) for size in shape] for shape in self._shapes]

    def insist_on(self, inputs: Sequence[torch.Tensor]) -> None:
        values = self._solved(inputs)
        # Export gives 2 for the lower end of a range that it takes to hold for 1 too.
        inside = all(min(each.lower, 1) <= values[name] <= each.upper for name, each in self._ranges.items())
        if not inside or self._at(values) != [list(tensor.shape) for tensor in inputs]:
            raise CaptureError(f"it was not exported for the sizes of the sample {describe(inputs)}")

    def further_inputs(self) -> Iterator[list[torch.Tensor]]:
        if not self._ranges:
            return
        low = {symbol: max(1, int(each.lower)) for symbol, each in self._ranges.items()}
        high = self._upper_ends()
        # Each at another part of its range, so that two dimensions are not always equal.
        middle = {
            symbol: low[symbol] + (high[symbol] - low[symbol]) * (position + 1) // (len(low) + 1)
            for position, symbol in enumerate(low)
        }
        seen = [self._at_example]
        for values in (low, high, middle):
            if values in seen:
                continue
            seen.append(values)
            inputs = list(map(_resized, self._example, self._at(values)))
            try:
                self._program.evaluate(inputs)
            except Exception as error:
                self.warnings.append(f"eager cannot run it on {describe(inputs)}: {summarize(error, 200)}")
            else:
                yield inputs

    def _upper_ends(self) -> dict[Any, int]:
        """A range with no end is tried at a few times the example."""
        example, bounded = self._at_example, {name for name, each in self._ranges.items() if each.upper < 2**62}
        stated = {name: int(self._ranges[name].upper) if name in bounded else 3 * example[name] + 1 for name in example}
        limits = [max(_MOST_ELEMENTS, _MOST_GROWTH * tensor.numel()) for tensor in self._example]
        ends = dict(stated)
        while any(math.prod(shape) > limit for shape, limit in zip(self._at(ends), limits, strict=True)):
            widest = max(ends, key=lambda name: ends[name] / max(1, example[name]))
            ends[widest] = max(example[widest], ends[widest] // 2)
        if any(ends[name] != stated[name] for name in bounded):
            self.warnings.append(
                f"its largest inputs, {self._at(stated)}, are over {_MOST_GROWTH} times the example, so it is tried up "
                f"to {self._at(ends)}. Give a sample to try larger ones"
            )
        return ends


def _resized(example: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Integers are stretched, so that a mask keeps its padding on the same side, and positions still rise."""
    if example.is_floating_point() or not example.numel():
        return resampled(example, shape)
    for dim, size in enumerate(shape):
        example = example.index_select(dim, torch.arange(size) * example.shape[dim] // max(1, size))
    return example
