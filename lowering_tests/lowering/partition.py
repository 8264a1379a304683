"""Splits a graph into lowered groups and eager stretches.

Groups are contiguous runs of nodes. Merging across an eager node would reorder reads and writes of shared memory.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from torch.fx import Node

from lowering_tests.graph.aliasing import memory_roots, written_arguments
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import is_getitem, is_op


@dataclass(eq=False)
class Segment:
    lowered: bool
    nodes: list[Node] = field(default_factory=list)

    def sources(self) -> list[Node]:
        """The values that it takes from outside, constants apart."""
        inside = set(self.nodes)
        taken = (source for node in self.nodes for source in node.all_input_nodes)
        return list(dict.fromkeys(source for source in taken if source not in inside and source.op != "get_attr"))

    def products(self) -> list[Node]:
        """The values that others take from it."""
        inside = set(self.nodes)
        return [node for node in self.nodes if any(user not in inside for user in node.users)]


class WholeProgram(Segment):
    """One group that takes every input, read or not."""

    def __init__(self, program: Program) -> None:
        super().__init__(True, program.calls)
        self._program = program

    def sources(self) -> list[Node]:
        return self._program.placeholders


class WholeModule(WholeProgram):
    """It also gives every output in its place, as the module that the program was captured from does."""

    def products(self) -> list[Node]:
        return self._program.outputs


class WithItsState(Segment):
    """A whole program whose state is no input, but stays with the backend."""

    def __init__(self, program: Program) -> None:
        super().__init__(True, program.calls)
        self._program = program

    def sources(self) -> list[Node]:
        return [source for source in super().sources() if source not in self._program.weights]


def partition(
    program: Program, eager: Collection[str], shared_inputs: Collection[Collection[Node]] = ()
) -> list[Segment]:
    """`eager` names the ops to leave out. `shared_inputs` are sets of inputs that view the same memory."""
    roots = memory_roots(program.graph) if program.mutates else {}
    for sharing in shared_inputs if roots else ():
        for memory in roots.values():
            if not memory.isdisjoint(sharing):
                memory.update(sharing)

    segments: list[Segment] = []
    sealed = False
    for node in program.calls:
        # Arithmetic on sizes goes with its neighbours.
        lowered = node.name not in eager if is_op(node) else not segments or segments[-1].lowered
        if not is_getitem(node):
            current = segments[-1] if segments and segments[-1].lowered == lowered and not sealed else None
            if current is None or (lowered and _writes_to_shared_sources([*current.nodes, node], roots)):
                segments.append(Segment(lowered))
            sealed = lowered and _writes_to_shared_sources([*segments[-1].nodes, node], roots)
        segments[-1].nodes.append(node)
    for segment in segments:
        segment.lowered = segment.lowered and any(map(is_op, segment.nodes))
    return segments


def _writes_to_shared_sources(nodes: list[Node], roots: dict[Node, set[Node]]) -> bool:
    """A backend takes its inputs for separate tensors, and would miss a write to one of them showing in another."""
    if not roots:
        return False
    written = set().union(*(roots[target] for node in nodes for target in written_arguments(node)))
    sources = Segment(True, nodes).sources()
    return any(sum(root in roots[source] for source in sources) > 1 for root in written)
