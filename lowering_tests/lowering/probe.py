"""Catches a backend that worked the answer out from the example inputs, at compile time."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from lowering_tests.graph.tensors import copy_tensors, identical, is_plain
from lowering_tests.lowering.job import Job


def ignores_inputs(job: Job, results: Sequence[Any], run: Callable[[list[torch.Tensor]], list[Any]]) -> bool:
    """Whether the compiled graph gives the very same outputs for inputs that clearly change eager's."""
    program, inputs = job.program, job.input_sets[0]
    count = len(program.outputs)
    if any(torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()) for node in program.ops):
        return False
    has_floats = any(tensor.is_floating_point() for tensor in inputs)
    others = [_altered(tensor) if tensor.is_floating_point() or not has_floats else tensor for tensor in inputs]
    try:
        expected = program.results(program.evaluate(others))[:count]
        original = program.results(program.evaluate(inputs))[:count]
        pairs = [(torch.as_tensor(one), torch.as_tensor(other)) for one, other in zip(expected, original, strict=True)]
        if any(one.shape != other.shape for one, other in pairs) or _uninitialised(job):
            return False
        if not any(_clearly_differ(one, other) for one, other in pairs):
            return False
        return all(map(identical, run(others)[:count], results[:count]))
    except Exception:
        # The altered inputs are not the test's, and may be invalid. Raising on them shows that they were read.
        return False


def _uninitialised(job: Job) -> bool:
    return any("empty" in str(node.target) or "resize" in str(node.target) for node in job.program.ops)


def _altered(tensor: torch.Tensor) -> torch.Tensor:
    """Other values within the same range, so that indices and probabilities stay valid."""
    if not is_plain(tensor) or 0 in tensor.stride():
        return tensor
    rolled = tensor.flatten().roll(1).view(tensor.shape)
    return copy_tensors([tensor])[0].copy_(rolled * 0.75 if tensor.is_floating_point() else rolled)


def _clearly_differ(one: torch.Tensor, other: torch.Tensor) -> bool:
    if not one.is_floating_point():
        return not identical(one, other)
    return not torch.allclose(one.double(), other.double(), rtol=0.05, atol=1e-3, equal_nan=True)
