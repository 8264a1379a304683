"""Plants each wrong rewrite in the Interpreter, and finds the first case that shows it."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch
from torch.fx import GraphModule

from faults.rewrites import REWRITES, Rewrite
from lowering_tests.backends.base import Compiled
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.engine.case import Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.settings import Settings
from lowering_tests.verdicts import Verdict


class Rewriting(Interpreter):
    def __init__(self, rewrite: Rewrite | None = None) -> None:
        self.rewrite = rewrite
        #: What it was given to compile.
        self.graphs: list[GraphModule] = []

    def compile(self, graph: GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        self.graphs.append(graph)
        return super().compile((self.rewrite and rewritten(graph, self.rewrite)) or graph, example_inputs)


def rewritten(graph: GraphModule, rewrite: Rewrite) -> GraphModule | None:
    """None if the rewrite matches nowhere."""
    other = copy.deepcopy(graph)
    return other if rewrite.apply(other) else None


@dataclass
class Exposure:
    #: For each rewrite's name, the case that it makes fail.
    by: dict[str, str] = field(default_factory=dict)
    #: Cases that fail without a rewrite.
    broken: list[str] = field(default_factory=list)


def expose(cases: Iterable[tuple[str, Case]]) -> Exposure:
    backend, exposure = Rewriting(), Exposure()
    engine = Engine(Settings(backend))
    for name, case in cases:
        backend.rewrite, backend.graphs = None, []
        if engine.check(case).verdict.is_failure:
            exposure.broken.append(name)
            continue
        graphs = list(backend.graphs)
        # A rewrite that does not match leaves the graph as it is, so one copy serves until one does.
        spares = copy.deepcopy(graphs)
        for rewrite in (each for each in REWRITES if each.name not in exposure.by):
            if any(map(rewrite.apply, spares)):
                spares, backend.rewrite = copy.deepcopy(graphs), rewrite
                if engine.check(case).verdict in (Verdict.MISMATCH, Verdict.ERROR):
                    exposure.by[rewrite.name] = name
        if len(exposure.by) == len(REWRITES):
            break
    return exposure
