"""Gives a case its verdict, from what the backend did with it."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.engine import placement
from lowering_tests.engine.case import Case, Result
from lowering_tests.graph.tensors import describe
from lowering_tests.lowering.job import Outcome
from lowering_tests.oracle.compare import Tolerance, compare
from lowering_tests.oracle.expectation import Expectation, Judgement
from lowering_tests.oracle.symptom import Kind, Symptom
from lowering_tests.verdicts import Verdict


def without_backend(case: Case) -> Result:
    """For a case that is not runnable."""
    if case.obstacle:
        return Result(case, Verdict.ERROR if case.obstacle.is_mistake else Verdict.SKIPPED, case.obstacle.reason)
    return Result(case, Verdict.MISMATCH, case.capture_problem or "", capture_matches=False)


def judge(case: Case, outcome: Outcome) -> Result:
    if case.rejection:
        return _judge_rejection(case, outcome)
    # Outside the stopwatch, since they have one of their own.
    last_set = len(case.expectations) - 1
    with case.timed("judge"):
        judgement, failed_set = _judge_values(case, outcome.results)
    result = functools.partial(Result, case, outcome=outcome, budget_used=judgement.budget_used, capture_matches=True)
    unlowered = placement.problems(case.program, case.under_test, case.request, outcome)
    if judgement.symptoms:
        return result(Verdict.MISMATCH, symptoms=judgement.symptoms, unlowered=unlowered, failed_set=failed_set)
    if outcome.failure == Verdict.MISMATCH:
        symptoms = [Symptom(Kind.STRUCTURE, detail=outcome.message)]
        return result(outcome.failure, symptoms=symptoms, failed_set=min(len(outcome.results), last_set))
    if outcome.failure:
        return result(outcome.failure, outcome.message, failed_set=min(len(outcome.results), last_set))
    if unlowered:
        return result(Verdict.FALLBACK, unlowered=unlowered)
    if judgement.unverifiable:
        return result(Verdict.SKIPPED, f"{judgement.unverifiable[0]} depends on random numbers, and cannot be judged")
    return result(Verdict.PASS)


def _judge_rejection(case: Case, outcome: Outcome) -> Result:
    if outcome.results:
        detail = f"eager rejects these inputs, but got {describe(outcome.results[0])[1:-1]}"
        return Result(case, Verdict.MISMATCH, outcome=outcome, symptoms=[Symptom(Kind.ACCEPTS_INVALID, detail=detail)])
    if outcome.started and outcome.failure in (Verdict.ERROR, Verdict.UNSUPPORTED):
        return Result(case, Verdict.PASS, outcome=outcome)
    return Result(case, outcome.failure or Verdict.ERROR, outcome.message, outcome)


def _judge_values(case: Case, result_sets: Sequence[Sequence[Any]]) -> tuple[Judgement, int]:
    """The judgement of all calls up to the first wrong one, and which one that is."""
    total = Judgement()
    for index, (expectation, results) in enumerate(zip(case.expectations, result_sets, strict=False)):
        judgement = expectation.judge(results, case.tolerance, case.wider[index] if case.wider else ())
        if index == 0 and case.request.reference is not None and case.as_written:
            reference = flatten_outputs(case.request.reference)
            _compare_with(reference, "reference", results, expectation, case.tolerance, judgement)
        if case.interpreter_tolerance.given and (interpreted := _interpreted(case, index)):
            _compare_with(interpreted, "the Interpreter", results, expectation, case.interpreter_tolerance, judgement)
        if judgement.budget_used is not None:
            total.budget_used = max(total.budget_used or 0.0, judgement.budget_used)
        total.unverifiable += judgement.unverifiable
        if judgement.symptoms:
            return replace(total, symptoms=judgement.symptoms), index
    return total, 0


def _compare_with(
    others: Sequence[Any],
    name: str,
    results: Sequence[Any],
    expectation: Expectation,
    tolerance: Tolerance,
    judgement: Judgement,
) -> None:
    count = len(expectation.program.outputs)
    if len(others) != count:
        detail = f"there are {count} outputs, and {name} has {len(others)}"
        return judgement.symptoms.append(Symptom(Kind.STRUCTURE, detail=detail))
    for position, other in enumerate(others):
        allowance = functools.partial(expectation.budget_at, position, tolerance, with_exact=False)
        judgement.add(position, expectation.label(position), compare(results[position], other, allowance, against=name))


def _interpreted(case: Case, index: int) -> list[Any] | None:
    from lowering_tests.backends.interpreter import Interpreter
    from lowering_tests.lowering.execute import execute

    outcome = execute(replace(case.job, input_sets=[case.input_sets[index]]), Interpreter())
    return outcome.results[0][: len(case.program.outputs)] if outcome.results else None
