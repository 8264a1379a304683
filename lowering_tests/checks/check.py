"""One check: one capture of one module at one precision, on one backend."""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.fx import Node

from lowering_tests import capture, opnames
from lowering_tests.backends.vendor.memory import generated_code_released
from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.checks import placement
from lowering_tests.checks.request import Request, Variant
from lowering_tests.errors import CaptureError
from lowering_tests.graph.program import Program, resolve
from lowering_tests.graph.schema import bound_arguments, source_name
from lowering_tests.graph.tensors import describe
from lowering_tests.lowering.job import Job, Outcome
from lowering_tests.oracle.compare import Tolerance, compare
from lowering_tests.oracle.expectation import Expectation, Judgement
from lowering_tests.results.record import Record
from lowering_tests.verdicts import Verdict

_CALLS_SHOWN = 3


def describe_call(node: Node, values: dict[Node, Any]) -> str:
    """`avg_pool2d(float32[1, 1, 4, 4], kernel_size=[2, 2], divisor_override=3)`."""
    name = source_name(node).removeprefix("aten::")
    if not isinstance(node.target, torch._ops.OpOverload):
        return name
    words: list[str] = []
    for parameter, (key, argument) in zip(node.target._schema.arguments, bound_arguments(node).items(), strict=True):
        value = resolve(argument, values)
        given = not parameter.kwarg_only or key in node.kwargs
        if given and (not parameter.has_default_value() or describe(value) != describe(parameter.default_value)):
            leading = "Tensor" in str(parameter.type) and not any("=" in word for word in words) and value is not None
            words.append(describe(value) if leading else f"{key}={describe(value)}")
    return f"{name}({', '.join(words)})"


class Check:
    """`prepare` gives the job for the backend, unless the verdict is in without one. `conclude` takes its outcome."""

    def __init__(self, variant: Variant, method: str, request: Request) -> None:
        self.variant, self.request = variant, request
        explicit = variant.tolerance.given | {
            f"fp16vfp16_{name}": value for name, value in variant.interpreter_tolerance.given.items()
        }
        self.record = Record(
            test="",
            backend="",
            capture=method,
            dtype=variant.dtype,
            ops=sorted({opnames.canonical(op) for op in request.fusible_ops}),
            placement={},
            verdict=Verdict.SKIPPED,
            kind="rejects" if variant.eager is None else "values",
            tolerance="explicit" if variant.tolerance.given else "derived",
            tolerance_values=explicit,
        )
        self.program: Program | None = None
        self.job: Job | None = None
        self.outcome: Outcome | None = None
        self.expectations: list[Expectation] = []
        self.under_test: dict[str, list[Node]] = {}
        #: The test itself is wrong, so no known failure or `--allow` excuses it.
        self.is_mistake = False
        self.lacks_op = False
        #: Which input set was the first to fail.
        self.failed_set = 0
        self.seconds_by_stage: dict[str, float] = {}

    def decide(self, verdict: Verdict, *lines: str) -> None:
        self.record.verdict, self.record.message = verdict, "\n".join(filter(None, lines))

    @contextlib.contextmanager
    def timed(self, stage: str = "other") -> Iterator[None]:
        started = time.perf_counter()
        try:
            with torch.no_grad():
                yield
        finally:
            self.charge(stage, time.perf_counter() - started)

    def charge(self, stage: str, seconds: float) -> None:
        self.seconds_by_stage[stage] = self.seconds_by_stage.get(stage, 0.0) + seconds
        self.record.seconds = round(sum(self.seconds_by_stage.values()), 4)

    def take(self, outcome: Outcome, seconds: float) -> None:
        """Concludes with an outcome that took the backend's process `seconds`."""
        self.charge("compile", outcome.compile_seconds)
        self.charge("run", outcome.run_seconds)
        self.charge("partition and evidence", max(0.0, seconds - outcome.compile_seconds - outcome.run_seconds))
        with self.timed("judge"):
            self.conclude(outcome)

    def capture(self) -> None:
        method, variant = self.record.capture, self.variant
        if reason := capture.unavailable(method):
            return self.decide(Verdict.SKIPPED, reason)
        try:
            with generated_code_released():
                program = capture.capture(
                    variant.subjects[0],
                    method,
                    dynamic=variant.dynamic_dims(),
                    rejected=variant.eager is None,
                    check_trace=self.request.check_trace,
                )
        except CaptureError as error:
            return self._cannot(f"{method} cannot take the module: {error}")
        self.use(program)

    def use(self, program: Program) -> None:
        """Takes a program that is already captured."""
        self.record.captured_ops = placement.captured_ops(program)
        try:
            self.under_test = placement.ops_under_test(program, self.request)
        except placement.MissingOp as error:
            self.lacks_op = True
            return self._cannot(str(error))
        self.program = program
        self.record.ops = sorted(self.under_test)

    def _cannot(self, reason: str) -> None:
        self.is_mistake = self.record.capture == self.request.required_capture
        self.decide(Verdict.ERROR if self.is_mistake else Verdict.SKIPPED, reason)

    def prepare(self, twin: "Check | None" = None) -> None:
        """`twin` is a prepared check of the same graph, whose reference results serve for this one too."""
        program, variant = self.program, self.variant
        if program is None:
            return
        input_sets = [subject.tensors for subject in variant.subjects]
        if variant.eager is not None:
            pairs = zip(input_sets, variant.eager, strict=True)
            self.expectations = twin.expectations if twin else [Expectation(program, *pair) for pair in pairs]
            problem = next(filter(None, (each.capture_problem for each in self.expectations)), None)
            self.record.capture_matches = problem is None
            if problem:
                return self.decide(
                    Verdict.MISMATCH,
                    f"the {self.record.capture} capture is to blame: its graph differs from eager with no backend",
                    problem,
                )
        blocked = [node for node in program.ops if placement.matches(node, self.request.blocklist)]
        eager_nodes = {node.name: "it is in fusion_blocklist" for node in blocked}
        self.job = Job(program, input_sets, eager_nodes, rejected=variant.eager is None)

    def conclude(self, outcome: Outcome) -> None:
        assert self.program is not None
        record, self.outcome = self.record, outcome
        record.groups = outcome.groups
        if self.variant.eager is None:
            return self._conclude_rejection(outcome)
        record.overloads = placement.placement_by_overload(self.under_test, outcome)
        if outcome.placement:
            record.placement = placement.placement_by_op(self.program, self.under_test, outcome)

        judgement = self._judge(outcome.results)
        record.budget_used = judgement.budget_used
        unlowered = (
            placement.problems(self.program, self.under_test, self.request, outcome) if outcome.placement else []
        )
        if judgement.problems:
            self.decide(Verdict.MISMATCH, *judgement.problems, *unlowered, self._which_inputs(), *self._calls())
        elif outcome.failure:
            self.failed_set = min(len(outcome.results), len(self.expectations) - 1)
            self.decide(outcome.failure, outcome.message, self._which_inputs(), *self._calls())
        elif unlowered:
            self.decide(Verdict.FALLBACK, *unlowered, *self._calls())
        elif judgement.unverifiable:
            self.decide(Verdict.SKIPPED, f"{judgement.unverifiable[0]} depends on random numbers, and cannot be judged")
        else:
            self.decide(Verdict.PASS)

    def reopen(self) -> None:
        """Forgets an outcome, so that the job is run again."""
        self.outcome, self.failed_set = None, 0
        self.record.placement, self.record.budget_used = {}, None

    def _conclude_rejection(self, outcome: Outcome) -> None:
        if outcome.results:
            self.decide(Verdict.MISMATCH, f"eager rejects these inputs, but got {describe(outcome.results[0])[1:-1]}")
        elif outcome.started and outcome.failure in (Verdict.ERROR, Verdict.UNSUPPORTED):
            self.decide(Verdict.PASS)
        else:
            self.decide(outcome.failure or Verdict.ERROR, outcome.message)

    def _judge(self, result_sets: Sequence[Sequence[Any]]) -> Judgement:
        variant, total = self.variant, Judgement()
        for index, (expectation, results) in enumerate(zip(self.expectations, result_sets, strict=False)):
            judgement = expectation.judge(results, variant.tolerance, variant.wider[index] if variant.wider else ())
            if index == 0 and self.request.reference is not None and variant.as_written:
                reference = flatten_outputs(self.request.reference)
                self._compare_with(reference, "reference", results, expectation, variant.tolerance, judgement)
            if variant.interpreter_tolerance.given and (interpreted := self._interpreted(index)):
                tolerance = variant.interpreter_tolerance
                self._compare_with(interpreted, "the Interpreter", results, expectation, tolerance, judgement)
            if judgement.budget_used is not None:
                total.budget_used = max(total.budget_used or 0.0, judgement.budget_used)
            total.unverifiable += judgement.unverifiable
            if judgement.problems:
                total.problems, self.failed_set = judgement.problems, index
                break
        return total

    def _compare_with(
        self,
        others: Sequence[Any],
        name: str,
        results: Sequence[Any],
        expectation: Expectation,
        tolerance: Tolerance,
        judgement: Judgement,
    ) -> None:
        count = len(expectation.program.outputs)
        if len(others) != count:
            judgement.problems.append(f"there are {count} outputs, and {name} has {len(others)}")
            return
        for position, other in enumerate(others):
            allowance = functools.partial(expectation.budget_at, position, tolerance, with_exact=False)
            judgement.add(expectation.label(position), compare(results[position], other, allowance, against=name))

    def _interpreted(self, index: int) -> list[Any] | None:
        from lowering_tests.backends.interpreter import Interpreter
        from lowering_tests.lowering.execute import execute

        assert self.job is not None
        job = Job(self.job.program, [self.job.input_sets[index]], self.job.eager_nodes)
        outcome = execute(job, Interpreter())
        return outcome.results[0][: len(job.program.outputs)] if outcome.results else None

    def _which_inputs(self) -> str:
        if not self.failed_set:
            return ""
        example, failed = (describe(self.variant.subjects[index].tensors) for index in (0, self.failed_set))
        if example == failed:
            return f"this is input set {self.failed_set}; the compile's example inputs gave the right result"
        return f"at inputs {failed}, though right at the compile's example {example}: the backend may fix the size"

    def _calls(self) -> list[str]:
        expectation = self.expectations[self.failed_set]
        names = {node.name for nodes in self.under_test.values() for node in nodes}
        nodes = [node for node in expectation.program.ops if node.name in names]
        return [f"call: {describe_call(node, expectation.values)}" for node in nodes[:_CALLS_SHOWN]]
