"""Compares one result with eager's, and says what differs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from lowering_tests.graph.tensors import dtype_name, identical, is_scalar
from lowering_tests.oracle.budget import Budget, as_tensor
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact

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
    problem: str | None = None
    budget_used: float | None = None


def compare(
    got: Any, expected: Any, budget: Callable[[], Budget], also_right: Sequence[Tensor] = (), against: str = "eager"
) -> Comparison:
    """`budget` is only called if floats differ. A float may be near any of `also_right` instead of near `expected`."""
    if is_scalar(got) or is_scalar(expected):
        got, expected = _as_like_tensors(got, expected)
    if got.shape != expected.shape:
        return Comparison(f"shape is {list(got.shape)}, {against} {list(expected.shape)}")
    if got.dtype != expected.dtype:
        return Comparison(f"dtype is {dtype_name(got.dtype)}, {against} {dtype_name(expected.dtype)}")
    if got.layout != expected.layout:
        return Comparison(f"layout is {got.layout}, {against} {expected.layout}")
    if identical(got, expected):
        return Comparison(budget_used=0.0 if is_inexact(got) else None)
    if got.is_quantized:
        return _compare_quantized(got, expected, against)
    got, expected = got.to_dense(), expected.to_dense()
    if not is_inexact(got):
        return Comparison(_word("differ", got != expected, got != expected, got, expected, against))

    both_finite = got.isfinite() & expected.isfinite()
    misplaced = ~(both_finite | (got == expected) | (got.isnan() & expected.isnan()))
    if misplaced.any():
        return Comparison(_word("differ in NaN or infinity", misplaced, misplaced, got, expected, against))
    limits = budget()
    error = (widen(got) - widen(expected)).abs()
    for other in (*also_right, limits.exact):
        if other is not None:
            error = error.fmin((widen(got) - widen(other)).abs())
    share = (error / limits.allowed).where(both_finite & (error > 0), 0.0)
    used = min(share.max().item(), _LARGEST_SHARE)
    if used <= 1:
        return Comparison(budget_used=used)
    allowed = limits.allowed.expand(share.shape).flatten()[share.argmax()]
    return Comparison(
        f"{_word('are over budget', share > 1, share, got, expected, against)}, allowed ±{allowed:.2g}", used
    )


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


def _compare_quantized(got: Tensor, expected: Tensor, against: str) -> Comparison:
    ours, theirs = _quantization(got), _quantization(expected)
    if ours != theirs:
        return Comparison(f"quantization is {ours}, {against} {theirs}")
    got, expected = got.int_repr().long(), expected.int_repr().long()
    steps = (got - expected).abs()
    if steps.max() <= 1:
        return Comparison()
    return Comparison(_word("are more than one step off", steps > 1, steps, got, expected, against))


def _quantization(tensor: Tensor) -> dict[str, Any]:
    # Runtimes hold scales in float32.
    if tensor.qscheme() == torch.per_tensor_affine:
        return {"scale": torch.tensor(tensor.q_scale()).float().item(), "zero_point": tensor.q_zero_point()}
    return {
        "scales": tensor.q_per_channel_scales().float().tolist(),
        "zero_points": tensor.q_per_channel_zero_points().tolist(),
        "axis": tensor.q_per_channel_axis(),
    }


def _word(what: str, wrong: Tensor, badness: Tensor, got: Tensor, expected: Tensor, against: str) -> str:
    flat = badness.double().argmax()
    index = [int(position) for position in torch.unravel_index(flat, got.shape)] if got.dim() else []
    which = "first" if badness.dtype == torch.bool else "worst"
    return (
        f"{int(wrong.sum())} of {wrong.numel()} elements {what}; {which} at {index}: "
        f"got {_number(got[tuple(index)])}, {against} {_number(expected[tuple(index)])}"
    )


def _number(element: Tensor) -> str:
    """The fewest digits that tell the value from its neighbours in its own type."""
    return str(
        (element.float() if element.dtype == torch.bfloat16 else element).resolve_conj().resolve_neg().numpy()[()]
    )
