"""The same checks for a model's backward pass."""

from collections.abc import Callable
from dataclasses import replace

from torch.fx import Node

from lowering_tests.common.verdicts import Placement, combine_placements
from lowering_tests.diagnose.blame import Trial
from lowering_tests.engine.backward import NoGradient, skipped
from lowering_tests.engine.case import Case
from lowering_tests.engine.result import Result
from lowering_tests.graph.cut import Piece
from lowering_tests.lowering.job import Outcome
from lowering_tests.model.trials import ModelTrials, Progress


class GradientTrials(ModelTrials):
    """Checks the gradients of the model and of its pieces. Raises `NoGradient` if the model has none."""

    def __init__(self, model_trials: ModelTrials) -> None:
        vars(self).update(vars(model_trials), capture_result=None, _unsplit=None)
        if (whole := self._engine.backward(self._whole)) is None:
            raise NoGradient("no output depends on a float input or on a parameter that requires gradients")
        self._whole, self._on_same_draws = whole, {}
        self._without_gradient: set[Case] = set()
        self._suspects = self._suspects.checked_as(self._case)
        self._same_draws = self._same_draws and self._engine.backward(self._same_draws)

    def focus_on(self, failed: Result) -> None:
        """Output gradients are drawn anew for each piece anyway."""

    def each_node(self, progress: Progress, on_trial: Callable[[Trial], None]) -> dict[Node, Trial]:
        trials = super().each_node(lambda _, *counts: progress("the gradient of each op alone", *counts), on_trial)
        return {node: trial for node, trial in trials.items() if trial.result.case not in self._without_gradient}

    def placements(self, outcome: Outcome) -> Outcome:
        derivation = self._whole.program.derivation
        assert derivation is not None
        parts: dict[str, list[str]] = {node.name: [] for node in self._model.program.ops}
        for name, origin in derivation.backward.items():
            if origin in parts and outcome.placement[name] != Placement.FOLDED:
                parts[origin].append(name)
        placement, reasons = {}, {}
        for origin, names in parts.items():
            placement[origin] = combine_placements([outcome.placement[name] for name in names] or [Placement.LOWERED])
            reasons[origin] = max((outcome.reasons.get(name, "") for name in names), default="")
        return replace(outcome, placement=placement, reasons=reasons)

    def _case(self, piece: Piece) -> Case:
        forward, derivation = super()._case(piece), self._whole.program.derivation
        in_the_model = not derivation or not derivation.differentiated.isdisjoint(node.name for node in piece.nodes)
        try:
            case = self._engine.backward(forward) if in_the_model else None
        except NoGradient as reason:
            return skipped(forward, str(reason))
        if case is None:
            self._without_gradient.add(case := skipped(forward, "it has no gradient"))
        return case
