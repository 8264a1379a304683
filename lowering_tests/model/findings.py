"""Turns a diagnosis into records and a report."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from torch.fx import Node

from lowering_tests.common import opnames
from lowering_tests.common.verdicts import Placement, Verdict, combine_placements
from lowering_tests.diagnose.blame import Trial
from lowering_tests.engine import placement
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.engine.wording import describe_call, kernel_counts, problem_text, record_of
from lowering_tests.graph.aliasing import depends_on_inputs
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.schema import op_name
from lowering_tests.lowering.job import Variant
from lowering_tests.model.capturing import Model
from lowering_tests.model.diagnosis import Diagnosis
from lowering_tests.model.gradients import GradientTrials
from lowering_tests.model.origin import origin_of
from lowering_tests.model.report import Call, Culprit, OpCount
from lowering_tests.model.text import ModelReport
from lowering_tests.model.trials import ModelTrials
from lowering_tests.records.record import END_TO_END, Record
from lowering_tests.run.session import Session


def test_of(trial: Trial) -> str:
    nodes = trial.piece.own
    names = "+".join(node.name for node in (nodes if len(nodes) < 4 else (nodes[0], nodes[-1])))
    return "::".join(filter(None, ("model", origin_of(nodes[0]).module, names)))


def _explain(diagnosis: Diagnosis, run: Session) -> None:
    """Of the sites of one mistake, the first is traced to its stage. Its workaround is tried on the whole model."""
    firsts: dict[object, Result] = {}
    for trial in diagnosis.blamed:
        trial.result = run.explain(trial.result, with_stage=False)
        if (
            mistake := (trial.result.signature, *trial.result.case.ops, *(trial.result.causes or ())[:1])
        ) not in firsts:
            trial.result = firsts[mistake] = run.explain(trial.result)
    helped = [result for result in firsts.values() if result.workaround]
    if not helped or not diagnosis.whole.verdict.is_failure:
        return
    variant = Variant(
        optimizes=all(result.passes for result in helped),
        disabled_passes=tuple(dict.fromkeys(name for result in helped for name in result.passes)),
    )
    whole = run.engine.experiment(diagnosis.whole.case, variant)
    how = " and ".join(dict.fromkeys(str(result.workaround) for result in helped))
    if variant.optimizes and whole.outcome and whole.outcome.workaround:
        how = whole.outcome.workaround
    if whole.verdict in (Verdict.PASS, Verdict.FALLBACK):
        diagnosis.notes.append(f"with the workaround {how}, the whole model is right")
    else:
        diagnosis.notes.append(f"with the workaround {how}, the whole model still fails ({whole.verdict})")


class Findings:
    def __init__(
        self, model: Model, model_trials: ModelTrials, diagnosis: Diagnosis, run: Session, allow: Collection[Verdict]
    ):
        backend = run.backend.name
        _explain(diagnosis, run)
        self._trials, self._diagnosis, self._backend = model_trials, diagnosis, backend
        self._varying = depends_on_inputs(model.program.graph)
        self._calls = {node: self._call(node, trial) for node, trial in diagnosis.alone.items()}
        #: Each culprit, by the trial that shows it.
        self.culprits = {
            trial: Culprit(
                [self._calls[node] for node in trial.piece.own],
                trial.verdict,
                problem_text(trial.result),
                cause=next(iter(trial.result.causes or ()), None),
                stage=trial.result.stage,
                passes=list(trial.result.passes),
                workaround=trial.result.workaround,
                together=len(trial.piece.own) > 1 and trial not in diagnosis.alone.values(),
            )
            for trial in diagnosis.blamed
            if trial.verdict != Verdict.UNSUPPORTED
        }
        whole = self._end_to_end()
        #: Every record of the run, with the result behind it.
        self.records: dict[Result, Record] = {diagnosis.whole: whole}
        if capture := model_trials.capture_result:
            self.records[capture] = record_of(capture, "model::capture", backend)
        for trial in dict.fromkeys((*diagnosis.alone.values(), *diagnosis.blamed)):
            if diagnosis.checked_alone or any(map(self._should_have_been_lowered, trial.piece.nodes)):
                self.records[trial.result] = self._in_the_model(trial)

        for result, record in self.records.items():
            run.waive(result, record)
        if self.culprits and whole.verdict.is_failure and whole.verdict != Verdict.FALLBACK:
            # A large model nearly always has some trait, such as an infinity in a mask. Its culprits decide.
            whole.waived = all(self.records[trial.result].waived for trial in self.culprits) and diagnosis.is_explained
        verdicts = {record.verdict for record in self.records.values() if not record.waived}
        calls, is_backward = list(self._calls.values()), isinstance(model_trials, GradientTrials)
        self.report = ModelReport(
            model=model.name,
            backend=backend,
            verdict=whole.verdict,
            message=whole.message,
            failure=problem_text(replace(diagnosis.whole, unlowered=[])),
            budget_used=whole.budget_used,
            calls=calls,
            ops=_count_ops(calls),
            groups=whole.groups,
            culprits=list(self.culprits.values()),
            findings=[each for each in Verdict if each in verdicts and each.is_failure and each not in allow],
            warnings=[*model.warnings, problem_text(capture)] if capture else model.warnings,
            notes=diagnosis.notes,
            dtype=model.dtype,
            precision=run.engine.precision,
            samples=len(model.input_sets),
            outputs=[] if is_backward else model.outputs.measured(model_trials.judged(diagnosis.whole)),
            quantizer=model.quantizer or None,
            is_int8=is_int8(model.program),
            kernels=kernel_counts(diagnosis.whole.outcome),
            latency=_latency(diagnosis.whole),
            graph_breaks=list(map(str, diagnosis.placed.graph_breaks)) if diagnosis.placed else [],
            checked_alone=diagnosis.checked_alone,
        )

    def _call(self, node: Node, trial: Trial) -> Call:
        if trial.verdict.is_failure and trial not in self._diagnosis.blamed:
            trial.skip(f"it runs in the model, but not alone ({trial.verdict}): {problem_text(trial.result)}")
        result, placed = trial.result, self._diagnosis.placed
        origin = origin_of(node)
        return Call(
            node=node.name,
            op=op_name(node),
            module=origin.module,
            source=origin.source,
            text=describe_call(node, self._trials.activations.read[node]),
            placement=placed.placement[node.name] if placed else None,
            reason=placed.reasons.get(node.name, "") if placed else "",
            verdict=result.verdict,
            message=problem_text(result),
            budget_used=result.budget_used,
        )

    def _end_to_end(self) -> Record:
        record = record_of(self._diagnosis.whole, END_TO_END, self._backend)
        # The report lists the calls itself, with their modules.
        record.message = problem_text(self._diagnosis.whole)
        record.groups = _count_groups(list(self._calls.values())) if self._diagnosis.placed else None
        if self.culprits and record.verdict.is_failure and record.verdict != Verdict.FALLBACK:
            # Coverage charges a failure to the record's ops, and the others only inherit it.
            record.ops = sorted({op for culprit in self.culprits.values() for op in culprit.ops})
            record.overloads = {op: places for op, places in record.overloads.items() if op in record.ops}
        return record

    def _in_the_model(self, trial: Trial) -> Record:
        """Gives a piece's record its name, and the placement that its ops have in the whole model."""
        nodes, placed = trial.piece.nodes, self._diagnosis.placed
        calls = [self._calls[node] for node in trial.piece.own]
        record = record_of(trial.result, test_of(trial), self._backend)
        record.groups, record.placement = None, {}
        unlowered = []
        if placed:
            by_op = {op: [node for node in nodes if op_name(node) == op] for op in record.ops}
            record.overloads = placement.placement_by_overload(trial.piece.program, by_op, placed)
            record.placement = {op: combine_placements(places.values()) for op, places in record.overloads.items()}
            unlowered = [self._calls[node] for node in nodes if self._should_have_been_lowered(node)]
        lines = [
            problem_text(trial.result),
            *(f"{call.op} was not lowered ({call.placement}): {call.reason}" for call in unlowered),
        ]
        if unlowered and not record.verdict.is_failure:
            record.verdict = Verdict.FALLBACK
        if record.verdict != Verdict.PASS:
            record.message = "\n".join(filter(None, [*lines, *(f"call: {call.text}" for call in calls)]))
        return record

    def _should_have_been_lowered(self, node: Node) -> bool:
        """Folding is right for an op that computes on constants alone, such as a mask made from `arange`."""
        call = self._calls[node]
        folded_away = call.placement == Placement.FOLDED and node in self._varying and not opnames.is_foldable(call.op)
        return call.falls_back or folded_away


def _latency(whole: Result) -> float | None:
    """Of the fastest call at the example's sizes. None if part of the model ran outside the backend's callable."""
    if not whole.outcome or whole.outcome.groups != 1 or whole.case.request.in_eager or whole.outcome.declined:
        return None
    shapes = [[tensor.shape for tensor in inputs] for inputs in references(whole.case).inputs]
    timed = zip(shapes, whole.outcome.call_seconds, strict=False)
    return min((seconds for shape, seconds in timed if shape == shapes[0]), default=None)


def _count_groups(calls: Sequence[Call]) -> int:
    """A backend may split a graph further than the harness does, so the count comes from the placements."""
    running = (call for call in calls if call.placement != Placement.FOLDED)
    return sum(not falls_back for falls_back, _ in itertools.groupby(running, lambda call: call.falls_back))


def _count_ops(calls: Sequence[Call]) -> dict[str, OpCount]:
    ops = {}
    for op, count in Counter(call.op for call in calls).most_common():
        places = Counter(call.placement for call in calls if call.op == op and call.placement)
        ops[op] = OpCount(count, combine_placements(places) if places else None, dict(places))
    return ops
