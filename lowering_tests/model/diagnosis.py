"""Decides what to run, and whom to blame: the whole model, then each op alone, then sets of ops."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch.fx import Node

from lowering_tests.common.verdicts import Verdict
from lowering_tests.diagnose import blame
from lowering_tests.diagnose.blame import Trial
from lowering_tests.engine.result import Result
from lowering_tests.engine.wording import problem_text
from lowering_tests.graph import int8
from lowering_tests.lowering.job import Outcome
from lowering_tests.model.lookalikes import lookalikes
from lowering_tests.model.trials import ModelTrials, Progress
from lowering_tests.oracle.symptom import Kind

# How many different combinations are searched for, each after those before it were left in eager.
_MAX_SEARCHES = 4
#: For all of them together.
SEARCH_SECONDS = 180


@dataclass
class Diagnosis:
    #: The run that gives the end-to-end verdict.
    whole: Result
    alone: dict[Node, Trial]
    #: The first run of the model that came to its end, which shows where each op runs. None if none did.
    placed: Outcome | None = None
    #: Ops, and sets of ops, that the backend gets wrong, fails on or declines.
    blamed: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: Whether the model is right once the blamed ops are left in eager.
    is_explained: bool = False
    checked_alone: bool = True


def _is_broken(result: Result) -> bool:
    return result.verdict.is_failure and result.verdict != Verdict.FALLBACK


class CulpritSearch:
    def __init__(
        self,
        model_trials: ModelTrials,
        progress: Progress,
        on_whole: Callable[[Result], None],
        on_trial: Callable[[Trial], None],
    ) -> None:
        self._trials, self._progress, self._on_whole, self._on_trial = model_trials, progress, on_whole, on_trial
        self._in_eager: dict[Node, str] = {}
        self._runs: list[Result] = []
        self._blamed: list[Trial] = []
        self._notes: list[str] = []

    def run(self, stop_if_right: bool = False) -> Diagnosis:
        self._on_whole(latest := self._run_whole())
        if stop_if_right and latest.outcome and latest.verdict in (Verdict.PASS, Verdict.FALLBACK):
            placements = self._trials.placements(latest.outcome)
            return Diagnosis(latest, self._trials.unchecked(), placements, is_explained=True, checked_alone=False)
        if _is_broken(latest) and self._trials.takes_another_branch(latest.failed_set):
            note = "the failed call takes another branch than the example. Make it the example to find the op at fault"
            placed = self._trials.placements(latest.outcome) if latest.outcome and _finished(latest) else None
            return Diagnosis(latest, self._trials.unchecked(), placed, notes=[note], checked_alone=False)
        self._trials.focus_on(latest)
        alone = self._trials.each_node(self._progress, self._on_trial)
        trials = list(dict.fromkeys(alone.values()))
        wrong = [trial for trial in trials if trial.verdict == Verdict.MISMATCH]
        # Where the model runs, an op that only fails to run by itself is no fault of the backend's on this model.
        stopping = [trial for trial in trials if trial.verdict.is_failure and trial not in wrong]
        if stopping and not _finished(latest):
            latest = self._without(stopping)
        if wrong and _is_broken(latest):
            latest = self._without(wrong)
        else:
            self._blamed += wrong
        self._deadline = time.monotonic() + SEARCH_SECONDS
        for _ in range(_MAX_SEARCHES):
            found = self._search(list(alone), latest.verdict) if _is_broken(latest) else []
            if not found:
                break
            latest = self._without(found)

        # A backend may decline ops. The verdict is then that of the model with those ops in eager.
        whole = next((result for result in self._runs if result.verdict != Verdict.UNSUPPORTED), latest)
        if _is_broken(latest) and latest is not whole:
            self._notes.append(f"with the culprits left in eager the model still fails: {problem_text(latest)}")
        elif _is_broken(whole) and latest.verdict in (Verdict.PASS, Verdict.FALLBACK):
            self._notes.append("with the culprits left in eager, the model gives the right result")
        finished = (result.outcome for result in self._runs if result.outcome and _finished(result))
        placed = next(map(self._trials.placements, finished), None)
        order = {node: position for position, node in enumerate(alone)}
        blamed = sorted(self._blamed, key=lambda trial: order[trial.piece.own[0]])
        return Diagnosis(whole, alone, placed, blamed, self._notes, not _is_broken(latest))

    def _run_whole(self) -> Result:
        self._progress("the model without the failing ops" if self._in_eager else "the whole model", 0, None)
        self._runs.append(self._trials.whole(self._in_eager))
        return self._runs[-1]

    def _without(self, trials: Sequence[Trial]) -> Result:
        """Blames these pieces, and runs the model with them in eager."""
        self._blamed += trials
        for trial in trials:
            cause = problem_text(trial.result).partition("\n")[0]
            reason = f"the backend declined it: {cause}" if trial.verdict == Verdict.UNSUPPORTED else ""
            reason = reason or f"left in eager as a culprit ({trial.verdict})"
            self._in_eager |= dict.fromkeys(int8.separable(trial.piece.own), reason)
        return self._run_whole()

    def _search(self, nodes: Sequence[Node], verdict: Verdict) -> list[Trial]:
        """The smallest piece with this verdict, and the others like it that have it too."""
        if any(symptom.kind == Kind.REJECTED for symptom in self._runs[-1].symptoms):
            self._notes.append("every element is within its budget, so no op is to blame")
            return []
        if self._trials.is_right_at_fixed_sizes():
            self._notes.append("compiled for those very sizes it is right, so the backend mishandles a dynamic size")
            return []
        suspects = self._trials.suspects(self._runs[-1], nodes)
        candidates = [node for node in suspects if node not in self._in_eager and not int8.converts(node)]
        failing: list[Trial] = []

        def fails(subset: list[Node]) -> bool:
            if time.monotonic() > self._deadline:
                return False
            so_far = (
                f"{len(failing[0].piece.nodes)} ops are known to fail" if failing else f"among {len(candidates)} ops"
            )
            self._progress(f"searching, for at most {SEARCH_SECONDS} s: {so_far}", 0, None)
            trial = self._trials.alone(self._trials.cut(subset))
            # Only the smallest so far is kept, for its memory's sake.
            failing[:] = [trial] if trial.verdict == verdict else failing
            return trial.verdict == verdict

        smallest, minimal = blame.fewest_ops(candidates, fails)
        if time.monotonic() > self._deadline:
            fewer = "so fewer ops may fail too" if failing else "and had found no part that fails by itself"
            self._notes.append(f"the search ended after its {SEARCH_SECONDS} s, {fewer}")
            return failing
        if not failing and not (minimal and candidates and fails(candidates)):
            self._notes.append("no part of the model fails by itself in the way that the whole does")
            return []
        if not minimal:
            self._notes.append(f"the search ended after {blame.MAX_TRIES} tries, so fewer ops may fail too")
        found = list(failing)
        return found + [failing[0] for place in lookalikes(smallest, candidates) if fails(place)]


def _finished(result: Result) -> bool:
    return result.outcome is not None and result.outcome.failure is None
