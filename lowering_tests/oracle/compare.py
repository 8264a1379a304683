"""Compares one result with eager's, and says what differs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from lowering_tests.graph.tensors import dtype_name, identical, is_scalar
from lowering_tests.oracle.budget import Budget, as_tensor
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact
from lowering_tests.oracle.symptom import Kind, Symptom

# `budget_used` goes into JSON, which has no infinity.
_LARGEST_SHARE = 1e30


@dataclass(frozen=True)
class Tolerance:
    """A tolerance that a test passed. Where it gave only one half, the derived budget stands in for the other."""

    atol: float | None = None
    rtol: float | None = None

    def __post_init__(self) -> None:
        if any(not value >= 0 for value in self.given.values()):
            raise ValueError(f"a tolerance must be zero or more, not {self.given}")

    @property
    def given(self) -> dict[str, float]:
        return {name: float(value) for name, value in vars(self).items() if value is not None}

    def budget(self, expected: Tensor, derived: Callable[[], Budget]) -> Budget:
        if not self.given:
            return derived()
        allowed = (self.atol or 0.0) + (self.rtol or 0.0) * widen(expected).abs().nan_to_num(0.0, 0.0)
        return Budget(allowed if len(self.given) == 2 else allowed + derived().allowed)


@dataclass
class Comparison:
    symptom: Symptom | None = None
    budget_used: float | None = None


def compare(
    got: Any, expected: Any, budget: Callable[[], Budget], also_right: Sequence[Tensor] = (), against: str = "eager"
) -> Comparison:
    """`budget` is only called if floats differ. A float may be near any of `also_right` instead of near `expected`."""
    if is_scalar(got) or is_scalar(expected):
        got, expected = _as_like_tensors(got, expected)
    for kind, aspect in _ASPECTS.items():
        if aspect(got) != aspect(expected):
            return Comparison(Symptom(kind, str(aspect(got)), str(aspect(expected)), against=against))
    if identical(got, expected):
        return Comparison(budget_used=0.0 if is_inexact(got) else None)
    if got.is_quantized:
        got, expected = got.int_repr().long(), expected.int_repr().long()
        steps = (got - expected).abs()
        symptom = Symptom(Kind.VALUES, detail="are more than one step off", against=against, allowed=1)
        return Comparison(_located(symptom, steps > 1, steps, got, expected) if steps.max() > 1 else None)
    got, expected = got.to_dense(), expected.to_dense()
    if not is_inexact(got):
        symptom = Symptom(Kind.VALUES, detail="differ", against=against)
        return Comparison(_located(symptom, got != expected, got != expected, got, expected))

    both_finite = got.isfinite() & expected.isfinite()
    misplaced = ~(both_finite | (got == expected) | (got.isnan() & expected.isnan()))
    if misplaced.any():
        symptom = Symptom(Kind.NON_FINITE, detail="differ in NaN or infinity", against=against)
        return Comparison(_located(symptom, misplaced, misplaced, got, expected))
    limits = budget()
    error = (widen(got) - widen(expected)).abs()
    for other in (*also_right, limits.exact):
        if other is not None:
            error = error.fmin((widen(got) - widen(other)).abs())
    share = (error / limits.allowed).where(both_finite & (error > 0), 0.0)
    used = min(share.max().item(), _LARGEST_SHARE)
    if used <= 1:
        return Comparison(budget_used=used)
    allowed = limits.allowed.expand(share.shape).flatten()[share.argmax()].item()
    symptom = Symptom(Kind.VALUES, detail="are over budget", against=against, allowed=allowed)
    return Comparison(_located(symptom, share > 1, share, got, expected), used)


def _as_like_tensors(got: Any, expected: Any) -> tuple[Tensor, Tensor]:
    """A Python scalar equals a 0-d tensor of its value, whatever that tensor's width."""
    got, expected = as_tensor(got), as_tensor(expected)
    if got.dim() or expected.dim():
        return got, expected
    common = torch.float64 if is_inexact(got) or is_inexact(expected) else torch.int64
    common = torch.complex128 if got.is_complex() or expected.is_complex() else common
    if is_inexact(expected) or not is_inexact(got):
        return got.to(common), expected.to(common)
    return got, expected


def _quantization(tensor: Tensor) -> dict[str, Any]:
    if not tensor.is_quantized:
        return {}
    # Runtimes hold scales in float32.
    if tensor.qscheme() == torch.per_tensor_affine:
        return {"scale": torch.tensor(tensor.q_scale()).float().item(), "zero_point": tensor.q_zero_point()}
    return {
        "scales": tensor.q_per_channel_scales().float().tolist(),
        "zero_points": tensor.q_per_channel_zero_points().tolist(),
        "axis": tensor.q_per_channel_axis(),
    }


_ASPECTS: dict[Kind, Callable[[Tensor], object]] = {
    Kind.SHAPE: lambda tensor: list(tensor.shape),
    Kind.DTYPE: lambda tensor: dtype_name(tensor.dtype),
    Kind.LAYOUT: lambda tensor: tensor.layout,
    Kind.QUANTIZATION: _quantization,
}


def _located(symptom: Symptom, wrong: Tensor, badness: Tensor, got: Tensor, expected: Tensor) -> Symptom:
    index = tuple(map(int, torch.unravel_index(badness.double().argmax(), got.shape))) if got.dim() else ()
    values = _number(got[index]), _number(expected[index])
    return replace(symptom, got=values[0], expected=values[1], wrong=int(wrong.sum()), total=wrong.numel(), index=index)


def _number(element: Tensor) -> str:
    """The fewest digits that tell the value from its neighbours in its own type."""
    return str(
        (element.float() if element.dtype == torch.bfloat16 else element).resolve_conj().resolve_neg().numpy()[()]
    )
