"""A narrower type in which a backend says that it computes float32 graphs."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.graph.program import Program, call_target, run_nodes
from lowering_tests.graph.tensors import copy_tensors, is_plain, tensors_in, whole_storage


@dataclass(frozen=True)
class Precision:
    #: The types that have its number of digits, and its range.
    digits: torch.dtype = torch.float32
    range: torch.dtype = torch.float32

    def covers(self, dtype: torch.dtype | None) -> bool:
        """Whether values of this type are computed, and summed, with no more than its digits."""
        return self != FULL and dtype in (torch.float32, torch.float16, self.digits)

    def inner(self, dtype: torch.dtype) -> torch.dtype:
        """The type whose rounding applies to a result of this one."""
        return self.digits if self.covers(dtype) else dtype

    def rounded(self, value: Any) -> Any:
        """A float32 tensor or a Python float with its digits, whatever its size. Anything else stays."""
        if type(value) is float:
            return self.rounded(torch.tensor(value, dtype=torch.float32)).item()
        if self == FULL or not is_plain(value) or value.dtype != torch.float32:
            return value
        fraction, exponent = value.frexp()
        return (fraction.to(self.digits).double() * 2.0 ** exponent.double()).float()

    def changes(self, value: Any) -> bool:
        return (rounded := self.rounded(value)) is not value and bool((rounded != value).any())

    def emulated(self, program: Program, inputs: Sequence[Tensor]) -> list[Any] | None:
        """The results if every value is held in it, overflow and underflow included. None if that raises."""
        start = program.initial_values(inputs)
        values = dict(zip(start, copy_tensors(start.values(), lambda each: self._held(each).clone()), strict=True))

        def step(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
            numbers = map_aggregate((args, kwargs), lambda each: self._held(each) if type(each) is float else each)
            result = call_target(node, list(numbers[0]), dict(numbers[1]))
            for memory in map(whole_storage, filter(is_plain, tensors_in(result))):
                memory.copy_(self._held(memory))
            return result

        with contextlib.suppress(RuntimeError, IndexError), torch.random.fork_rng(devices=[]):
            run_nodes(program.calls, values, step)
            return program.results(values)
        return None

    def _held(self, value: Any) -> Any:
        if type(value) is float:
            # A number may be a setting, such as a scale that decides a shape, so only its range counts.
            limits = torch.finfo(self.range)
            return value if limits.tiny <= abs(value) <= limits.max else self._held(torch.tensor(value)).item()
        return self.rounded(value).to(self.range).float() if value.dtype == torch.float32 else value


FULL = Precision()
BY_NAME = {
    None: FULL,
    "float16": Precision(torch.float16, torch.float16),
    "bfloat16": Precision(torch.bfloat16, torch.bfloat16),
    "tf32": Precision(torch.float16, torch.float32),
}
