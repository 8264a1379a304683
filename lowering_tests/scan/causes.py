"""Tells whether two failures have one cause.

An exception or a refusal is known by its message. A wrong value, a crash or a hang says too little for that, and is
also known by the traits that survive shrinking: the ways in which the program differs from the scan's simplest one.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.capture import Subject
from lowering_tests.engine.case import Result
from lowering_tests.engine.wording import problem_text
from lowering_tests.graph.tensors import dtype_name
from lowering_tests.scan.tensors import TensorSpec
from lowering_tests.verdicts import Verdict

#: By name, such as `ceil_mode` or `x.layout`. The value is the kind (`channels_last`), or empty if any will do.
Traits = dict[str, str]

SAYS_TOO_LITTLE = (Verdict.MISMATCH, Verdict.CRASH, Verdict.TIMEOUT)
_PARTICULARS = re.compile(r"\[[^\[\]]*\]|\([-\d, ]*\)|\{[^{}]*\}|0x[\da-f]+|-?\d[\d.e+-]*")


def symptom(result: Result) -> str:
    """The verdict and the message's start, without the sizes and values of this one program."""
    lines = problem_text(result).splitlines() or [""]
    text = lines[0].partition(";")[0] if result.verdict in SAYS_TOO_LITTLE else lines[0]
    text = re.sub(r"(#\W*)+", "# ", _PARTICULARS.sub("#", text))
    return " ".join([result.verdict, text[:200], *(line for line in lines if line.startswith("(raised at"))])


def traits(values: Mapping[str, Any], simplest: Mapping[str, Any], names: Iterable[str]) -> Traits:
    return dict(trait for name in names for trait in _traits(name, values[name], simplest.get(name)))


def _traits(name: str, value: Any, simplest: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, TensorSpec) and isinstance(simplest, TensorSpec):
        ours, plain = _aspects(value), _aspects(simplest)
        yield from ((f"{name}.{aspect}", kind) for aspect, kind in ours.items() if kind != plain[aspect])
    elif isinstance(value, tuple) and isinstance(simplest, tuple) and _specs(value) and len(value) == len(simplest):
        for item, plain_item in zip(value, simplest, strict=True):
            yield from _traits(name, item, plain_item)
    elif repr(value) != repr(simplest):
        yield name, _kind(value)


def _aspects(spec: TensorSpec) -> Traits:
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
class Cause:
    symptom: str
    traits: Traits
    longest_dim: int = 0

    def explains(self, other: "Cause") -> bool:
        if not self.symptom.startswith(SAYS_TOO_LITTLE):
            return self.symptom == other.symptom
        if not self.traits:
            # Then it lies in the sizes, and says nothing about smaller programs.
            return self.symptom == other.symptom and other.longest_dim >= self.longest_dim
        # One dropped argument gives a wrong shape here, and wrong values there.
        if self.symptom != other.symptom and not all(each.symptom.startswith("mismatch") for each in (self, other)):
            return False
        return all(name in other.traits and kind in ("", other.traits[name]) for name, kind in self.traits.items())

    @property
    def label(self) -> str:
        return ",".join(f"{name}={kind}" if kind else name for name, kind in sorted(self.traits.items())) or "any"
