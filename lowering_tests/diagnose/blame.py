"""Which ops of a graph are at fault. Each is tried on the values that eager gave it, alone or with some others."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from torch import Tensor
from torch.fx import Node

from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.backward import as_compiled, in_place_of
from lowering_tests.engine.case import Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.references import references
from lowering_tests.engine.request import Request
from lowering_tests.engine.result import Result
from lowering_tests.graph.cut import Activations, Piece
from lowering_tests.graph.program import Program

# Each try is a compile. Two neighbours among a thousand ops take about 40.
MAX_TRIES = 120
_Item = TypeVar("_Item")


@dataclass(eq=False)
class Trial:
    """A piece, and the result for its values. Where its ops run is for the whole graph to say."""

    piece: Piece
    result: Result

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    def skip(self, reason: str) -> None:
        self.result = Result(self.result.case, Verdict.SKIPPED, reason)


class Suspects:
    """The ops of a program, in some of its calls. `case_of` says how a piece of them is checked, if it can be."""

    def __init__(
        self, program: Program, input_sets: Sequence[Sequence[Tensor]], case_of: Callable[[Piece], Case | None]
    ) -> None:
        self.ops, self._case_of = program.ops, case_of
        self.activations, *self._later = (Activations(program, inputs) for inputs in input_sets)

    @classmethod
    def in_failure(cls, result: Result) -> "Suspects":
        """In each call up to the failed one."""
        compiled = as_compiled(result.case)
        calls = references(result.case).inputs[: max(len(compiled.input_sets), result.failed_set + 1)]

        def case_of(piece: Piece) -> Case | None:
            case = compiled.on([piece.inputs, *piece.later_inputs], piece.program, Request(proves_placement=False))
            return in_place_of(result.case, case) if piece.program.ops else None

        return cls(compiled.program, [inputs[: len(compiled.input_sets[0])] for inputs in calls], case_of)

    def checked_as(self, case_of: Callable[[Piece], Case | None]) -> "Suspects":
        other = copy.copy(self)
        other._case_of = case_of
        return other

    def cut(self, nodes: Sequence[Node]) -> tuple[Piece, Case | None]:
        """There is no case if they depend on a size from outside that differs between the calls."""
        first, later = self.activations.cut(nodes), [each.cut(nodes) for each in self._later]
        if not all(each.program.same_as(first.program) for each in later):
            return first, None
        piece = replace(first, later_inputs=[each.inputs for each in later])
        return piece, self._case_of(piece)

    def each_alone(
        self, engine: Engine, parts: Iterable[Sequence[Node]], is_experiment: bool = False
    ) -> Iterator[Trial]:
        """In any order."""
        pieces = {case: piece for piece, case in map(self.cut, parts) if case}
        for result in engine.check_together(list(pieces), joins_identical=True, is_experiment=is_experiment):
            yield Trial(pieces[result.case], result)


def wrong_alone(engine: Engine, result: Result) -> tuple[Result | None, list[Case]]:
    """The first op whose own failure accounts for the graph's, and the cases that were tried."""
    suspects = Suspects.in_failure(result)
    trials = list(suspects.each_alone(engine, ([node] for node in suspects.ops), is_experiment=True))
    trials.sort(key=lambda trial: suspects.ops.index(trial.piece.nodes[0]))
    # A wrong shape explains an error further on, but an error explains no wrong result.
    failures = [each for each in Verdict if each.is_failure]
    telling = [Verdict.MISMATCH] if result.verdict == Verdict.MISMATCH else failures
    culprit = next((each.result for each in trials if each.verdict in telling), None)
    return culprit, [each.result.case for each in trials]


def fewest_ops(nodes: Sequence[_Item], fails: Callable[[list[_Item]], bool]) -> tuple[list[_Item], bool]:
    """A subset that fails, and whether it is minimal: no single op can go without the failure going too.

    Drops ever smaller runs of ops, the latest first. The ops that stay need not be neighbours in the model's order,
    since whatever they lose is replaced by its eager value.
    """
    kept, size = list(nodes), len(nodes)
    tried: set[tuple[_Item, ...]] = set()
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
