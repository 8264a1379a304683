"""How far one result is from another, in the terms that people who ship models use."""

from typing import Any

import torch

from lowering_tests.graph.tensors import as_tensor, is_plain

# Rounded, since these go into records.
_DIGITS = 6


def distance(got: Any, expected: Any, are_scores: bool = False) -> dict[str, float]:
    """`largest_error`; `cosine` for floats; and for scores `top1`, the share of rows with the same largest element.

    Empty if the two cannot be compared.
    """
    got, expected = as_tensor(got), as_tensor(expected)
    if got.shape != expected.shape or not all(is_plain(each) and not each.is_complex() for each in (got, expected)):
        return {}
    finite = expected.double().isfinite()
    ours, theirs = got.double().where(finite, 0.0), expected.double().where(finite, 0.0)
    if not ours.numel() or not ours.isfinite().all():
        return {}
    found = {"largest_error": (ours - theirs).abs().max()}
    if expected.is_floating_point() and ours.numel() > 1 and (lengths := ours.norm() * theirs.norm()):
        found["cosine"] = (ours * theirs).sum() / lengths
    if are_scores and expected.is_floating_point() and expected.dim() and expected.shape[-1] > 1:
        found["top1"] = (got.argmax(-1) == expected.argmax(-1)).double().mean()
    return {name: float(f"{value.item():.{_DIGITS}g}") for name, value in found.items() if torch.isfinite(value)}


def worst(distances: list[dict[str, float]]) -> dict[str, float]:
    """Empty if one of them could not be measured, since that one may be the worst."""
    if not all(distances):
        return {}
    names = dict.fromkeys(name for each in distances for name in each)
    values = {name: [each[name] for each in distances if name in each] for name in names}
    return {name: (max if name == "largest_error" else min)(each) for name, each in values.items()}
