"""Finds why a result is wrong, by running eager under each hypothesis until one gives the backend's very result.

A hypothesis counts only if it changes eager's result, and fits every call that the backend got, on inputs that differ.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.common.verdicts import Verdict
from lowering_tests.diagnose.hypotheses import TABLE
from lowering_tests.diagnose.hypotheses_of_arguments import about_arguments
from lowering_tests.diagnose.hypotheses_of_int8 import OF_INT8
from lowering_tests.diagnose.what_if import Hypothesis, saturated
from lowering_tests.engine.case import Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.references import references
from lowering_tests.engine.result import Result
from lowering_tests.engine.sandbox import in_a_child
from lowering_tests.engine.second_inputs import second_inputs
from lowering_tests.engine.timing import seconds_of, timed
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.program import Step, call_target
from lowering_tests.graph.schema import bind, op_name
from lowering_tests.graph.tensors import as_tensor, bytes_in, describe, dtype_name, identical, is_integer, is_plain
from lowering_tests.oracle.budget import of_one_op
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.oracle.expectation import Expectation
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_half, is_inexact, rounding_unit
from lowering_tests.oracle.symptom import Kind
from lowering_tests.records.record import CAUSE_SEPARATOR
from lowering_tests.records.wording import FORGETS, MASKED_ROWS, UNSTEADY

# Each hypothesis costs a run in eager, so a whole model is explained through its pieces.
_MOST_OPS, _MOST_BYTES = 12, 32 * 2**20
_MOST_PAIRS = 400
# With fewer wrong elements than this in all calls, a fit may be chance, and the backend gets further inputs.
_ENOUGH_EVIDENCE = 8
# Two guesses at the values of arguments could fit any small result.
_ENOUGH_FOR_TWO_GUESSES = 32
_FURTHER_CALLS = 3
_REPEATS = 8
# A prediction must come this much nearer to the backend than eager does.
_NEARER = 4
# How many times smaller or larger than predicted the noise of an unstable formula may be.
_NOISE_RANGE = 16
_NO_VALUES = {Kind.STRUCTURE, Kind.ACCEPTS_INVALID, Kind.ALIASING, Kind.OVERWRITTEN, Kind.REPEATS, Kind.REJECTED}
_NO_VALUES |= {Kind.STRAY_WRITE}


@dataclass(frozen=True)
class Theory:
    """Hypotheses that hold together, and what then happens to the results."""

    parts: tuple[Hypothesis, ...] = ()
    #: A name, and a function from eager's result and the backend's to the prediction.
    ending: tuple[str, Callable[[Tensor, Tensor], Tensor]] | None = None

    @property
    def name(self) -> str:
        names = [part.name for part in self.parts] + ([self.ending[0]] if self.ending else [])
        return CAUSE_SEPARATOR.join(dict.fromkeys(names))

    @property
    def is_unstable(self) -> bool:
        return any(part.is_unstable for part in self.parts)

    @property
    def is_in_half(self) -> bool:
        return any(part.precision and is_half(part.precision) for part in self.parts)

    @property
    def is_in_int8(self) -> bool:
        """Then any element may be a step off, whatever the theory."""
        return any(part in OF_INT8 for part in self.parts)

    def predict(self, expectation: Expectation, got: Sequence[Any]) -> list[Any]:
        step: Step = expectation.call
        for part in reversed(self.parts):
            step = functools.partial(part.wrap, step)
        results = expectation.program.results(expectation.program.evaluate(expectation.inputs, step))
        pairs = zip(map(as_tensor, results), map(as_tensor, got), strict=True)
        return [self.ending[1](*pair) for pair in pairs] if self.ending else results


def theory_of(result: Result) -> Theory | None:
    """The likeliest one, if it predicts the backend's result from the inputs alone."""
    return next((theory for theory in result.theories[:1] if not theory.ending), None)


def shows_the_cause(result: Result, of: Result) -> bool:
    """Whether the likeliest cause of another failure explains this one too. One with no cause is shown by any."""
    if not of.causes or of.causes[0] == UNSTEADY:
        return True
    evidence = _Evidence(result)
    if not of.theories:
        return of.causes[0] in evidence.descriptions()
    named = [theory for theory in of.theories if theory.name == of.causes[0]]
    return "fits" in in_a_child(evidence.attempt, named)


def explain(engine: Engine, result: Result) -> Result:
    """The result with its `causes`. The backend may get further cases, for a control."""
    case = result.case
    if result.causes is None and result.unsteadiness:
        return replace(result, causes=[UNSTEADY])
    if result.causes is not None or not (engine.diagnoses and _can_be_explained(result)):
        return result if result.causes is not None else replace(result, causes=())
    with timed(seconds_of(case), "explain"), torch.random.fork_rng(devices=[]):
        evidence = _Evidence(result)
        theories = evidence.theories()
        if theories and evidence.wrong_elements < _ENOUGH_EVIDENCE and (further := _further_calls(case)):
            control = _Evidence(engine.experiment(further))
            theories = list(itertools.compress(theories, list(in_a_child(control.fits, theories))))
        # On harmless inputs an unstable formula is right, and a half type is still wrong.
        if any(theory.is_unstable or theory.is_in_half for theory in theories):
            always = engine.experiment(_harmless(case)).verdict == Verdict.MISMATCH
            theories = [theory for theory in theories if not (theory.is_unstable if always else theory.is_in_half)]
        causes = list(dict.fromkeys(theory.name for theory in theories)) or evidence.descriptions()
        if not causes and (unsteady := _when_repeated(engine, result)):
            return replace(unsteady, causes=[UNSTEADY])
    return replace(result, causes=causes, theories=theories)


def _when_repeated(engine: Engine, result: Result) -> Result | None:
    """The failure as one that comes and goes, if further calls show that it does."""
    case, is_alone = result.case, result.outcome and result.outcome.sharers == 1
    if result.symptoms[0].kind not in (Kind.VALUES, Kind.NON_FINITE) or references(case).repeats:
        return None
    if not all(result.failed_call.is_specified(each.position) for each in result.symptoms):
        return None
    again = engine.experiment(replace(case, calls=replace(case.calls, repeats=_REPEATS)))
    if again.unsteadiness or (is_alone and again.verdict == Verdict.PASS):
        return replace(result, unsteadiness="other calls on the same inputs gave the right result")
    return None


def _can_be_explained(result: Result) -> bool:
    case = result.case
    if not result.symptoms or result.symptoms[0].kind in _NO_VALUES or result.symptoms[0].against != "eager":
        return False
    tensors = [*case.input_sets[0], *case.program.weights.values()]
    return len(case.program.ops) <= _MOST_OPS and bytes_in(tensors) <= _MOST_BYTES


def _further_calls(case: Case) -> Case | None:
    input_sets = [references(case).inputs[-1]]
    while len(input_sets) <= _FURTHER_CALLS and (others := second_inputs(case.program, input_sets[-1])):
        input_sets.append(others)
    return case.on([case.input_sets[0], *input_sets[1:]], adds_one=False) if input_sets[1:] else None


def _harmless(case: Case) -> Case:
    """The case on floats for which every formula is stable."""
    generator = torch.Generator().manual_seed(0)
    inputs = [
        (torch.rand(tensor.shape, generator=generator) * 2 + 0.5).to(tensor.dtype)
        if is_plain(tensor) and tensor.is_floating_point()
        else tensor
        for tensor in case.input_sets[0]
    ]
    return case.on([inputs], adds_one=False)


class _Evidence:
    """What the backend gave in each call."""

    def __init__(self, result: Result) -> None:
        self._result = result
        self._calls = list(zip(result.expectations, result.outcome.results if result.outcome else [], strict=False))
        self._derived = Tolerance(precision=result.tolerance.precision)
        self._wrong = {symptom.position for symptom in result.symptoms}
        for expectation, _ in self._calls:
            # Once here, and not in every child.
            expectation.budget_at(0, self._derived, thorough=False)

    @functools.cached_property
    def wrong_elements(self) -> int:
        judgements = (expectation.judge(got, self._derived) for expectation, got in self._calls)
        # A wrong shape or type is one fact, whatever the tensor's size. It counts for more only if values fit too.
        counts = [sum(symptom.wrong or 4 for symptom in judgement.symptoms) for judgement in judgements]
        return sum(counts) if sum(map(bool, counts)) > 1 else 0

    def theories(self) -> list[Theory]:
        """The simplest ones that fit: single hypotheses, or else pairs."""
        if is_int8(self._result.case.program):
            # The other hypotheses take the float ops as they are written, and no int8 kernel does.
            # They are variants of one mistake, so the first that fits will do.
            variants = [Theory((each,)) for each in OF_INT8]
            tried = zip(variants, in_a_child(self.attempt, variants), strict=True)
            return list(itertools.islice((theory for theory, answer in tried if answer == "fits"), 1))
        _, got = self._calls[self._result.failed_set]
        wrong = [as_tensor(each) for position, each in enumerate(got) if position in self._wrong]
        # Too many misread arguments lead to NaN everywhere for that to point at one.
        all_nan = all(is_plain(each) and each.numel() and each.isnan().all() for each in wrong)
        hypotheses = [*(() if all_nan else about_arguments(self._result.case.program)), *TABLE]
        # That an argument is taken for some number is the boldest guess, and comes last.
        singles = [Theory((each,)) for each in sorted(hypotheses, key=lambda each: each.is_guess)]
        answers = list(in_a_child(self.attempt, singles))
        if found := [theory for theory, answer in zip(singles, answers, strict=True) if answer == "fits"]:
            return found
        endings = list(self._endings())
        if found := self._fitting([Theory((), ending) for ending in endings]):
            return found
        answered = zip(singles, answers, strict=True)
        active = [theory.parts[0] for theory, answer in answered if answer and not theory.is_unstable]
        if self.wrong_elements < _ENOUGH_FOR_TWO_GUESSES:
            active = [part for part in active if not part.is_guess]
        pairs = [Theory(pair) for pair in itertools.combinations(active, 2) if pair[0].name != pair[1].name]
        single = [Theory((part,), ending) for part in active for ending in endings]
        return self._fitting([*single, *pairs[:_MOST_PAIRS]])

    def descriptions(self) -> list[str]:
        """What holds of the wrong results, though no run in eager predicts them."""
        if all(_right_but_for_masked_rows(expectation, got, self._derived) for expectation, got in self._calls):
            return [MASKED_ROWS]
        return list(filter(None, [cause_in_the_state(self._result)]))

    def _fitting(self, theories: Sequence[Theory]) -> list[Theory]:
        answers = in_a_child(self.attempt, theories)
        return [theory for theory, answer in zip(theories, answers, strict=True) if answer == "fits"]

    def attempt(self, theory: Theory) -> str | None:
        """None if it leaves eager's result as it is; otherwise whether it "fits" or only "changes" it."""
        expectation, got = self._calls[self._result.failed_set]
        predicted = theory.predict(expectation, got)
        if all(map(identical, predicted, expectation.expected)):
            return None
        explains = self.fits(theory) and expectation.judge(predicted, self._derived).symptoms
        return "fits" if explains else "changes"

    def fits(self, theory: Theory) -> bool:
        for expectation, got in self._calls:
            for position, pair in enumerate(zip(theory.predict(expectation, got), got, strict=True)):
                if position in self._wrong or expectation.has_one_answer(position):
                    allowed = expectation.budget_at(position, self._derived, thorough=False).allowed
                    predicted, given, eager = map(as_tensor, (*pair, expectation.expected[position]))
                    if not _agree(predicted, given, eager, allowed, theory):
                        return False
        return len(self._calls) == len(self._result.expectations)

    def _endings(self) -> Iterator[tuple[str, Callable[[Tensor, Tensor], Tensor]]]:
        """For results whose values may be right, in another type or shape."""
        case, symptom = self._result.case, self._result.symptoms[0]
        # A shape comes from the op's own rule, so the same mistake in two ops is two bugs.
        ops = " and ".join(op.partition("::")[2] for op in case.ops)
        if symptom.kind == Kind.DTYPE:
            own = symptom.got in map(dtype_name, (tensor.dtype for tensor in case.input_sets[0][:1]))
            # That may be chance, which the op's other failures then show.
            names = ["keeps its input's type where eager gives another"] if own else []
            for name in (*names, f"gives the right values as {symptom.got}"):
                yield name, lambda right, got: right.to(got.dtype)
                yield name, _saturated_to
        elif symptom.kind == Kind.SHAPE:
            yield f"{ops} gives the right values in another shape", lambda right, got: right.reshape(got.shape)
            yield f"{ops} does not broadcast its result", _unbroadcast


def cause_in_the_state(result: Result) -> str | None:
    """Whether the wrong outputs are those of eager on another state."""
    program = result.case.program
    if not (program.state and result.symptoms and result.outcome and result.outcome.results):
        return None
    got, count = result.outcome.results[result.failed_set], len(program.outputs)
    states = {FORGETS: program.state} if result.failed_set else {}
    states["takes its state for zeros"] = list(map(torch.zeros_like, program.state))
    for cause, state in states.items():
        other = Expectation(replace(program, state=state), result.failed_call.inputs)
        is_in_an_output = any(symptom.position < count for symptom in result.symptoms)
        if (
            is_in_an_output
            and not other.capture_problem
            and not other.judge([*got[:count], *other.expected[count:]]).symptoms
        ):
            return cause
    return None


def _right_but_for_masked_rows(expectation: Expectation, got: Sequence[Any], tolerance: Tolerance) -> bool:
    def marking(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        result = call_target(node, args, kwargs)
        if op_name(node) != "aten::scaled_dot_product_attention":
            return result
        mask = bind(node.target, args, kwargs)["attn_mask"]  # type: ignore[arg-type]
        hidden = None if mask is None else ~mask if mask.dtype == torch.bool else mask.isneginf()
        return result if hidden is None else result.masked_fill(hidden.all(-1, keepdim=True), torch.nan)

    program = expectation.program
    if all(op_name(node) != "aten::scaled_dot_product_attention" for node in program.ops):
        return False
    marked = program.results(program.evaluate(expectation.inputs, marking))
    patched = [
        right.where(mark.isnan(), each) if is_inexact(each) and describe(each) == describe(right) else each
        for each, right, mark in zip(got, expectation.expected, marked, strict=True)
    ]
    return not expectation.judge(patched, tolerance).symptoms


def _saturated_to(right: Tensor, got: Tensor) -> Tensor:
    return saturated(right, got.dtype) if is_integer(got) and is_integer(right) else right


def _unbroadcast(right: Tensor, got: Tensor) -> Tensor:
    return got if right.numel() and identical(got.expand(right.shape), right) else right


def _is_a_float_sum(got: Tensor, predicted: Tensor, precision: torch.dtype) -> bool:
    """Whether integers that were added as floats, in some other order, could give this."""
    near = (got.double() - predicted.double()).abs() <= 8 * rounding_unit(precision) * predicted.double().abs().max()
    return is_integer(got) and identical(got.to(precision).to(got.dtype), got) and bool(near.all())


def _agree(predicted: Tensor, got: Tensor, eager: Tensor, allowed: Tensor, theory: Theory) -> bool:
    """`allowed` is the budget of eager's result, which stands in for the prediction's own."""
    if identical(predicted, got):
        return True
    if (predicted.shape, predicted.dtype) != (got.shape, got.dtype):
        return False
    precision = next((part.precision for part in theory.parts if part.precision), None)
    if not (is_inexact(got) or got.is_quantized):
        return precision is not None and _is_a_float_sum(got, predicted, precision)
    if got.is_quantized:
        steps = (got.int_repr().long() - predicted.int_repr().long()).abs()
        return got.numel() > 1 and steps.double().mean().item() < 0.25
    finite = predicted.isfinite()
    if not identical(predicted[~finite], got[~finite]) or not got[finite].isfinite().all():
        return False
    comparable = eager.shape == got.shape and is_inexact(eager)
    allowed = 4 * of_one_op(predicted).allowed + (allowed if comparable else 0)
    residue = (widen(got) - widen(predicted)).abs().nan_to_num(0.0, 0.0)
    if precision:
        coarser = rounding_unit(precision) / rounding_unit(got.dtype)
        allowed = allowed * coarser / (1 if precision == torch.float32 else 16) + torch.finfo(precision).tiny
        return identical(got.to(precision).to(got.dtype), got) and bool((residue <= allowed).all())
    if not comparable:
        return bool((residue <= allowed).all())
    error, expected_error = ((widen(each) - widen(eager)).abs().nan_to_num(0.0, 0.0) for each in (got, predicted))
    if theory.is_unstable:
        is_within = (residue <= allowed + _NOISE_RANGE * expected_error.max()).all()
        return bool(is_within and error.max() * _NOISE_RANGE >= expected_error.max())
    # Where the prediction is barely over budget, any small error would be within rounding of it.
    over = error > allowed / (1 if theory.is_in_int8 else 5)
    nearer = (
        not over.any()
        or not finite.all()
        or not eager.isfinite().all()
        or residue[over].sum() * _NEARER <= error[over].sum()
    )
    return bool((residue <= allowed).all() and nearer)
