"""Plants each wrong rewrite in the Interpreter, and finds the first case that shows it."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import torch
from torch.fx import Graph, GraphModule, Node

from faults.rewrites import REWRITES, Rewrite
from lowering_tests.backends.base import Compiled
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.case import Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.settings import Settings


class Rewriting(Interpreter):
    rewrite: Rewrite | None = None

    def compile(self, graph: GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        if self.rewrite:
            self.rewrite.apply(graph := copy.deepcopy(graph))
        return super().compile(graph, example_inputs)


@dataclass
class Exposure:
    #: For each rewrite's name, the case that it makes fail.
    by: dict[str, str] = field(default_factory=dict)
    #: Cases that fail without a rewrite.
    broken: list[str] = field(default_factory=list)


def _matching(rewrites: Iterable[Rewrite], case: Case) -> Iterator[Rewrite]:
    """To check a case under every rewrite would take too long."""
    values = case.program.evaluate(case.input_sets[0])

    def module() -> GraphModule:
        graph, copies = Graph(), dict[Node, Node]()
        graph.output(graph.graph_copy(case.program.graph, copies))
        for node, value in values.items():
            copies[node].meta["val"] = value
        return GraphModule(case.program.constants, graph)

    spare = module()
    for rewrite in rewrites:
        if rewrite.apply(spare):
            yield rewrite
            spare = module()


def expose(cases: Iterable[tuple[str, Case]]) -> Exposure:
    backend, exposure = Rewriting(), Exposure()
    engine = Engine(Settings(backend))

    def fails(case: Case, rewrite: Rewrite | None) -> bool:
        backend.rewrite = rewrite
        return engine.check(case).verdict in (Verdict.MISMATCH, Verdict.ERROR)

    for name, case in cases:
        left = [rewrite for rewrite in REWRITES if rewrite.name not in exposure.by]
        shown = [rewrite.name for rewrite in _matching(left, case) if fails(case, rewrite)]
        if shown and fails(case, None):
            exposure.broken.append(name)
        else:
            exposure.by |= dict.fromkeys(shown, name)
        if len(exposure.by) == len(REWRITES):
            break
    return exposure
