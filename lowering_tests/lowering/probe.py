"""Catches a backend that worked the answer out from the example inputs, at compile time."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch.fx import Node

from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import copy_tensors, identical, is_plain


def is_repeatable(program: Program) -> bool:
    """Whether the same inputs surely give the same results: nothing random, no uninitialised memory."""
    return not any(
        torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())
        or any(word in str(node.target) for word in ("empty", "resize"))
        for node in program.ops
    )


def other_inputs(inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Other values within the same range. Integers beside floats are likely indices or sizes, and stay."""
    has_floats = any(tensor.is_floating_point() for tensor in inputs)
    return [_altered(tensor) if tensor.is_floating_point() or not has_floats else tensor for tensor in inputs]


def _altered(tensor: torch.Tensor) -> torch.Tensor:
    if not is_plain(tensor) or 0 in tensor.stride():
        return tensor
    rolled = tensor.flatten().roll(1).view(tensor.shape)
    return copy_tensors([tensor])[0].copy_(rolled * 0.75 if tensor.is_floating_point() else rolled)


def nodes_ignoring_inputs(
    program: Program,
    others: list[torch.Tensor],
    eager_outputs: Sequence[Any],
    outputs: Sequence[Any],
    run: Callable[[list[torch.Tensor]], list[Any]],
) -> set[Node]:
    """The nodes behind outputs that stay the very same on `others`, where eager's clearly change."""
    try:
        expected = program.results(program.evaluate(others))
        pairs = [tuple(map(torch.as_tensor, pair)) for pair in zip(eager_outputs, expected, strict=False)]
        changing = [position for position, pair in enumerate(pairs) if _clearly_differ(*pair)]
        # An output that is plain wrong, all NaN say, is the oracle's business.
        changing = [each for each in changing if not _clearly_differ(torch.as_tensor(outputs[each]), pairs[each][0])]
        # A backend may assume the shapes that it compiled for.
        if not changing or any(one.shape != other.shape for one, other in pairs):
            return set()
        again = run(others)
    except Exception:
        # These inputs are not the test's, and may be invalid. Raising on them shows that they were read.
        return set()
    stuck = {position for position in changing if identical(again[position], outputs[position])}
    moving = [
        node for position, node in enumerate(program.outputs) if not identical(again[position], outputs[position])
    ]
    return _ancestors(program.outputs[position] for position in stuck) - _ancestors(moving) if stuck else set()


def _ancestors(nodes: Iterable[Node]) -> set[Node]:
    found, pending = set(), list(nodes)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += node.all_input_nodes
    return found


def _clearly_differ(one: torch.Tensor, other: torch.Tensor) -> bool:
    if not one.is_floating_point() or one.shape != other.shape:
        return not identical(one, other)
    return not torch.allclose(one.double(), other.double(), rtol=0.05, atol=1e-3, equal_nan=True)
