"""Finds the smallest set of ops that fails, where each of them is right alone."""

from collections.abc import Callable, Iterator, Sequence

from torch.fx import Node

from lowering_tests.graph.schema import is_op

# Each try is a compile. Two neighbours among a thousand ops take about 40.
MAX_TRIES = 120


def fewest_ops(nodes: Sequence[Node], fails: Callable[[list[Node]], bool]) -> tuple[list[Node], bool]:
    """A subset that fails, and whether it is minimal: no single op can go without the failure going too.

    Drops ever smaller runs of ops, the latest first. The ops that stay need not be neighbours in the model's order,
    since whatever they lose is replaced by its eager value.
    """
    kept, size = list(nodes), len(nodes)
    tried: set[tuple[Node, ...]] = set()
    while len(kept) > 1:
        size, before = (min(size, len(kept)) + 1) // 2, len(kept)
        for start in reversed(range(0, len(kept), size)):
            rest = kept[:start] + kept[start + size :]
            if not rest or tuple(rest) in tried:
                continue
            if len(tried) == MAX_TRIES:
                return kept, False
            tried.add(tuple(rest))
            if fails(rest):
                kept = rest
        if size == 1 and len(kept) == before:
            break
    return kept, True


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
