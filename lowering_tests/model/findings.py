"""Turns a diagnosis into records and a report."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence

from torch.fx import Node

from lowering_tests import opnames
from lowering_tests.checks import placement
from lowering_tests.checks.check import Check, describe_call
from lowering_tests.graph.aliasing import depends_on_inputs
from lowering_tests.graph.schema import op_name
from lowering_tests.model.diagnosis import Diagnosis
from lowering_tests.model.origin import origin_of
from lowering_tests.model.report import Call, Culprit, ModelReport, OpCount
from lowering_tests.model.target import Model
from lowering_tests.model.trials import Bench, Trial
from lowering_tests.verdicts import Placement, Verdict, combine_placements


class Findings:
    def __init__(self, model: Model, bench: Bench, diagnosis: Diagnosis, backend: str, allow: Collection[Verdict]):
        self._bench, self._diagnosis = bench, diagnosis
        self._varying = depends_on_inputs(model.program.graph)
        self._calls = {node: self._call(node, trial) for node, trial in diagnosis.alone.items()}
        #: Each culprit, by the trial that shows it.
        self.culprits = {
            trial: Culprit([self._calls[node] for node in trial.piece.nodes], trial.verdict, trial.check.record.message)
            for trial in diagnosis.blamed
            if trial.verdict != Verdict.UNSUPPORTED
        }
        whole = diagnosis.whole.record
        #: Every check whose record belongs in the run folder.
        self.checks = [self._end_to_end()]
        if bench.capture_check:
            bench.capture_check.record.test = "model::capture"
            self.checks.append(bench.capture_check)
        self.checks += [
            self._in_the_model(trial) for trial in dict.fromkeys([*diagnosis.alone.values(), *diagnosis.blamed])
        ]
        for check in self.checks:
            check.record.backend = backend

        verdicts = {check.record.verdict for check in self.checks}
        calls = list(self._calls.values())
        self.report = ModelReport(
            model=model.name,
            backend=backend,
            verdict=whole.verdict,
            message=whole.message,
            budget_used=whole.budget_used,
            calls=calls,
            ops=_count_ops(calls),
            groups=whole.groups,
            culprits=list(self.culprits.values()),
            findings=[each for each in Verdict if each in verdicts and each.is_failure and each not in allow],
            warnings=model.warnings + ([bench.capture_check.record.message] if bench.capture_check else []),
            notes=diagnosis.notes,
        )

    def _call(self, node: Node, trial: Trial) -> Call:
        record, placed = trial.check.record, self._diagnosis.placed
        if trial.verdict.is_failure and trial not in self._diagnosis.blamed:
            trial.check.decide(
                Verdict.SKIPPED, f"it runs in the model, but not alone ({trial.verdict}): {record.message}"
            )
        origin = origin_of(node)
        return Call(
            node=node.name,
            op=op_name(node),
            module=origin.module,
            source=origin.source,
            text=describe_call(node, self._bench.activations.read[node]),
            placement=placed.placement[node.name] if placed else None,
            reason=placed.reasons.get(node.name, "") if placed else "",
            verdict=record.verdict,
            message=record.message,
            budget_used=record.budget_used,
        )

    def _end_to_end(self) -> Check:
        check = self._diagnosis.whole
        record = check.record
        record.test = "model::end_to_end"
        record.groups = _count_groups(list(self._calls.values())) if self._diagnosis.placed else None
        if self.culprits and record.verdict.is_failure and record.verdict != Verdict.FALLBACK:
            # Coverage charges a failure to the record's ops, and the others only inherit it.
            record.ops = sorted({op for culprit in self.culprits.values() for op in culprit.ops})
            record.overloads = {op: places for op, places in record.overloads.items() if op in record.ops}
        return check

    def _in_the_model(self, trial: Trial) -> Check:
        """Gives a piece's record its name, and the placement that its ops have in the whole model."""
        check, nodes, placed = trial.check, trial.piece.nodes, self._diagnosis.placed
        record, calls = check.record, [self._calls[node] for node in nodes]
        names = "+".join(node.name for node in (nodes if len(nodes) < 4 else (nodes[0], nodes[-1])))
        record.test, record.groups = "::".join(filter(None, ("model", calls[0].module, names))), None
        unlowered = []
        if placed:
            by_op = {op: [node for node in nodes if op_name(node) == op] for op in record.ops}
            record.overloads = placement.placement_by_overload(by_op, placed)
            record.placement = {op: combine_placements(places.values()) for op, places in record.overloads.items()}
            unlowered = [self._calls[node] for node in nodes if self._should_have_been_lowered(node)]
        lines = [
            record.message,
            *(f"{call.op} was not lowered ({call.placement}): {call.reason}" for call in unlowered),
        ]
        verdict = Verdict.FALLBACK if unlowered and not record.verdict.is_failure else record.verdict
        if verdict != Verdict.PASS:
            check.decide(verdict, *lines, *(f"call: {call.text}" for call in calls))
        return check

    def _should_have_been_lowered(self, node: Node) -> bool:
        """Folding is right for an op that computes on constants alone, such as a mask made from `arange`."""
        call = self._calls[node]
        folded_away = call.placement == Placement.FOLDED and node in self._varying and not opnames.is_foldable(call.op)
        return call.falls_back or folded_away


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
