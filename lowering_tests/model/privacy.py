"""Shows a culprit with as little of the model's own data as its failure needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import torch
from torch.fx import Graph
from torch.fx.node import map_aggregate

from lowering_tests.diagnose.blame import Trial
from lowering_tests.diagnose.explain import explain
from lowering_tests.engine.check import Engine
from lowering_tests.engine.result import Result
from lowering_tests.graph import int8
from lowering_tests.graph.branches import branches
from lowering_tests.graph.cut import Activations, Piece
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import bound_arguments
from lowering_tests.graph.tensors import is_plain
from lowering_tests.model import stand_ins
from lowering_tests.model.trials import ModelTrials

# Stand-ins that eager rejects, or that just miss the fault, are drawn again.
_DRAWS = 2


class Contents(StrEnum):
    STAND_INS = "The data is random."
    ACTIVATIONS = "The data holds the model's activations, and random weights."
    TENSORS = "The data is the model's own."
    #: Not only its tensors, but also the numbers in its graph.
    EVERYTHING = "The data and the scales are the model's own."


@dataclass(frozen=True)
class Witness:
    """A piece that fails as a culprit does."""

    piece: Piece
    result: Result
    contents: Contents

    @property
    def is_private(self) -> bool:
        return self.contents != Contents.STAND_INS


class Witnesses:
    def __init__(self, model_trials: ModelTrials, engine: Engine) -> None:
        self._trials, self._engine = model_trials, engine
        self._found: dict[Trial, Witness] = {}

    def of(self, trial: Trial) -> Witness:
        if trial not in self._found:
            self._found[trial] = self._search(trial)
        return self._found[trial]

    def _candidates(self, piece: Piece) -> Iterator[tuple[Piece, Contents]]:
        for _ in range(_DRAWS):
            if other := made_up(piece, self._trials.activations):
                yield other, Contents.STAND_INS
        if other and 0 < len(piece.inputs) < len(piece.tensors):
            yield replace(other, inputs=piece.inputs), Contents.ACTIVATIONS
        if numbers := _measured_numbers(piece, self._trials.activations):
            program = Program(_with_rounded(piece.program.graph, numbers), piece.program.constants, piece.program.state)
            yield replace(piece, program=program), Contents.TENSORS

    def _search(self, trial: Trial) -> Witness:
        for other, contents in () if branches(trial.piece.program) else self._candidates(trial.piece):
            result = self._trials.alone(other).result
            if _how_it_fails(result) == _how_it_fails(trial.result):
                result = explain(self._engine, result)
                # On other data, another fault of the same op may show.
                if not trial.result.causes or set(trial.result.causes) & set(result.causes or ()):
                    return Witness(other, result, contents)
        has_numbers = _measured_numbers(trial.piece, self._trials.activations)
        return Witness(trial.piece, trial.result, Contents.EVERYTHING if has_numbers else Contents.TENSORS)


def _how_it_fails(result: Result) -> object:
    return result.verdict, [symptom.kind for symptom in result.symptoms[:1]]


def made_up(piece: Piece, activations: Activations) -> Piece | None:
    """The piece with stand-ins for all that comes from the model's data. None if some tensor can have none."""
    if not all(map(is_plain, piece.tensors)):
        return None
    tensors, split = [stand_ins.recipe(tensor)() for tensor in piece.tensors], len(piece.inputs)
    constants = dict(zip(piece.program.constants, tensors[split:], strict=True))
    graph = _with_rounded(piece.program.graph, _measured_numbers(piece, activations))
    return Piece(piece.nodes, Program(graph, constants, piece.program.state), tensors[:split], piece.gives)


def _measured_numbers(piece: Piece, activations: Activations) -> Sequence[float]:
    """The numbers in its graph that come from data: the scales of int8, and what `item` gave."""
    scales = [bound_arguments(node).get("scale") for node in piece.nodes if int8.converts(node)]
    read = [value for node in piece.nodes for value in activations.read[node].values()]
    return [each for each in (*scales, *read) if type(each) is float]


def _with_rounded(graph: Graph, numbers: Sequence[float]) -> Graph:
    def rounded(value: object) -> object:
        return stand_ins.two_digits(value) if type(value) is float and value in numbers else value

    copy = Graph()
    copy.output(copy.graph_copy(graph, {}))
    for node in copy.nodes:
        node.args, node.kwargs = map_aggregate((node.args, node.kwargs), rounded)  # type: ignore[assignment,misc,arg-type]
    return copy


def is_valid(piece: Piece) -> bool:
    """Only integers and masks can be invalid for an op, as lengths that do not add up are."""
    if all(map(torch.is_floating_point, piece.tensors)):
        return True
    try:
        piece.program.evaluate(piece.inputs)
    except (RuntimeError, IndexError, ValueError):
        return False
    return True
