"""Makes cases of a model and of pieces of it, for the engine to check."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from torch.fx import Node

from lowering_tests.engine.backward import NoGradient, skipped
from lowering_tests.engine.case import Case, Result
from lowering_tests.engine.check import Engine
from lowering_tests.engine.request import Request
from lowering_tests.errors import UsageError
from lowering_tests.graph.cut import Activations, Piece
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import main_dtype
from lowering_tests.lowering.job import Outcome
from lowering_tests.model.target import Model
from lowering_tests.verdicts import Placement, Verdict, combine_placements

_NOTHING_TO_DIFFERENTIATE = "it has no gradient"

#: Takes what is going on, how much of it is done, and how much there is, if that is known.
Progress = Callable[[str, int, int | None], None]


@dataclass(eq=False)
class Trial:
    """A piece, and the result for its values. Where its ops run is for the whole model to say."""

    piece: Piece
    result: Result

    @property
    def verdict(self) -> Verdict:
        return self.result.verdict

    def skip(self, reason: str) -> None:
        self.result = Result(self.result.case, Verdict.SKIPPED, reason)


class Bench:
    def __init__(self, model: Model, engine: Engine) -> None:
        self._model, self._engine = model, engine
        dtype = main_dtype(filter(torch.is_tensor, [*model.inputs, *model.program.constants.values()]))
        eager = [model.eager] if model.eager else []
        self._whole = Case(model.program, [model.inputs], dtype=dtype, eager=eager, sources=model.sources)
        self._whole.subjects = [model.subject] if model.subject else []
        #: How the exported graph differs from the module with no backend involved, if it does.
        self.capture_result: Result | None = None
        if self._whole.capture_problem:
            self.capture_result, self._whole = engine.check(self._whole), replace(self._whole, eager=[])
        if self._whole.capture_problem:
            raise UsageError(f"{model.name} does not run on its inputs: {self._whole.capture_problem}")
        self.activations = Activations(model.program, model.inputs)

    def whole(self, in_eager: Mapping[Node, str]) -> Result:
        """The model end to end. `in_eager` holds the nodes to keep from the backend, each with the reason."""
        names = {node.name: reason for node, reason in in_eager.items()}
        return self._engine.check(replace(self._whole, in_eager=names, twin=self._whole))

    def alone(self, piece: Piece) -> Trial:
        """A piece with a compile of its own."""
        return _trial(piece, self._engine.check(self._case(piece)))

    def placements(self, outcome: Outcome) -> Outcome:
        """The outcome of the whole model, by the names of the model's own nodes."""
        return outcome

    def each_node(self, progress: Progress) -> dict[Node, Trial]:
        """Every op alone, on its own activations."""
        pieces = {
            self._case(piece): piece for piece in (self.activations.cut([node]) for node in self._model.program.ops)
        }
        trials: dict[Case, Trial] = {}
        for result in self._engine.check_together(list(pieces)):
            trials[result.case] = _trial(pieces[result.case], result)
            progress("each op alone", len(trials), len(pieces))
        return {piece.nodes[0]: trials[case] for case, piece in pieces.items()}

    def _case(self, piece: Piece) -> Case:
        request = Request(sorted(set(map(op_name, piece.nodes))), proves_placement=False)
        dtype, sources = main_dtype(piece.tensors), self._model.sources
        return Case(piece.program, [piece.inputs], request, dtype=dtype, sources=sources, kin=piece.signature)


class BackwardBench(Bench):
    """Checks the gradients of the model and of its pieces. Raises `NoGradient` if the model has none."""

    def __init__(self, bench: Bench) -> None:
        vars(self).update(vars(bench), capture_result=None)
        if (whole := self._engine.backward(self._whole)) is None:
            raise NoGradient("no output depends on a float input or on a parameter that requires gradients")
        self._whole = whole

    def each_node(self, progress: Progress) -> dict[Node, Trial]:
        trials = super().each_node(lambda _, *counts: progress("the gradient of each op alone", *counts))
        return {node: trial for node, trial in trials.items() if trial.result.reason != _NOTHING_TO_DIFFERENTIATE}

    def placements(self, outcome: Outcome) -> Outcome:
        derivation = self._whole.program.derivation
        assert derivation is not None
        parts: dict[str, list[str]] = {node.name: [] for node in self._model.program.ops}
        for name, origin in derivation.backward.items():
            parts.get(origin, []).extend([name] * (outcome.placement[name] != Placement.FOLDED))
        return replace(
            outcome,
            placement={
                origin: combine_placements([outcome.placement[name] for name in names] or [Placement.LOWERED])
                for origin, names in parts.items()
            },
            reasons={
                origin: max(map(outcome.reasons.get, names, [""] * len(names)), default="")
                for origin, names in parts.items()
            },
        )

    def _case(self, piece: Piece) -> Case:
        forward, derivation = super()._case(piece), self._whole.program.derivation
        in_the_model = not derivation or not derivation.differentiated.isdisjoint(node.name for node in piece.nodes)
        try:
            case = self._engine.backward(forward) if in_the_model else None
        except NoGradient as reason:
            return skipped(forward, str(reason))
        if case and case.is_runnable:
            # What the backward pass holds may depend on the data.
            case.kin = piece.signature, case.program.text
        return case or skipped(forward, _NOTHING_TO_DIFFERENTIATE)


def _trial(piece: Piece, result: Result) -> Trial:
    trial = Trial(piece, result)
    if result.capture_matches is False:
        trial.skip(f"eager cannot run it apart from the model: {result.reason}")
    elif result.outcome and not result.verdict.is_failure:
        result.case.forget()
        trial.result = replace(result, outcome=replace(result.outcome, results=[]))
    return trial
