"""The cases that one helper call stands for: each precision, in each capture."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from lowering_tests import capture, opnames
from lowering_tests.backends import shortcuts
from lowering_tests.capture import Subject
from lowering_tests.engine import placement
from lowering_tests.engine.case import Case, Obstacle
from lowering_tests.engine.request import Request
from lowering_tests.engine.settings import Settings
from lowering_tests.errors import CaptureError, CheckFailed, summarize
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.memory import generated_code_released
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import op_sources
from lowering_tests.graph.tensors import bytes_in, main_dtype
from lowering_tests.limits import MOST_INPUT_BYTES, MOST_OPS, TOO_MANY_OPS
from lowering_tests.oracle.compare import Tolerance

_NO_PROGRAM = ProgramBuilder(0).finish([])


@dataclass
class Plan:
    #: The module with its first inputs, and then with each further set.
    subjects: list[Subject]
    request: Request
    #: The helper's defaults. `--capture` and `--dtype` replace them.
    captures: Sequence[str]
    dtypes: Sequence[str] = ("float32",)
    #: By dtype. The key None holds the one for any other.
    tolerances: dict[str | None, Tolerance] = field(default_factory=dict)
    interpreter_tolerance: Tolerance = field(default_factory=Tolerance)
    #: What eager raises on these inputs, if the point of the test is that it does.
    rejection: Exception | None = None
    #: False for a built-in test or a generated one.
    is_users_own: bool = False
    #: Takes a name for one of the captures, its subject, and a function that makes it. It may know the answer.
    recall: Callable[[str, Subject, Callable[[], Program]], Program] = lambda form, subject, make: make()

    def run_as_written(self) -> list[list[Any]]:
        """Eager's results for each set of inputs. Its own exceptions come through."""
        if (size := max(bytes_in(each.tensors) for each in self.subjects)) > MOST_INPUT_BYTES:
            raise CheckFailed(f"the inputs have {size:,} bytes, and a check takes at most {MOST_INPUT_BYTES:,}")
        started = time.perf_counter()
        results = [] if self.rejection else [subject.run_eager() for subject in self.subjects]
        # Counting takes another run. No machine makes too many calls in less time than this.
        if time.perf_counter() - started > MOST_OPS * 1e-6 and self.subjects[0].makes_more_calls_than(MOST_OPS):
            raise CheckFailed(TOO_MANY_OPS)
        return results

    def cases(self, settings: Settings) -> list[Case]:
        """Captures each one. Eager's own exceptions come through."""
        captures = list(settings.captures or self.captures)
        if not settings.captures and all(map(capture.unavailable, captures)):
            captures.append("export")
        cases: list[Case] = []
        # The test's later inputs must not depend on which captures ran, nor a random op's results on their order.
        with torch.random.fork_rng(devices=[]):
            for draft in self._drafts(settings):
                siblings = [self._captured(draft, method, settings) for method in captures]
                for position, case in enumerate(siblings if settings.shortcuts else ()):
                    case.twin = next((other for other in siblings[:position] if _are_twins(case, other)), None)
                cases += siblings
            self._insist_on_the_ops(cases, settings)
        if settings.ops and not any(_is_selected(case.ops, settings) for case in cases):
            return []
        return cases

    def is_selected(self, settings: Settings) -> bool:
        """False if `--op` rules the call out before any capture."""
        return not self.request.fusible_ops or _is_selected(self.request.fusible_ops, settings)

    def _drafts(self, settings: Settings) -> Iterator[Case]:
        """A case for each precision, with no program yet."""
        first = self.subjects[0]
        written = self._draft(self.subjects, "float32")
        written.eager = self.run_as_written()
        dtypes = (settings.float_dtypes or self.dtypes) if first.has_float32() else ("float32",)
        released = "float32" if first.has_float32() else main_dtype(first.tensors)
        # Each check of a call needs a name of its own.
        written.dtype = released if "float64" in dtypes else _computing_dtype(first, written.eager) or released
        written.former_dtype = released if written.dtype != released else None
        for dtype in dtypes:
            if dtype == "float32":
                yield written
                continue
            draft = self._draft([subject.cast(getattr(torch, dtype)) for subject in self.subjects], dtype)
            draft.uncast = written.eager
            if dtype == "float16":
                draft.interpreter_tolerance = self.interpreter_tolerance
                draft.uncast_is_right = dtype in self.tolerances
            self._run_eager(draft)
            yield draft
            if draft.obstacle and not settings.dtypes and "float32" not in dtypes:
                yield written

    def _draft(self, subjects: list[Subject], dtype: str) -> Case:
        return Case(
            _NO_PROGRAM,
            [subject.tensors for subject in subjects],
            self.request,
            dtype=dtype,
            rejection=self.rejection,
            subjects=subjects,
            as_written=dtype == "float32",
            tolerance=self.tolerances.get(dtype) or self.tolerances.get(None) or Tolerance(),
        )

    def _run_eager(self, draft: Case) -> None:
        try:
            draft.eager = [subject.run_eager() for subject in draft.subjects]
        except Exception as error:
            if not self.rejection or type(error) is not type(self.rejection):
                draft.obstacle = Obstacle(f"eager cannot run it in {draft.dtype}: {summarize(error, 200)}")
        else:
            draft.obstacle = Obstacle(f"eager accepts these inputs in {draft.dtype}") if self.rejection else None

    def _insist_on_the_ops(self, cases: list[Case], settings: Settings) -> None:
        """A misspelt op must fail even when the capture that has to hold it is not among those that ran."""
        lacking = list(filter(_lacks_an_op, cases))
        if lacking and all(case.obstacle and not case.obstacle.is_mistake for case in cases):
            witness = self._captured(
                replace(lacking[0], obstacle=None), self.request.required_capture or "trace", settings
            )
            if witness.obstacle and _lacks_an_op(witness):
                lacking[0].obstacle = witness.obstacle._replace(is_mistake=True)

    def _captured(self, draft: Case, method: str, settings: Settings) -> Case:
        case = replace(draft, program=_NO_PROGRAM, capture=method, seconds=Counter())
        if reason := capture.unavailable(method):
            case.obstacle = case.obstacle or Obstacle(reason)
        if case.obstacle:
            return case
        subject, required = case.subjects[0], method == case.request.required_capture

        def make() -> Program:
            with (
                shortcuts.applied(["fx"] if settings.shortcuts and method == "export" else []),
                generated_code_released(),
            ):
                dynamic, check_trace = dynamic_dims(case.input_sets), case.request.check_trace
                return capture.capture(
                    subject, method, dynamic=dynamic, rejected=bool(case.rejection), check_trace=check_trace
                )

        try:
            with case.timed("capture"):
                case.program = self.recall(f"{method} {case.dtype} {case.as_written}", subject, make)
            case.sources = op_sources(case.program.ops, [subject.function or type(subject.module)])
            case.under_test  # noqa: B018 (raises if the graph lacks an op)
        except CaptureError as error:
            case.obstacle = Obstacle(f"{method} cannot take the module: {error}", required)
        except placement.MissingOp as error:
            case.obstacle = Obstacle(str(error), required)
        except Exception as error:
            reason = (
                f"lowering_tests cannot read what {method} has captured, which is a bug of its own: {summarize(error)}"
            )
            case.program, case.obstacle = _NO_PROGRAM, Obstacle(reason, is_mistake=True)
        return case


def _computing_dtype(subject: Subject, eager: Sequence[Sequence[Any]]) -> str | None:
    """The float type that a test runs in as it is written, where its first input does not tell."""
    results = eager[0][: len(eager[0]) - len(subject.tensors)] if eager else []
    floats = [each for each in results if torch.is_tensor(each) and each.is_floating_point()]
    # A 0-d operand does not widen the others.
    operands = [each for each in subject.tensors if each.dim()] or subject.tensors
    if any(each.dtype == torch.float64 for each in floats or operands):
        return "float64"
    return main_dtype(floats) if floats and not subject.tensors and not subject.has_float32() else None


def _lacks_an_op(case: Case) -> bool:
    return bool(case.obstacle) and case.program is not _NO_PROGRAM


def dynamic_dims(input_sets: Sequence[Sequence[torch.Tensor]]) -> list[set[int]]:
    per_input = (zip(*(each.shape for each in tensors), strict=True) for tensors in zip(*input_sets, strict=True))
    return [{dim for dim, sizes in enumerate(dims) if len(set(sizes)) > 1} for dims in per_input]


def _are_twins(case: Case, other: Case) -> bool:
    return not case.obstacle and not other.obstacle and case.program.same_as(other.program)


def _is_selected(ops: Sequence[str], settings: Settings) -> bool:
    return not settings.ops or any(opnames.same_op(op, wanted) for op in ops for wanted in settings.ops)
