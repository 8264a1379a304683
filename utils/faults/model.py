"""A kernel call as a fault sees it, and what a fault is."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from lowering_tests.backends.interpreter.dtypes import is_float, widen
from lowering_tests.backends.interpreter.quantized_values import QuantizedArray
from lowering_tests.backends.interpreter.registry import Kernel
from lowering_tests.common import opnames

#: Marks the name of an `aten::` op that is called on a quantized tensor, which is another kernel.
QUANTIZED = "[quantized]"
#: Batch and instance norm write to these, though most of their schemas do not say so.
RUNNING_STATISTICS = ("running_mean", "running_var")


@dataclass
class Call:
    """Arguments are attributes under their schema names. The first two are also `x` and `y`."""

    overload: torch._ops.OpOverload
    kernel: Kernel
    arguments: dict[str, Any]
    on_quantized: bool = False
    #: How many times the compiled graph has been called before.
    number: int = 0
    #: The written arguments as the latest `run` left them.
    writes: dict[str, Any] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        try:
            return self.arguments[self._key(name)]
        except KeyError:
            raise AttributeError(name) from None

    def _key(self, name: str) -> str:
        return list(self.arguments)["xy".index(name)] if name in ("x", "y") else name

    def get(self, name: str) -> Any:
        return self.arguments.get(name)

    @property
    def suffix(self) -> str:
        return QUANTIZED if self.on_quantized and self.overload.namespace == "aten" else ""

    @property
    def in_place(self) -> bool:
        alias = self.overload._schema.arguments[0].alias_info
        return bool(alias and alias.is_write) and torch.Tag.inplace_view not in self.overload.tags

    def having(self, /, **changes: Any) -> "Call":
        arguments = self.arguments | {self._key(name): value for name, value in changes.items()}
        return Call(self.overload, self.kernel, arguments, self.on_quantized, self.number)

    def copies_of_written(self) -> dict[str, Any]:
        written = [*RUNNING_STATISTICS, *([self._key("x")] if self.in_place else [])]
        return {name: copy.deepcopy(self.get(name)) for name in written if self.get(name) is not None}

    def run(self, /, **changes: Any) -> Any:
        """The right result for these arguments. It writes to copies, so that a fault may run the kernel twice."""
        changed = self.having(**changes)
        self.writes = changed.copies_of_written()
        arguments = changed.arguments | self.writes
        by_name = {each.name for each in self.overload._schema.arguments if each.kwarg_only}
        positional = [value for name, value in arguments.items() if name not in by_name]
        result = self.kernel(*positional, **{name: value for name, value in arguments.items() if name in by_name})
        return map_leaves(result, lambda leaf: np.asarray(leaf) if isinstance(leaf, np.generic) else leaf)


#: Gives the faulty result, or None where the fault does not strike.
Effect = Callable[[Call], Any]


@dataclass(frozen=True)
class Fault:
    family: str
    #: An op, or one overload of it.
    target: str
    name: str
    effect: Effect = field(compare=False)
    #: Makes calls that may trigger the fault out of any call. A fault that has this counts only if one of them does.
    provoke: Callable[[Call], Iterable[Call]] | None = field(default=None, compare=False)
    #: Whether a backend with this fault would plausibly raise. Otherwise an exception is a slip in the fault itself.
    may_raise: bool = False

    def __str__(self) -> str:
        return f"{self.target}: {self.name}"


def op_of(call: Call) -> str:
    return opnames.canonical(call.overload._schema.name).removeprefix("aten::") + call.suffix


def overload_of(call: Call) -> str:
    return f"{call.overload._schema.name.removeprefix('aten::')}.{call.overload._overloadname}{call.suffix}"


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    return [map_leaves(item, change) for item in value] if isinstance(value, list | tuple) else change(value)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def aftermath(call: Call, effect: Effect = Call.run) -> tuple[Any, Mapping[str, Any]] | None:
    """The result under `effect`, and what it writes to arguments; None if it does not strike."""
    call = call.having()
    result = effect(call)
    if result is None:
        return None
    if isinstance(result, Unwritten):
        return result.value, {name: call.arguments[name] for name in call.writes}
    result = map_leaves(result, lambda leaf: np.asarray(leaf) if isinstance(leaf, np.generic) else leaf)
    return result, call.writes | ({next(iter(call.arguments)): result} if call.in_place else {})


@dataclass
class Unwritten:
    """A result that leaves the call's arguments as they were."""

    value: Any


def alike(one: Any, other: Any, rtol: float = 0.0) -> bool:
    """Whether two results of a kernel agree. This only steers the trial: the oracle decides what is caught."""
    ours, theirs = list(leaves(one)), list(leaves(other))
    return len(ours) == len(theirs) and all(_alike(*pair, rtol) for pair in zip(ours, theirs, strict=True))


def _alike(one: Any, other: Any, rtol: float) -> bool:
    if isinstance(one, dict):
        return all(alike(one[name], other[name], rtol) for name in one.keys() & other.keys())
    if isinstance(one, QuantizedArray):
        return isinstance(other, QuantizedArray) and _alike(vars(one), vars(other), rtol)
    one, other = np.asarray(one), np.asarray(other)
    if (one.shape, one.dtype) != (other.shape, other.dtype):
        return False
    if rtol and one.dtype != object and is_float(one.dtype):
        return np.allclose(widen(one), widen(other), rtol, rtol / 100, equal_nan=True)
    return one.tobytes() == other.tobytes()
