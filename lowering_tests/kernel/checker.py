"""Runs a trial through the engine, and knows from the trials so far what another would cost."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch

from lowering_tests import capture
from lowering_tests.capture import Subject
from lowering_tests.capture.one_run import recorded
from lowering_tests.common.verdicts import Verdict
from lowering_tests.engine.backward import NoGradient, backward_case
from lowering_tests.engine.case import Calls, Case, Expected, Label, Origin
from lowering_tests.engine.check import Engine
from lowering_tests.engine.references import references
from lowering_tests.engine.request import Request
from lowering_tests.engine.result import Result
from lowering_tests.errors import CaptureError, UsageError, summarize
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.custom_ops import copied, op_sources
from lowering_tests.graph.memory import generated_code_released
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import dtype_name, tensors_in
from lowering_tests.graph.weights import named_weights
from lowering_tests.kernel.backend import Handling, Pair, Parcel
from lowering_tests.kernel.dimensions import Dimensions
from lowering_tests.kernel.example import Example
from lowering_tests.kernel.trials import CALLS, TYPE, VALUES, Aspect, Inputs, Trial, sizes_of
from lowering_tests.kernel.weights import OwnState, shared_weights
from lowering_tests.oracle.gradients import all_finite


class NotValid(Exception):
    """The reference does not take the inputs, or has no finite answer for them."""


@dataclass(frozen=True)
class Task:
    """What the user asks for."""

    name: str
    parcel: Parcel
    example: Example
    dimensions: Dimensions
    #: The leaves that the kernel may write to.
    writes: Sequence[int] = ()
    gradients: bool = False
    seed: int = 0


class Cost(NamedTuple):
    seconds: float
    #: Of the largest tensor that the reference computes.
    elements: float


class Checker:
    def __init__(self, engine: Engine, task: Task) -> None:
        self.engine, self.task = engine, task
        self.inputs = Inputs(task.example, task.dimensions, task.seed)
        #: For the kernel's calls in one trial. Until it is set, the run's own holds.
        self.timeout: float | None = None
        #: Why the gradients of a trial could not be checked.
        self.without_gradients: list[str] = []
        #: The result of the example's forward pass.
        self.first: Any = None
        self.adds_margins = True
        self._weights = shared_weights(task.parcel.kernel, task.example.reference)
        self._costs: list[tuple[list[int], Cost]] = []
        self._has_finite_answers = True

    def check(self, trial: Trial, **handling: Any) -> Result:
        """The result of the backward pass, if that is asked for and the forward pass is right."""
        started = time.perf_counter()
        case = self._case(trial, handling)
        result = forward = self.engine.experiment(case)
        if self.first is None and forward.verdict == Verdict.ERROR:
            # It may count on the size of a storage that it has made.
            self.adds_margins = False
            if (other := self.engine.experiment(plain := self._case(trial, handling))).verdict == Verdict.ERROR:
                self.adds_margins = True
            else:
                case, result, forward = plain, other, other
        self.first = self.first or forward
        if self.task.gradients and result.verdict == Verdict.PASS and CALLS not in trial:
            result = self._backward(case) or result
        if self.task.gradients and forward is self.first and self.without_gradients:
            raise UsageError(f"cannot check the gradients of {self.task.name}: {self.without_gradients[0]}")
        if forward.outcome and len(calls := forward.outcome.call_seconds) > 1 and CALLS not in trial:
            # The first call may have compiled.
            seconds = time.perf_counter() - started - max(0.0, calls[0] - calls[1])
            values = tensors_in(list(forward.expectations[0].values.values()))
            self._costs.append((self.sizes(trial), Cost(seconds, max(map(torch.numel, values)))))
        return result

    def _case(self, trial: Trial, handling: dict[str, Any]) -> Case:
        task, example = self.task, self.task.example
        pair = Pair(self._reference(trial), task.parcel, Handling())
        subject = Subject(pair, example.args(self.inputs.leaves(trial)))
        try:
            eager = subject.run_eager()
        except Exception as error:
            raise NotValid(summarize(error)) from None
        self._insist_on_a_finite_answer(trial, eager[: len(eager) - len(subject.tensors)] or eager)
        label = Label("trace", dtype_name(trial.get(TYPE, example.dtype)))
        calls = Calls([subject.tensors], repeats=trial.get(CALLS, 0), timeout=self.timeout)
        for program in _programs(subject):
            positions = [position for position, leaf in enumerate(example.tensors) if leaf in task.writes]
            pair.handling = Handling(
                names=[example.names[leaf] for leaf in example.tensors],
                scratch=sorted(set(positions) - set(written_inputs(program.graph))),
                weights=self._weights,
                cast=(example.dtype, trial[TYPE]) if TYPE in trial else None,
                adds_margins=self.adds_margins,
                **handling,
            )
            origin = Origin([subject], subject, op_sources(program.ops, [example.reference]), needs_module=True)
            expected = Expected([eager], rules=OwnState.of(program, self._weights))
            case = Case(program, calls, Request(proves_placement=False), label, origin, expected)
            if references(case).is_runnable:
                return case
        raise NotValid(f"its calls do not give its result: {references(case).capture_problem}")

    def _reference(self, trial: Trial) -> Any:
        reference = self.task.example.reference
        if not isinstance(reference, torch.nn.Module) or not (TYPE in trial or self.task.gradients):
            return reference
        reference = copied(reference)
        for path, weight, _ in named_weights(reference):
            if weight.dtype == self.task.example.dtype:
                weight.data = weight.data.to(trial.get(TYPE, weight.dtype))
            # The kernel has no gradient to give for a weight that is not its own too.
            weight.requires_grad_(weight.requires_grad and path in self._weights.values())
        return reference

    def _insist_on_a_finite_answer(self, trial: Trial, outputs: Sequence[Any]) -> None:
        """Otherwise the inputs have left the reference's domain, and right kernels differ in how they say so."""
        is_finite = all_finite(outputs)
        has_nan = any(
            change.aspect == Aspect.VALUES and "torch.nan" in VALUES[name].template for change, name in trial.items()
        )
        if self.first is None and not is_finite:
            self._has_finite_answers = False
        if self._has_finite_answers and not is_finite and not has_nan:
            raise NotValid("its result is not finite")

    def _backward(self, case: Case) -> Result | None:
        try:
            backward = backward_case(case, True, self.task.seed, self.task.example.marked or None)
        except NoGradient as reason:
            self.without_gradients.append(str(reason))
            return None
        if backward is None or backward.obstacle or backward.origin.module is None:
            why = "the reference draws random numbers" if backward else "no result of the reference has one"
            self.without_gradients.append(backward.obstacle.reason if backward and backward.obstacle else why)
            return None
        if not all_finite(references(backward).expectations[0].expected):
            return None
        calls, expected = (
            replace(backward.calls, timeout=self.timeout),
            Expected(rules=OwnState.of(backward.program, self._weights)),
        )
        result = self.engine.experiment(replace(backward, calls=calls, expected=expected))
        return None if result.verdict == Verdict.SKIPPED else result

    def sizes(self, trial: Trial) -> list[int]:
        return [sizes_of(trial).get(at, each.size) for at, each in enumerate(self.task.dimensions.free)]

    def cost(self, trial: Trial) -> Cost:
        """From the trial with the nearest sizes. It grows with a dimension as fast as it has so far."""
        sizes = self.sizes(trial)
        if not self._costs:
            return Cost(0, 0)

        def distance(other: Sequence[int]) -> float:
            return sum(abs(math.log(new / old)) for new, old in zip(sizes, other, strict=True))

        nearest, cost = min(reversed(self._costs), key=lambda each: distance(each[0]))
        for at, (new, old) in enumerate(zip(sizes, nearest, strict=True)):
            powers = self._powers(at, nearest, cost) if new > old else (1, 1)
            cost = Cost(*(each * (new / old) ** power for each, power in zip(cost, powers, strict=True)))
        return cost

    def _powers(self, at: int, sizes: list[int], cost: Cost) -> list[float]:
        def differs_only_there(other: Sequence[int]) -> bool:
            return other[at] * 1.5 < sizes[at] and [*other[:at], sizes[at], *other[at + 1 :]] == sizes

        smaller = [each for each in self._costs if differs_only_there(each[0])]
        if not smaller:
            return [1, 1]
        other, less = max(smaller, key=lambda each: each[0][at])
        slopes = (
            math.log(max(new, 1e-9) / max(old, 1e-9), sizes[at] / other[at])
            for new, old in zip(cost, less, strict=True)
        )
        return [min(2, max(1, slope)) for slope in slopes]


def _programs(subject: Subject) -> Any:
    """A trace keeps ops such as `layer_norm` whole. A recording takes any code."""
    with torch.random.fork_rng(devices=[]), generated_code_released():
        try:
            programs: list[Program] = [] if capture.unavailable("trace") else [capture.capture(subject, "trace")]
        except CaptureError:
            programs = []
    yield from programs
    with torch.random.fork_rng(devices=[]):
        program = recorded(subject)
    yield program
