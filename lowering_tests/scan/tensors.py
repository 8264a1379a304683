"""Tensors as a scan declares and draws them. Elements are only made once a program is run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from lowering_tests.errors import did_you_mean
from lowering_tests.graph.tensors import dtype_name

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Fill:
    """A kind of elements. `make` takes a shape and a dtype, and may use torch's generator. Its result is cast."""

    name: str
    make: Callable[[Shape, torch.dtype], Tensor] = field(repr=False, compare=False)


def _normal(shape: Shape, dtype: torch.dtype) -> Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=dtype)
    return torch.randint(-9 if dtype.is_signed else 0, 2 if dtype == torch.bool else 10, shape)


#: Standard normal floats, single-digit integers, or fair bools.
NORMAL = Fill("normal", _normal)
TIES = Fill("ties", lambda shape, _: torch.randint(0, 3, shape))


def uniform(low: float, high: float) -> Fill:
    return Fill(f"uniform({low}, {high})", lambda shape, _: torch.rand(shape) * (high - low) + low)


def integers(low: int, high: int) -> Fill:
    """From `low` up to, but not including, `high`."""
    return Fill(f"integers({low}, {high})", lambda shape, _: torch.randint(low, high, shape))


def distinct(high: int, dim: int = -1) -> Fill:
    """Indices below `high` that do not repeat along `dim`, for ops that leave the result of a repeat undefined."""

    def make(shape: Shape, _: torch.dtype) -> Tensor:
        pool = list(shape)
        pool[dim] = high
        return torch.rand(pool).argsort(dim).narrow(dim, 0, shape[dim]).contiguous()

    return Fill(f"distinct({high}, {dim})", make)


def _reversed(values: Tensor) -> Tensor:
    return values.permute(tuple(reversed(range(values.dim()))))


_STORED_AS: dict[str, Callable[[Tensor], Tensor]] = {
    "contiguous": Tensor.contiguous,
    "channels_last": lambda values: values.movedim(1, -1).contiguous().movedim(-1, 1) if values.dim() > 2 else values,
    "transposed": lambda values: _reversed(_reversed(values).contiguous()),
    "sliced": lambda values: torch.stack([torch.zeros_like(values), values], -1)[..., 1],
}
#: Contiguous half of the time.
LAYOUTS = ["contiguous", "contiguous", *_STORED_AS]


@dataclass(frozen=True, repr=False)
class TensorSpec:
    """In a declaration each field is a space. What a dependent space or a predicate gets has plain values."""

    shape: Any
    dtype: Any
    values: Any
    layout: Any

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def check(self) -> None:
        """Raises on a drawn spec that no tensor fits, which is a mistake in the declaration."""
        if not isinstance(self.shape, tuple) or not all(isinstance(size, int) for size in self.shape):
            raise TypeError(f"a shape must be a tuple of sizes, not {self.shape!r} (a list is a set of choices)")
        if not isinstance(self.dtype, torch.dtype) or not isinstance(self.values, Fill):
            raise TypeError(f"a tensor needs a torch.dtype and a scan.Fill, not {self.dtype!r} and {self.values!r}")
        if self.layout not in _STORED_AS:
            raise ValueError(f"there is no layout {self.layout!r}.{did_you_mean(self.layout, _STORED_AS)}")

    def build(self) -> Tensor:
        return _STORED_AS[self.layout](self.values.make(self.shape, self.dtype).to(self.dtype))

    def __repr__(self) -> str:
        notes = [] if self.values == NORMAL else [self.values.name]
        if self.layout != "contiguous":
            notes.append(self.layout)
        return " ".join([f"{dtype_name(self.dtype)}{list(self.shape)}", *notes])


def tensor(shape: Any, dtype: Any = torch.float32, values: Any = NORMAL, layout: Any = "contiguous") -> TensorSpec:
    """A tensor input of a scan. Each argument is a space."""
    return TensorSpec(shape, dtype, values, layout)
