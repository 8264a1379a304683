"""A program that writes to its weights, over a row of calls."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from torch.fx import Node

from lowering_tests.graph.program import Program
from lowering_tests.graph.rewriting import Rewriting
from lowering_tests.graph.tensors import copy_tensors


def state_nodes(program: Program) -> list[Node]:
    return program.placeholders[len(program.placeholders) - len(program.state) :]


def state_in(program: Program, results: Sequence[Any]) -> list[Any]:
    """`results` as `Program.results` orders them."""
    return list(results[len(results) - len(program.state) :])


def continued(program: Program, results: Sequence[Any]) -> Program:
    """The program as a call with these results leaves it."""
    return replace(program, state=copy_tensors(state_in(program, results)))


def unrolled(program: Program, count: int) -> Program:
    """So many calls in one graph. It takes the inputs of each in turn, and gives the outputs of the last."""
    rewriting = Rewriting([], program.weights)
    for _ in range(count):
        rewriting.copies |= {node: rewriting.input() for node in program.placeholders if node not in program.weights}
        for node in program.calls:
            rewriting.copy(node)
    return rewriting.giving(program.outputs)
