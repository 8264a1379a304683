"""Which weights a kernel that is a module has in common with its reference."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import describe, identical
from lowering_tests.graph.weights import named_weights
from lowering_tests.oracle.expectation import Expectation


def shared_weights(kernel: Any, reference: Any) -> dict[str, str]:
    """By path, the reference's weight for each of the kernel's: its namesake, or else the one with its values."""
    if not all(isinstance(each, torch.nn.Module) for each in (kernel, reference)) or isinstance(
        kernel, torch.jit.ScriptModule
    ):
        return {}
    theirs = {path: weight for path, weight, _ in named_weights(reference)}
    shared = {}
    for path, weight, _ in named_weights(kernel):
        alike = [other for other, value in theirs.items() if identical(weight.cpu(), value)]
        # A new bias and a new running mean are both 0.
        namesakes = [other for other in alike if other.rpartition(".")[2] in path] if len(alike) > 1 else alike
        if describe(theirs.get(path)) == describe(weight):
            shared[path] = path
        elif len(namesakes) == 1:
            shared[path] = namesakes[0]
    return shared


@dataclass(frozen=True)
class OwnState:
    """A buffer that the reference writes to is not judged if the kernel has none like it."""

    counted: Sequence[int]
    unshared: Sequence[int]

    @classmethod
    def of(cls, program: Program, shared: Mapping[str, str]) -> "OwnState | None":
        paths = {node.name: node.meta.get("path", "") for node in program.forward.placeholders}
        own = {name for name, path in paths.items() if path and path.partition(".")[2] not in shared.values()}
        # A backward pass has other names for the values of its forward pass.
        names = (
            program.derivation.inputs | program.derivation.shown
            if program.derivation
            else dict(zip(paths, paths, strict=True))
        )
        unshared = [
            at for at, node in enumerate((*program.outputs, *program.placeholders)) if names.get(node.name) in own
        ]
        return cls(range(len(program.outputs)), unshared) if unshared else None

    def regarded(self, expectation: Expectation, results: Sequence[Any]) -> list[Any]:
        return [expectation.expected[at] if at in self.unshared else each for at, each in enumerate(results)]

    def objection(self, index: int, results: Sequence[Any], expected: Sequence[Any]) -> None:
        return None
