"""Gives a case its verdict, from what the backend did with it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch

from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.engine import placement
from lowering_tests.engine.case import Case
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.engine.timing import seconds_of, timed
from lowering_tests.graph.aliasing import downstream, upstream
from lowering_tests.graph.branches import branches
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.state import unrolled
from lowering_tests.graph.tensors import describe, identical
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.oracle.budget import Budget, of_one_op
from lowering_tests.oracle.compare import Tolerance, compare
from lowering_tests.oracle.expectation import Expectation, Judgement
from lowering_tests.oracle.gradients import expectation_of
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact
from lowering_tests.oracle.symptom import Kind, Symptom


def without_backend(case: Case) -> Result:
    """For a case that is not runnable."""
    if case.obstacle:
        return Result(case, Verdict.ERROR if case.obstacle.is_mistake else Verdict.SKIPPED, case.obstacle.reason)
    return Result(case, Verdict.MISMATCH, references(case).capture_problem or "", capture_matches=False)


def judge(case: Case, outcome: Outcome, precision: str | None = None) -> Result:
    """`precision` is what the backend says that it computes float32 in."""
    if case.expected.rejection:
        return _judge_rejection(case, outcome)
    # Outside the stopwatch, since they have one of their own.
    expectations, tolerance = references(case).expectations, replace(case.expected.tolerance, precision=precision)
    if outcome.kept_state:
        seen = len(case.program.outputs) + len(case.input_sets[0])
        calls = zip(outcome.results, expectations, strict=False)
        outcome = replace(outcome, results=[[*results[:seen], *call.expected[seen:]] for results, call in calls])
    with timed(seconds_of(case), "judge"):
        judgement, failed_set = _judge_calls(case, tolerance, outcome)
        if failed_set >= len(case.input_sets) and (folded := _as_folded(case, outcome, judgement, failed_set)):
            outcome, judgement = folded, _judge_calls(case, tolerance, outcome, len(case.input_sets))[0]
        unsteadiness = ""
        if outcome.strays and (unsteady := _as_unsteady(case, tolerance, outcome, judgement, failed_set)):
            outcome, judgement, failed_set, unsteadiness = unsteady
        symptoms = judgement.symptoms or list(_memory_symptoms(case, outcome))
        unlowered = placement.problems(case.program, case.under_test, case.request, outcome)
        result = functools.partial(
            Result,
            case,
            outcome=outcome,
            tolerance=tolerance,
            budget_used=judgement.budget_used,
            capture_matches=True,
            without_float64=expectations[0].ops_without_float64 if outcome.results else (),
            eager_bugs=sorted({bug.call for each in expectations for bug in (each.eager_bugs or {}).values()}),
        )
        if symptoms:
            failure = result(Verdict.MISMATCH, symptoms=symptoms, unlowered=unlowered, failed_set=failed_set)
            return replace(failure, unsteadiness=unsteadiness)
        failed_set = min(len(outcome.results), len(expectations) - 1)
        if outcome.failure == Verdict.MISMATCH:
            symptom = Symptom(Kind.STRAY_WRITE if outcome.wrote_astray else Kind.STRUCTURE, detail=outcome.message)
            return result(outcome.failure, symptoms=[symptom], failed_set=failed_set)
        if outcome.failure:
            return result(outcome.failure, outcome.message, failed_set=failed_set)
        if unlowered:
            return result(Verdict.FALLBACK, unlowered=unlowered)
        if judgement.doubts:
            return result(Verdict.SKIPPED, judgement.doubts[0])
        # A model's pass stands on the outputs that can be judged, and names the others.
        parts: Sequence[int | None] = case.expected.rules.counted if case.expected.rules else [None]
        doubts = [expectations[0].weakness(tolerance, only) for only in parts or [None]]
        # A wrong reference makes a wide budget.
        if all(doubts) and expectations[0].doubt_eager():
            return judge(case, outcome, precision)
        return result(Verdict.SKIPPED if all(doubts) else Verdict.PASS, "\n".join(filter(None, doubts)))


def _judge_rejection(case: Case, outcome: Outcome) -> Result:
    if outcome.results:
        detail = f"eager rejects these inputs, but got {describe(outcome.results[0])[1:-1]}"
        return Result(case, Verdict.MISMATCH, outcome=outcome, symptoms=[Symptom(Kind.ACCEPTS_INVALID, detail=detail)])
    if outcome.python_error not in ("", type(case.expected.rejection).__name__):
        return Result(
            case,
            Verdict.ERROR,
            f"{outcome.message}\nthat is no refusal of the inputs, but a mistake in a program",
            outcome,
        )
    if outcome.started and outcome.failure in (Verdict.ERROR, Verdict.UNSUPPORTED):
        return Result(case, Verdict.PASS, outcome=outcome)
    return Result(case, outcome.failure or Verdict.ERROR, outcome.message, outcome)


def _judge_calls(case: Case, tolerance: Tolerance, outcome: Outcome, limit: int | None = None) -> tuple[Judgement, int]:
    """The judgement of all calls up to the first wrong one, and which one that is."""
    total, expectations = Judgement(), references(case).expectations
    if _reads_a_number_in_eager(case, outcome):
        limit = len(case.input_sets)
    for index, (expectation, results) in enumerate(zip(expectations[:limit], outcome.results, strict=False)):
        judgement = _judge_call(case, tolerance, index, results)
        if judgement.symptoms and expectation.doubt_eager():
            judgement = _judge_call(case, tolerance, index, results)
        if judgement.symptoms and index and references(case).is_row:
            judgement = _with_earlier_rounding(case, tolerance, index, results, judgement)
        _excuse_eagers_kernels(expectation, outcome, judgement)
        if case.calls.adds_one and expectation.draws_random_numbers and index == len(expectations) - 1:
            judgement.symptoms += expectation.repeated_draws([outcome.results[0], *outcome.results[-2:]])
        if judgement.budget_used is not None:
            total.budget_used = max(total.budget_used or 0.0, judgement.budget_used)
        total.doubts += judgement.doubts
        if judgement.symptoms:
            return replace(total, symptoms=judgement.symptoms), index
    return total, 0


def _judge_call(case: Case, tolerance: Tolerance, index: int, results: Sequence[Any]) -> Judgement:
    expectation, wanted = references(case).expectations[index], case.expected
    regarded = wanted.rules.regarded(expectation, results) if wanted.rules else results
    judgement = expectation.judge(regarded, tolerance, _uncast(case, index) if wanted.uncast_is_right else ())
    if wanted.rules and index < len(case.input_sets) and not judgement.symptoms:
        objection = wanted.rules.objection(index, results, _uncast(case, index) or expectation.expected)
        judgement.symptoms += [Symptom(Kind.REJECTED, detail=objection)] if objection else []
    if index == 0 and case.request.reference is not None:
        reference = flatten_outputs(case.request.reference)
        _compare_with(reference, "reference", results, expectation, tolerance, judgement, _uncast(case, 0))
    if wanted.interpreter_tolerance.given and (interpreted := _interpreted(case, index)):
        _compare_with(interpreted, "the Interpreter", results, expectation, wanted.interpreter_tolerance, judgement)
    return judgement


def _with_earlier_rounding(
    case: Case, tolerance: Tolerance, index: int, results: Sequence[Any], alone: Judgement
) -> Judgement:
    """The backend has carried its own state, with the rounding of all calls so far. A budget for that costs more."""
    calls, outputs = references(case).expectations[: index + 1], len(case.program.outputs)
    if any(symptom.kind not in (Kind.VALUES, Kind.NON_FINITE) for symptom in alone.symptoms) or branches(case.program):
        return alone
    whole = expectation_of(unrolled(case.program, len(calls)), [each for call in calls for each in call.inputs])
    regarded = case.expected.rules.regarded(calls[-1], results) if case.expected.rules else results
    earlier = whole.expected[outputs : outputs + index * len(calls[0].inputs)]
    together = whole.judge([*regarded[:outputs], *earlier, *regarded[outputs:]], tolerance)
    return alone if together.symptoms else together


def _excuse_eagers_kernels(expectation: Expectation, outcome: Outcome, judgement: Judgement) -> None:
    """A backend that leaves a call to PyTorch gets PyTorch's wrong result."""
    left = (Placement.FALLBACK, Placement.PARTIAL)
    calls = [node for node in expectation.eager_bugs or () if outcome.placement.get(node.name) in left]
    if not calls:
        return
    program = expectation.program
    spoilt, nodes = downstream(program.graph, calls), [*program.outputs, *program.placeholders]
    own = [symptom for symptom in judgement.symptoms if nodes[symptom.position] not in spoilt]
    if len(own) < len(judgement.symptoms):
        judgement.symptoms = own
        judgement.doubts.append("the backend leaves a call to PyTorch, which gets it wrong")


def _uncast(case: Case, index: int) -> Sequence[Any]:
    return case.expected.uncast[index] if index < len(case.expected.uncast) else ()


def _reads_a_number_in_eager(case: Case, outcome: Outcome) -> bool:
    """Whether the adapter has owned up to a tracer that made a constant of `.item()`. Our inputs would tell no more."""
    return any(op_name(node) == "aten::item" and node.name in outcome.accounted for node in case.program.ops)


def _as_folded(case: Case, outcome: Outcome, judgement: Judgement, index: int) -> Outcome | None:
    """If the wrong outputs are the very ones of the first call, their ops never ran: the outcome that says so."""
    first, later, outputs = outcome.results[0], outcome.results[index], case.program.outputs
    stuck = [position for position in range(len(outputs)) if identical(first[position], later[position])]
    are_stuck = (each.position in stuck and each.kind != Kind.REPEATS for each in judgement.symptoms)
    # With a state, that is how a backend looks which forgets it.
    if not outcome.placement or not all(are_stuck) or references(case).is_row:
        return None
    moving = upstream(node for position, node in enumerate(outputs) if position not in stuck)
    nodes = upstream(outputs[symptom.position] for symptom in judgement.symptoms) - moving
    names = [node.name for node in nodes if outcome.placement.get(node.name) == Placement.LOWERED]
    folded = replace(
        outcome,
        placement=outcome.placement | dict.fromkeys(names, Placement.FOLDED),
        reasons=outcome.reasons | dict.fromkeys(names, "the compiled graph returns the same values for other inputs"),
    )
    # Folding is no failure for a view or an op that is not under test, and then the values have to be.
    asked = case.program, case.under_test, case.request
    before, after = placement.problems(*asked, outcome), placement.problems(*asked, folded)
    return folded if after != before else None


def _as_unsteady(
    case: Case, tolerance: Tolerance, outcome: Outcome, first: Judgement, failed_set: int
) -> tuple[Outcome, Judgement, int, str] | None:
    """If the same inputs gave a right result and a wrong one: the wrong one, and which calls gave them."""
    strayed = outcome.with_strays()

    def later_call(index: int) -> int:
        return min((stray.call for key, stray in outcome.strays.items() if key[0] == index), default=0)

    if first.symptoms:
        if _judge_call(case, tolerance, failed_set, strayed.results[failed_set]).symptoms:
            return None
        calls = failed_set + 1, later_call(failed_set)
    else:
        first, failed_set = _judge_calls(case, tolerance, strayed)
        if not first.symptoms:
            return None
        outcome, calls = strayed, (later_call(failed_set), failed_set + 1)
    return (
        outcome,
        first,
        failed_set,
        "this is call {}; call {} on the same inputs gave the right result".format(*calls),
    )


def _memory_symptoms(case: Case, outcome: Outcome) -> Iterator[Symptom]:
    nodes = [node.name for node in (*case.program.outputs, *case.program.placeholders)]
    for kind, names, detail in (
        (Kind.ALIASING, outcome.aliased, "the result shares memory with an input, and eager's does not"),
        (Kind.OVERWRITTEN, outcome.overwritten, "a later call changed what the first had left"),
    ):
        for name in sorted(names):
            position = nodes.index(name) if name in nodes else 0
            place = references(case).expectations[0].label(position) if name in nodes else f"{name}: "
            yield Symptom(kind, detail=detail, position=position, place=place)


def _compare_with(
    others: Sequence[Any],
    name: str,
    results: Sequence[Any],
    expectation: Expectation,
    tolerance: Tolerance,
    judgement: Judgement,
    uncast: Sequence[Any] = (),
) -> None:
    """`uncast` are eager's results on the float32 inputs that `others` were made for, if the case has cast them."""
    count = len(expectation.program.outputs)
    if len(others) != count:
        detail = f"there are {count} outputs, and {name} has {len(others)}"
        return judgement.symptoms.append(Symptom(Kind.STRUCTURE, detail=detail))
    for position, other in enumerate(others):
        allowance: Any = functools.partial(expectation.budget_at, position, tolerance, with_exact=False)
        if uncast:
            other, allowance = _after_the_cast(other, uncast[position], expectation.expected[position], allowance)
        judgement.add(position, expectation.label(position), compare(results[position], other, allowance, against=name))


def _after_the_cast(
    reference: Any, before: Any, after: Any, allowance: Callable[[], Budget]
) -> tuple[Any, Callable[[], Budget]]:
    """A reference in the result's new type, with a budget that allows for what the cast has done to eager's result."""
    compared = after, before, reference
    if not all(torch.is_tensor(each) and not each.is_quantized and each.shape == after.shape for each in compared):
        return reference, allowance
    if not is_inexact(after):
        return (reference.where(before == after, after) if reference.dtype == after.dtype else reference), allowance
    moved = (widen(after) - widen(before)).abs()
    # The reference has its own rounding, which matters where it is narrower than the result.
    extra = moved.nan_to_num(0.0, 0.0) + of_one_op(before).allowed
    overflows = before.isfinite() & ~after.isfinite()
    wanted = reference.to(after.dtype).where(~overflows, after)
    return wanted, lambda: replace(allowance(), allowed=allowance().allowed + extra)


def _interpreted(case: Case, index: int) -> list[Any] | None:
    from lowering_tests.backends.interpreter import Interpreter
    from lowering_tests.lowering.execute import execute

    outcome = execute(
        Job(references(case).expectations[index].program, [references(case).inputs[index]]), Interpreter()
    )
    return outcome.results[0][: len(case.program.outputs)] if outcome.results else None
