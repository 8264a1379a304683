"""How a result differs from the right one, as data."""

from dataclasses import dataclass
from enum import StrEnum

from lowering_tests.records.wording import without_particulars


class Kind(StrEnum):
    VALUES = "values"
    NON_FINITE = "non_finite"
    SHAPE = "shape"
    DTYPE = "dtype"
    LAYOUT = "layout"
    QUANTIZATION = "quantization"
    #: The wrong number of outputs, or one that is no tensor.
    STRUCTURE = "structure"
    #: A result that PyTorch leaves open lacks a property that every right one has.
    PROPERTY = "property"
    ACCEPTS_INVALID = "accepts_invalid"
    #: Quantized values are within a step, but lean to one side.
    BIAS = "bias"
    #: An output shares memory with an input, and eager's does not.
    ALIASING = "aliasing"
    #: A later call changed what an earlier one had returned.
    OVERWRITTEN = "overwritten"
    #: A write past the end of a tensor, or between its elements.
    STRAY_WRITE = "stray_write"
    #: A random op gave the same numbers twice.
    REPEATS = "repeats"
    #: It is within budget, and the user's own rule does not accept it.
    REJECTED = "rejected"


@dataclass(frozen=True)
class Symptom:
    kind: Kind
    #: What the backend gave and what is right: the worst element's value, or a shape, a type and so on.
    got: str = ""
    expected: str = ""
    #: What is wrong, for the kinds that have no pair of values to show.
    detail: str = ""
    #: Where the right value comes from.
    against: str = "eager"
    #: Which result, as `Program.results` orders them, and what messages call it.
    position: int = 0
    place: str = ""
    #: How many elements are wrong, of how many, and the index of the worst.
    wrong: int = 0
    total: int = 0
    index: tuple[int, ...] = ()
    #: The error that the worst element may have. None where it must be exact.
    allowed: float | None = None
    #: The largest error: in budgets for floats, and as it is for integers. None if it is no matter of degree.
    size: float | None = None

    #: For a missing property: a Python condition on `actual` and `expected` that every right result meets.
    condition: str = ""
    #: Statements that define any other names in the condition. They may read `outputs`, which are all the backend's.
    setup: tuple[str, ...] = ()

    @property
    def signature(self) -> str:
        """The same for two symptoms that differ only in sizes and values."""
        types = [self.got, self.expected] if self.kind == Kind.DTYPE else []
        return without_particulars(" ".join([self.kind, self.place, self.detail, *types]))

    def __str__(self) -> str:
        if self.total:
            which = "first" if self.allowed is None else "worst"
            text = f"{self.wrong} of {self.total} elements {self.detail}; {which} at {list(self.index)}: "
            text += f"got {self.got}, {self.against} {self.expected}"
            text += "" if self.allowed is None else f", allowed ±{self.allowed:.2g}"
        else:
            text = self.detail or f"{self.kind} is {self.got}, {self.against} {self.expected}"
        return self.place + text
