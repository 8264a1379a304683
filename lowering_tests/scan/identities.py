"""Tells whether two failures of a scan are one finding, and names it.

The engine's symptom and cause come first. A wrong value with no cause, a crash or a hang says too little, and is also
known by the marks that survive shrinking: the ways in which the program differs from the scan's simplest one.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.capture import Subject
from lowering_tests.common.verdicts import Verdict
from lowering_tests.graph.tensors import dtype_name
from lowering_tests.records.record import CAUSE_SEPARATOR
from lowering_tests.scan.tensors import TensorSpec

#: By name, such as `ceil_mode` or `x.layout`. The value is the kind (`channels_last`), or empty if any will do.
Marks = dict[str, str]

SAYS_TOO_LITTLE = (Verdict.MISMATCH, Verdict.CRASH, Verdict.TIMEOUT)


def marks(values: Mapping[str, Any], simplest: Mapping[str, Any], names: Iterable[str]) -> Marks:
    return dict(mark for name in names for mark in _marks(name, values[name], simplest.get(name)))


def _marks(name: str, value: Any, simplest: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, TensorSpec) and isinstance(simplest, TensorSpec):
        ours, plain = _aspects(value), _aspects(simplest)
        yield from ((f"{name}.{aspect}", kind) for aspect, kind in ours.items() if kind != plain[aspect])
    elif isinstance(value, tuple) and isinstance(simplest, tuple) and _specs(value) and len(value) == len(simplest):
        for item, plain_item in zip(value, simplest, strict=True):
            yield from _marks(name, item, plain_item)
    elif repr(value) != repr(simplest):
        yield name, _kind(value)


def _aspects(spec: TensorSpec) -> Marks:
    return {
        "dtype": dtype_name(spec.dtype),
        "layout": spec.layout,
        "values": spec.values.name.partition("(")[0],
        "rank": str(spec.ndim),
        "empty": "" if 0 in spec.shape else "no",
    }


def _kind(value: Any) -> str:
    """Names tend to select different code; numbers of one sign tend to go through the same."""
    if isinstance(value, str | torch.dtype):
        return str(value).removeprefix("torch.")
    negative = any(isinstance(item, int | float) and item < 0 for item in pytree.tree_leaves(value))
    return "negative" if negative else ""


def _specs(value: Any) -> list[TensorSpec]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, TensorSpec)]


def longest_dim(subjects: Iterable[Subject]) -> int:
    return max((size for subject in subjects for tensor in subject.tensors for size in tensor.shape), default=0)


@dataclass
class Identity:
    symptom: str
    marks: Marks
    longest_dim: int = 0
    #: Empty if no cause was found, or none was looked for.
    causes: Sequence[str] = ()

    def explains(self, other: "Identity") -> bool:
        if self.causes and other.causes and not _parts(self.causes) & _parts(other.causes):
            return False
        if not self.symptom.startswith(SAYS_TOO_LITTLE):
            return self.symptom == other.symptom
        if not self.marks:
            # Then it lies in the sizes, and says nothing about smaller programs.
            return self.symptom == other.symptom and other.longest_dim >= self.longest_dim
        # One dropped argument gives a wrong shape here, and wrong values there.
        if self.symptom != other.symptom and not all(each.symptom.startswith("mismatch") for each in (self, other)):
            return False
        return all(name in other.marks and kind in ("", other.marks[name]) for name, kind in self.marks.items())

    @property
    def label(self) -> str:
        return ",".join(f"{name}={kind}" if kind else name for name, kind in sorted(self.marks.items())) or "any"


def _parts(causes: Sequence[str]) -> set[str]:
    return {part for cause in causes for part in cause.split(CAUSE_SEPARATOR)}
