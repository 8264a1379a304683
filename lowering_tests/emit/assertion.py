"""The last lines of a reproducer: they fail on what the backend gave, and pass on whatever the budget passes."""

import cmath
from collections.abc import Sequence

import torch

from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.result import Result
from lowering_tests.graph.tensors import as_tensor, is_float8
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact, rounding_unit, units
from lowering_tests.oracle.symptom import Kind, Symptom


def assertion(result: Result, inputs: Sequence[str]) -> list[str]:
    """They read `actual`, and may read `expected`, `again`, `outputs` and the inputs. None without a result."""
    if result.verdict == Verdict.FALLBACK and not result.symptoms:
        return ['print("The values are right. This script only makes the call, and cannot tell where it ran.")']
    if not result.symptoms:
        return []
    if result.case.expected.rejection:
        return ['raise AssertionError(f"eager rejects these inputs, but the backend gave {actual}")']
    symptom = result.symptoms[0]
    if symptom.kind == Kind.ALIASING:
        memory = f"[each.untyped_storage().data_ptr() for each in [{', '.join(inputs)}]]"
        complaint = "the result is in the memory of an input"
        return [f'assert actual.untyped_storage().data_ptr() not in {memory}, "{complaint}"']
    if symptom.kind == Kind.REPEATS:
        return ['assert not torch.equal(actual, again), "two calls gave the very same random numbers"']
    if symptom.condition:
        return [*symptom.setup, f"assert {symptom.condition}, {symptom.detail!r}"]
    return _comparison(result, symptom)


def _comparison(result: Result, symptom: Symptom) -> list[str]:
    expectation = result.failed_call
    expected = as_tensor(expectation.expected[symptom.position])
    if symptom.kind == Kind.BIAS:
        steps = "actual.int_repr().double() - expected.int_repr()"
        difference = steps if expected.is_quantized else "actual - expected"
        return [f"assert ({difference}).sign().mean().abs() < 0.3, {symptom.detail!r}"]
    if symptom.kind not in (Kind.VALUES, Kind.NON_FINITE):
        return ["torch.testing.assert_close(actual, expected, equal_nan=True)"]
    if expected.is_quantized:
        return [_close("actual.int_repr().long(), expected.int_repr().long()", 0, symptom.allowed or 0)]
    at = f"[{', '.join(map(str, symptom.index)) or '()'}]"
    if expectation.eager_bugs:
        value = expected[symptom.index].item()
        number = repr(value) if cmath.isfinite(value) else f"{type(value).__name__}('{value}')"
        return [
            "# Eager is wrong here too. This is its result on dense copies.",
            _close(f"actual{at}, torch.tensor({number}, dtype=actual.dtype)", 0, float(f"{symptom.allowed or 0:.2g}")),
        ]
    if not is_inexact(expected):
        at = "" if expectation.has_one_answer(symptom.position) else at
        return [f"torch.testing.assert_close(actual{at}, expected{at})"]
    if is_float8(expected.dtype):
        return [_close(f"actual{at}.float(), expected{at}.float()", 0, float(f"{symptom.allowed or 0:.2g}"))]
    assert result.outcome is not None
    got, wide = widen(as_tensor(result.outcome.results[result.failed_set][symptom.position])), widen(expected)
    limits = expectation.budget_at(symptom.position, result.tolerance)
    eagers_error = 0 if limits.exact is None else (limits.exact - wide).abs().nan_to_num(0, 0)
    allowed = (limits.allowed + eagers_error).expand(wide.shape)
    rtol = float(f"{units(expected.dtype) * rounding_unit(expected.dtype):.0e}") if allowed.any() else 0.0
    atol = float(f"{(allowed - rtol * wide.abs().nan_to_num(0, 0)).clamp(min=0).max() * 1.1:.1e}")
    if expectation.has_one_answer(symptom.position) and not torch.allclose(got, wide, rtol, atol, equal_nan=True):
        return [_close("actual, expected", rtol, atol)]
    # The allowance of the largest elements would hide the error, or some elements may be anything.
    return [_close(f"actual{at}, expected{at}", 0, float(f"{allowed[symptom.index]:.2g}"))]


def _close(pair: str, rtol: float, atol: float) -> str:
    return f"torch.testing.assert_close({pair}, rtol={rtol:g}, atol={atol:g}, equal_nan=True)"
