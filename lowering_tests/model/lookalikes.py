"""Finds the other places in a model at which a failing set of ops stands."""

from collections.abc import Iterator, Sequence

from torch.fx import Node

from lowering_tests.graph.schema import is_op


def lookalikes(pattern: Sequence[Node], candidates: Sequence[Node]) -> Iterator[list[Node]]:
    """Other places among `candidates` where the same ops are joined in the same way. No two of them overlap."""
    free = set(candidates) - set(pattern)
    for candidate in candidates:
        pairs: dict[Node, Node] = {}
        if _match(pattern[-1], candidate, set(pattern), pairs):
            found = {theirs for ours, theirs in pairs.items() if is_op(ours)}
            if len(found) == len(pattern) and found <= free:
                free -= found
                yield [node for node in candidates if node in found]


def _match(ours: Node, theirs: Node, pattern: set[Node], pairs: dict[Node, Node]) -> bool:
    if ours in pairs:
        return pairs[ours] is theirs
    pairs[ours] = theirs
    joined = [position for position, source in enumerate(ours.all_input_nodes) if _belongs(source, pattern)]
    sources = theirs.all_input_nodes
    return ours.target == theirs.target and all(
        position < len(sources) and _match(ours.all_input_nodes[position], sources[position], pattern, pairs)
        for position in joined
    )


def _belongs(node: Node, pattern: set[Node]) -> bool:
    """Whether the node is one of the pattern's ops, or an item of what one of them gives."""
    return node in pattern or (not is_op(node) and not pattern.isdisjoint(node.all_input_nodes))
