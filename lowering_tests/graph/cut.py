"""Cuts nodes out of a model, as programs of their own with the activations that eager gave them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.fx import Node

from lowering_tests.graph.aliasing import memory_roots, written_roots
from lowering_tests.graph.int8 import converts
from lowering_tests.graph.program import Program, Values, run_nodes
from lowering_tests.graph.rewriting import Rewriting
from lowering_tests.graph.schema import is_getitem
from lowering_tests.graph.tensors import copy_tensors, is_plain, is_scalar, storage_id


@dataclass(eq=False)
class Piece:
    #: The model's ops that it holds, in the model's order.
    nodes: list[Node]
    program: Program
    inputs: list[torch.Tensor]
    #: The model's node for each of its outputs.
    gives: Sequence[Node] = ()
    #: Its inputs in the graph's further calls.
    later_inputs: Sequence[list[torch.Tensor]] = ()

    @property
    def own(self) -> list[Node]:
        """Its ops, without the conversions to and from int8 around them."""
        return [node for node in self.nodes if not converts(node)] or self.nodes

    @cached_property
    def tensors(self) -> list[torch.Tensor]:
        return [*self.inputs, *filter(torch.is_tensor, self.program.constants.values())]

    @cached_property
    def signature(self) -> str:
        return signature(self.program, self.inputs)


def signature(program: Program, inputs: Sequence[torch.Tensor]) -> str:
    """The same for identical calls: all but the values of inputs and weights."""
    calls = [(str(node.target), node.args, node.kwargs) for node in program.graph.nodes]
    tensors = [*inputs, *filter(torch.is_tensor, program.constants.values())]
    layouts = [(each.dtype, each.shape, each.stride() if is_plain(each) else id(each)) for each in tensors]
    storages = [storage_id(tensor) for tensor in inputs]
    return repr((calls, layouts, [storages.index(storage) for storage in storages]))


class Activations:
    """One eager run of a model, which remembers what each node read."""

    def __init__(self, program: Program, inputs: Sequence[torch.Tensor]) -> None:
        self._values = program.initial_values(inputs)
        #: What each node read, as it was then.
        self.read: dict[Node, Values] = {}
        roots, written = memory_roots(program.graph), written_roots(program.graph)
        for node in program.calls:
            read = {source: self._values[source] for source in node.all_input_nodes}
            overwritten = [source for source in read if roots[source] & written]
            self.read[node] = read | dict(zip(overwritten, copy_tensors(map(read.get, overwritten)), strict=True))
            run_nodes([node], self._values)

    def cut(self, nodes: Sequence[Node]) -> Piece:
        """These ops, joined where one feeds another. Weights stay constants, as they are in the model."""
        taken = self._taken_by(nodes)
        inputs = {source: value for source, value in taken.items() if _is_input(source, value)}
        weights = {source: value for source, value in taken.items() if source.op == "get_attr"}
        rewriting, inside = Rewriting(list(inputs), weights), _with_items(nodes)
        # A number from outside, such as a size, becomes a literal.
        rewriting.copies = taken | rewriting.copies
        for node in inside:
            rewriting.copy(node)
        gives = self._given_by(inside)
        return Piece(list(nodes), rewriting.giving(gives), list(inputs.values()), gives)

    def _taken_by(self, part: Sequence[Node]) -> Values:
        inside = set(_with_items(part))
        taken: Values = {}
        for source, value in (pair for node in part for pair in self.read[node].items()):
            if source not in inside:
                taken.setdefault(source, value)
        return taken

    def _given_by(self, nodes: Sequence[Node]) -> list[Node]:
        inside = set(nodes)
        leaving = (node for node in nodes if not node.users or not inside.issuperset(node.users))
        # A conversion that also feeds another layer is no result of this one.
        leaving = (node for node in leaving if not converts(node) or inside.isdisjoint(node.users))
        return [node for node in leaving if torch.is_tensor(self._values[node]) or is_scalar(self._values[node])]


def _is_input(source: Node, value: Any) -> bool:
    return source.op != "get_attr" and torch.is_tensor(value)


def _with_items(nodes: Sequence[Node]) -> list[Node]:
    """An op that gives several tensors brings along the nodes that take them apart."""
    return [each for node in nodes for each in (node, *filter(is_getitem, node.users))]
