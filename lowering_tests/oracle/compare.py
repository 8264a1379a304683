"""Compares one result with eager's, and says what differs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from lowering_tests.graph.tensors import as_tensor, dtype_name, identical, is_float8, is_scalar
from lowering_tests.oracle.budget import Budget
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact
from lowering_tests.oracle.symptom import Kind, Symptom

# `budget_used` goes into JSON, which has no infinity.
_LARGEST_SHARE = 1e30
# Quantized elements that are off to one side: the share that is no bias, and a margin in roots of their number.
_BIASED_SHARE, _BIAS_BY_CHANCE = 0.3, 1.0
# Enough elements for the mean of their errors to be steady.
_MANY = 256
_PIECE = 2**22


@dataclass(frozen=True)
class Tolerance:
    """A tolerance that a test passed. Where it gave only one half, the derived budget stands in for the other."""

    atol: float | None = None
    rtol: float | None = None
    #: What the backend computes float32 in, if it declares that. The test's author cannot have allowed for it.
    precision: str | None = None

    def __post_init__(self) -> None:
        if any(not value >= 0 for value in self.given.values()):
            raise ValueError(f"a tolerance must be zero or more, not {self.given}")

    @property
    def given(self) -> dict[str, float]:
        return {name: float(value) for name, value in (("atol", self.atol), ("rtol", self.rtol)) if value is not None}

    def budget(self, expected: Tensor, derived: Callable[[], Budget]) -> Budget:
        if not self.given or not is_inexact(expected):
            return derived()
        allowed = (self.atol or 0.0) + (self.rtol or 0.0) * widen(expected).abs().nan_to_num(0.0, 0.0)
        rest = derived()
        allowed = allowed if len(self.given) == 2 and not self.precision else allowed + rest.allowed
        return replace(rest, allowed=allowed, exact=None, step=None, overall=None)


@dataclass
class Comparison:
    symptom: Symptom | None = None
    budget_used: float | None = None


def compare(
    got: Any, expected: Any, budget: Callable[[], Budget], also_right: Sequence[Tensor] = (), against: str = "eager"
) -> Comparison:
    """`budget` is only called if the values differ. A float may be near any of `also_right` in place of `expected`."""
    if is_scalar(got) or is_scalar(expected):
        got, expected = _as_like_tensors(got, expected)
    for kind, aspect in _ASPECTS.items():
        if aspect(got) != aspect(expected):
            return Comparison(Symptom(kind, str(aspect(got)), str(aspect(expected)), against=against))
    if identical(got, expected):
        return Comparison(budget_used=0.0 if is_inexact(got) else None)
    limits = budget()
    if is_inexact(got):
        return _compare_floats(got.to_dense(), expected.to_dense(), limits, also_right, against)
    if got.is_quantized:
        return Comparison(_compare_steps(got.int_repr(), expected.int_repr(), limits, against))
    return Comparison(_compare_integers(got.to_dense(), expected.to_dense(), limits, against))


def _compare_integers(got: Tensor, expected: Tensor, limits: Budget, against: str) -> Symptom | None:
    wrong = got != expected
    if limits.undecided is not None:
        wrong &= ~_excused(_integer_error(got, expected), limits)
    # In pieces, since a float64 copy of a huge result would not fit in memory.
    pieces = zip(*(each.flatten().split(_PIECE) for each in (wrong, got, expected)), strict=True)
    sizes = [_integer_error(*pair).where(among, 0.0).max().item() for among, *pair in pieces if among.any()]
    if not sizes:
        return None
    return _located(
        Symptom(Kind.VALUES, detail="differ", against=against, size=max(sizes)), wrong, wrong, got, expected
    )


def _integer_error(got: Tensor, expected: Tensor) -> Tensor:
    """Past 2**53 a float64 would lose a difference of 1."""
    return (got.double() - expected.double()).abs().clamp(min=1)


def _excused(error: Tensor, limits: Budget) -> Tensor:
    if limits.undecided is None:
        return torch.zeros(error.shape, dtype=torch.bool)
    return limits.undecided & ~(error > limits.reach)


def _compare_floats(
    got: Tensor, expected: Tensor, limits: Budget, also_right: Sequence[Tensor], against: str
) -> Comparison:
    wide, eager = widen(got), widen(expected)
    error = (wide - eager).abs()
    for other in (*also_right, limits.exact):
        if other is not None:
            error = error.fmin((wide - widen(other)).abs())
    same = (wide == eager) | (wide.isnan() & eager.isnan())
    if limits.exact is not None:
        same |= wide == limits.exact
    judged = ~same & ~_excused(error.where(error.isfinite(), torch.nan), limits)
    share = (error / limits.allowed).where(judged & (error != 0), 0.0)
    # Eager's NaN or infinity may only be replaced by the right number.
    misplaced = judged & (~wide.isfinite() | (~eager.isfinite() & ~(share <= 1)))
    if misplaced.any():
        symptom = Symptom(Kind.NON_FINITE, detail="differ in NaN or infinity", against=against)
        return Comparison(_located(symptom, misplaced, misplaced, got, expected))
    used = min(share.max().item(), _LARGEST_SHARE)
    if used <= 1:
        steps = None if limits.step is None else ((wide - eager) / limits.step).round().nan_to_num(0.0)
        bias = None if steps is None else _bias(steps, against)
        return Comparison(bias or _overall(error.where(judged, 0.0), limits.overall, against), used)
    allowed = limits.allowed.expand(share.shape).flatten()[share.argmax()].item()
    symptom = Symptom(Kind.VALUES, detail="are over budget", against=against, allowed=allowed, size=used)
    return Comparison(_located(symptom, share > 1, share, got, expected), used)


def _overall(error: Tensor, limit: float | None, against: str) -> Symptom | None:
    if limit is None or error.numel() < _MANY or not (found := error.square().mean().sqrt().item()) > limit:
        return None
    detail = f"each element is within its budget, but their root mean square error is {found:.2g}, over {limit:.2g}"
    condition = f"(actual.double() - expected).square().mean().sqrt() < {(found + limit) / 2:.3g}"
    return Symptom(Kind.VALUES, detail=detail, against=against, size=found / limit, condition=condition)


def _compare_steps(got: Tensor, expected: Tensor, limits: Budget, against: str) -> Symptom | None:
    steps = got.double() - expected.double()
    excess = (steps.abs() - limits.allowed).where(~_excused(steps.abs(), limits), 0.0)
    if excess.max() <= 0:
        return _bias(steps, against)
    allowed = limits.allowed.expand(steps.shape).flatten()[excess.argmax()].item()
    symptom = Symptom(Kind.VALUES, detail="are too many steps off", against=against, allowed=allowed)
    return _located(replace(symptom, size=steps.abs().max().item()), excess > 0, excess, got, expected)


def _bias(steps: Tensor, against: str) -> Symptom | None:
    """Rounding the other way is rare, and goes both ways. Another rule for ties moves a quarter at most."""
    net, total = steps.sign().sum().item(), steps.numel()
    if abs(net) <= _BIASED_SHARE * total + _BIAS_BY_CHANCE * math.sqrt(total):
        return None
    side = "above" if net > 0 else "below"
    leaning = int((steps * net > 0).sum())
    return Symptom(Kind.BIAS, detail=f"{leaning} of {total} elements are one step {side} {against}'s")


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
    worst = (badness.view(torch.uint8) if badness.dtype == torch.bool else badness).argmax()
    index = tuple(map(int, torch.unravel_index(worst, got.shape))) if got.dim() else ()
    values = _number(got[index]), _number(expected[index])
    count = int(wrong.count_nonzero())
    return replace(symptom, got=values[0], expected=values[1], wrong=count, total=wrong.numel(), index=index)


def _number(element: Tensor) -> str:
    """The fewest digits that tell the value from its neighbours in its own type."""
    element = element.float() if element.dtype == torch.bfloat16 or is_float8(element.dtype) else element
    return str(element.resolve_conj().resolve_neg().numpy()[()])
