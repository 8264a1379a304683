"""Makes cases of a model and of pieces of it, for the engine to check."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import torch
from torch.fx import Node

from lowering_tests.capture.one_run import note_spellings
from lowering_tests.common.verdicts import Mode, Verdict
from lowering_tests.diagnose.blame import Suspects, Trial
from lowering_tests.engine.case import Calls, Case, Expected, Label, Origin
from lowering_tests.engine.check import Engine
from lowering_tests.engine.judge import judge
from lowering_tests.engine.plan import with_its_module
from lowering_tests.engine.references import references
from lowering_tests.engine.request import Request
from lowering_tests.engine.result import Result
from lowering_tests.errors import UsageError
from lowering_tests.graph import int8
from lowering_tests.graph.branches import branches
from lowering_tests.graph.cut import Activations, Piece
from lowering_tests.graph.program import call_target
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import identical, main_dtype
from lowering_tests.lowering.job import Outcome
from lowering_tests.model.capturing import Model
from lowering_tests.model.draws import Draws, has_inner_dropout, on_the_examples_branch, turn_off_inner_dropout
from lowering_tests.oracle.symptom import Kind

#: Takes what is going on, how much of it is done, and how much there is, if that is known.
Progress = Callable[[str, int, int | None], None]


class ModelTrials:
    def __init__(self, model: Model, engine: Engine) -> None:
        self._model, self._engine = model, engine
        origin = Origin([model.subject] if model.subject else [], imports=model.sources)
        if engine.start().info.compiles_python and model.subject:
            note_spellings(model.program, model.subject)
            origin = with_its_module(origin)
        # Samples that differ are the further calls that a pass needs.
        example, *samples = model.input_sets
        calls = Calls(
            model.input_sets,
            not any(_all_differ(example, each) for each in samples),
            is_row=model.first_step is not None,
        )
        expected = Expected(model.eager, uncast=model.original, rules=model.outputs)
        self._whole = Case(model.program, calls, label=Label(dtype=model.dtype), origin=origin, expected=expected)
        #: How the exported graph differs from the module with no backend involved, if it does.
        self.capture_result: Result | None = None
        if references(self._whole).capture_problem:
            self.capture_result = engine.check(self._whole)
            self._whole = replace(self._whole, expected=replace(expected, eager=()))
        known = references(self._whole)
        if known.capture_problem:
            raise UsageError(f"{model.name} does not run on its inputs: {known.capture_problem}")
        model.outputs.insist_on_something(known.expectations[0])
        self._call, self._layers = known.expectations[0], int8.layers(model.program)
        #: If the model draws random numbers: those, the model with them as inputs, and its result for each whole run.
        self._draws: Draws | None = None
        self._same_draws: Case | None = None
        self._on_same_draws: dict[Result, Result] = {}
        if self._call.draws_random_numbers:
            self._draws = Draws(model.program, on_the_examples_branch(self._whole))
            self._same_draws = self._draws.case(self._whole, model.outputs)
            own = {(node.name, node.target) for node in model.program.ops}
            ops = self._same_draws.program.ops
            self._in_place_of_draws = [node.name for node in ops if (node.name, node.target) not in own]
            # The user's rule would compare the results of different draws.
            expected = replace(self._whole.expected, rules=replace(model.outputs, accept=None))
            self._whole = replace(self._whole, expected=expected)
            # It takes over the references, and with them the draws that the first case has made.
            references(self._whole)
        self._unsplit: Result | None = None
        self._activate(0)

    def _activate(self, call: int) -> None:
        if self._draws and call < len(self._draws.states):
            torch.set_rng_state(self._draws.states[call])
        program = replace(self._model.program, state=self._call.program.state)
        self._suspects = Suspects(program, [self._call.inputs], self._case)

    @property
    def activations(self) -> Activations:
        return self._suspects.activations

    def takes_another_branch(self, call: int) -> bool:
        """Whether the module runs other ops in this call than on the example, so that the program does not hold."""
        whole = self._whole
        is_recorded = references(whole).expectations[call].program.graph is not whole.program.graph
        return is_recorded and bool(whole.origin.module) and not branches(whole.program)

    def focus_on(self, failed: Result) -> None:
        """From here on, pieces get the activations of the call that failed."""
        if failed.failed_set:
            self._call = references(self._whole).expectations[failed.failed_set]
            self._activate(failed.failed_set)

    def is_right_at_fixed_sizes(self) -> bool:
        """Whether the model fails at other sizes than the example's, and is right if it is compiled for those."""
        shapes = [[each.shape for each in inputs] for inputs in (self._call.inputs, self._model.input_sets[0])]
        if shapes[0] == shapes[1] or references(self._whole).is_row:
            return False
        return not self.alone(self.cut(self._without_draws(self._model.program.ops))).verdict.is_failure

    def whole(self, in_eager: Mapping[Node, str]) -> Result:
        """The model end to end. `in_eager` holds the nodes to keep from the backend, each with the reason."""
        if in_eager:
            return self._run_whole(in_eager)
        self._unsplit = self._unsplit or self._run_whole({})
        return self._unsplit

    def _run_whole(self, in_eager: Mapping[Node, str]) -> Result:
        names = {node.name: reason for node, reason in in_eager.items()}
        case = _leaving_out(self._whole, names)
        if names and any(map(self.takes_another_branch, range(len(references(self._whole).expectations)))):
            # Only the program can be split, and it has the example's branch alone.
            example = Calls(case.input_sets[:1], adds_one=False)
            case = replace(case, calls=example, expected=replace(case.expected, eager=()))
        result = self._engine.check(case)
        if not result.outcome or result.outcome.failure:
            return result
        if self._same_draws:
            return self._with_same_draws(result, self._same_draws)
        if result.verdict == Verdict.FALLBACK:
            # That verdict does not say whether the values could be judged.
            only_values = replace(result.case, request=Request(proves_placement=False))
            values = judge(only_values, result.outcome, result.tolerance.precision)
            if values.verdict == Verdict.SKIPPED:
                return replace(result, verdict=values.verdict, reason=values.reason)
        return result

    def _with_same_draws(self, as_written: Result, case: Case) -> Result:
        """The model as it is tells where its ops run, and the one with its draws as inputs whether they are right."""
        values = self._engine.check(_leaving_out(case, as_written.case.request.in_eager))
        if values.outcome and values.outcome.failure:
            # The backend may lack an op that we put in the place of a random one.
            ours = dict.fromkeys(self._in_place_of_draws, "it stands for a random op")
            values = self._engine.check(_leaving_out(case, {**ours, **as_written.case.request.in_eager}))
        verdict, reason = values.verdict, values.reason
        if as_written.verdict == Verdict.MISMATCH and verdict != Verdict.MISMATCH:
            return as_written
        if verdict == Verdict.PASS and len(case.input_sets) < len(as_written.case.input_sets):
            verdict, reason = Verdict.SKIPPED, "a sample takes another branch, and draws random numbers; check it alone"
        elif verdict == Verdict.PASS and as_written.unlowered:
            verdict = Verdict.FALLBACK
        elif verdict not in (Verdict.PASS, Verdict.MISMATCH, Verdict.SKIPPED):
            # The user's model runs, so this is no finding.
            reason = f"with its random numbers as inputs, the model ends in {verdict}: {reason}"
            verdict = Verdict.SKIPPED
        result = replace(
            as_written,
            verdict=verdict,
            reason=reason,
            symptoms=values.symptoms,
            budget_used=values.budget_used,
            failed_set=values.failed_set if values.symptoms else 0,
        )
        self._on_same_draws[result] = values
        return result

    def judged(self, whole: Result) -> Result:
        """The run whose values that verdict is about."""
        return self._on_same_draws.get(whole, whole)

    def suspects(self, whole: Result, nodes: Sequence[Node]) -> list[Node]:
        """Those of these ops that took part in the failure."""
        return self._without_draws(nodes) if whole in self._on_same_draws else list(nodes)

    def _without_draws(self, nodes: Sequence[Node]) -> list[Node]:
        return [node for node in nodes if not self._draws or node not in self._draws.nodes]

    def cut(self, nodes: Sequence[Node]) -> Piece:
        """These ops, and in int8 the rest of their layers."""
        taken = {each for layer in self._layers if not set(nodes).isdisjoint(layer) for each in layer}
        piece = self.activations.cut([node for node in self._model.program.ops if node in taken])
        if self._on_same_draws and any(map(has_inner_dropout, taken)):
            turn_off_inner_dropout(piece.program.graph)
        return piece

    def alone(self, piece: Piece) -> Trial:
        """A piece with a compile of its own."""
        return _trial(piece, self._engine.check(self._case(piece)))

    def placements(self, outcome: Outcome) -> Outcome:
        """The outcome of the whole model, by the names of the model's own nodes."""
        return outcome

    def unchecked(self) -> dict[Node, Trial]:
        """Every op, with no check of its own."""
        pieces = (self.activations.cut([node]) for node in self._model.program.ops)
        skipped = functools.partial(Result, verdict=Verdict.SKIPPED, reason="only the whole was checked")
        return {piece.nodes[0]: Trial(piece, skipped(ModelTrials._case(self, piece))) for piece in pieces}

    def each_node(self, progress: Progress, on_trial: Callable[[Trial], None]) -> dict[Node, Trial]:
        """Every op alone, on its own activations. In int8 that is every layer, which several nodes share."""
        trials: list[Trial] = []
        progress("each op alone", 0, len(self._layers))
        for trial in self._suspects.each_alone(self._engine, self._layers):
            trials.append(self._as_it_matters(_trial(trial.piece, trial.result)))
            on_trial(trials[-1])
            progress("each op alone", len(trials), len(self._layers))
        # A conversion between two layers goes with the first.
        trials.sort(key=lambda trial: self._layers.index(trial.piece.nodes), reverse=True)
        by_node = {node: trial for trial in trials for node in trial.piece.nodes}
        self._blame_round_trips(by_node)
        return {node: by_node[node] for node in self._model.program.ops}

    def _blame_round_trips(self, trials: dict[Node, Trial]) -> None:
        """A conversion that is wrong by itself would make the layers on both its sides look wrong."""
        wrong = [trial for trial in dict.fromkeys(trials.values()) if trial.verdict == Verdict.MISMATCH]
        trips = [trip for trial in wrong for trip in int8.round_trips(trial.piece.nodes)]
        uses = Counter(trip[0] for trip in trips)
        shared = {trip[0]: trip for trip in trips if uses[trip[0]] > 1}
        for guilty in self._suspects.each_alone(self._engine, shared.values()):
            if guilty.verdict == Verdict.MISMATCH:
                for trial in (trial for trial in wrong if guilty.piece.nodes[0] in trial.piece.nodes):
                    trial.skip("a conversion next to it is wrong")
                trials.update(dict.fromkeys(guilty.piece.nodes, guilty))

    def _as_it_matters(self, trial: Trial) -> Trial:
        """An op may be wrong in elements that only reach what the user has masked out."""
        result, outputs = trial.result, self._model.outputs
        kinds = {symptom.kind for symptom in result.symptoms}
        if not outputs.masks or not kinds or kinds - {Kind.VALUES, Kind.NON_FINITE} or result.failed_set:
            return trial
        assert result.outcome is not None
        in_an_input = any(each.position >= len(trial.piece.gives) for each in result.symptoms)
        if result.case.label.mode == Mode.BACKWARD or in_an_input:
            return trial
        wrong, expectation = {}, result.expectations[0]
        for position in (symptom.position for symptom in result.symptoms):
            got, right = result.outcome.results[0][position], expectation.expected[position]
            allowed = expectation.budget_at(position, result.tolerance).allowed
            wrong[trial.piece.gives[position]] = right.where((got.double() - right.double()).abs() <= allowed, got)
        program = replace(self._model.program, state=self._call.program.state)
        values = program.evaluate(self._call.inputs, lambda node, *call: wrong.get(node, call_target(node, *call)))
        if all(map(identical, outputs.regarded(self._call, program.results(values)), self._call.expected)):
            trial.skip("it is wrong only where no output that counts depends on it")
        return trial

    def _case(self, piece: Piece) -> Case:
        request = Request(sorted(set(map(op_name, piece.own))), proves_placement=False)
        label = Label(dtype=self._model.dtype if piece.own != piece.nodes else main_dtype(piece.tensors))
        return Case(piece.program, Calls([piece.inputs]), request, label, Origin(imports=self._model.sources))


def _leaving_out(case: Case, in_eager: Mapping[str, str]) -> Case:
    references(case)  # For the new case to share.
    return replace(case, request=replace(case.request, in_eager=in_eager))


def _all_differ(example: Sequence[torch.Tensor], sample: Sequence[torch.Tensor]) -> bool:
    return not any(map(identical, example, sample))


def _trial(piece: Piece, result: Result) -> Trial:
    # An int8 layer is one kernel, so the shrinker must leave its conversions on.
    result = replace(result, is_isolated=piece.own != piece.nodes and len(piece.own) <= 2)
    trial = Trial(piece, result)
    if result.capture_matches is False:
        trial.skip(f"eager cannot run it apart from the model: {result.reason}")
    elif result.outcome and not result.verdict.is_failure:
        references(result.case).forget()
        trial.result = replace(result, outcome=replace(result.outcome, results=[]))
    return trial
