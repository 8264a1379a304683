"""Sequences of ops that compilers match. Each public function of these modules writes one, in several spellings."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

from lowering_tests.fuzz.idioms import activations, algebra, attention, convolutions, matmuls, norms, shapes, updates
from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.tape import Graph, Tape
from lowering_tests.scan.spaces import Chooser, walks

IDIOMS: dict[str, Callable[[Tape], Any]] = {
    name: function
    for module in (activations, algebra, attention, convolutions, matmuls, norms, shapes, updates)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
#: The size of every dimension, where all have one.
ONE_SIZE = 4


def written(name: str, rng: Rng, spelling: Chooser | None = None, one_size: int | None = ONE_SIZE) -> Graph:
    """With no `spelling`, the rng choose one."""
    tape = Tape(rng, spelling, one_size)
    with tape.recording():
        graph = tape.finish(IDIOMS[name](tape))
    graph.origin = [f"the idiom {name}"]
    return graph


def spellings(name: str, rng: Rng) -> Iterator[Graph]:
    graphs: list[Graph] = []
    for _ in walks(lambda chooser: graphs.append(written(name, rng, chooser))):
        yield graphs.pop()
