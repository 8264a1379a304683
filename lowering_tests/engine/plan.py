"""The cases that one helper call stands for: each precision, in each capture."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from lowering_tests import capture
from lowering_tests.backends import shortcuts
from lowering_tests.capture import Subject
from lowering_tests.capture.one_run import note_spellings
from lowering_tests.common import opnames
from lowering_tests.common.limits import MOST_BYTES, MOST_OPS, TOO_MANY_OPS
from lowering_tests.engine import placement
from lowering_tests.engine.case import Calls, Case, Expected, Label, Obstacle, Origin
from lowering_tests.engine.request import Request
from lowering_tests.engine.settings import Settings
from lowering_tests.engine.timing import seconds_of
from lowering_tests.errors import CaptureError, CheckFailed, summarize
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.custom_ops import op_sources
from lowering_tests.graph.memory import generated_code_released, make_room_for
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import are_huge, are_large, bytes_in, identical, is_plain, main_dtype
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
    #: How many further calls each compile gets.
    repeats: int = 0
    #: False for a built-in test or a generated one.
    is_users_own: bool = False
    #: Whether it is no mistake of the test's if even its required capture refuses the module.
    may_be_refused: bool = False

    def run_as_written(self) -> list[list[Any]]:
        """Eager's results for each set of inputs. Its own exceptions come through."""
        if (size := max(bytes_in([*each.tensors, *each.weights]) for each in self.subjects)) > MOST_BYTES:
            raise CheckFailed(f"the inputs and weights have {size:,} bytes, and a check takes at most {MOST_BYTES:,}")
        make_room_for(size)
        started = time.perf_counter()
        results = [] if self.rejection else [subject.run_eager() for subject in self.subjects]
        # Counting takes another run. No machine makes too many calls in less time than this, beside that for the data.
        is_slow = time.perf_counter() - started > MOST_OPS * 1e-6 + size * 1e-8
        if is_slow and self.subjects[0].makes_more_calls_than(MOST_OPS):
            raise CheckFailed(TOO_MANY_OPS)
        return results

    def cases(self, settings: Settings, compiles_python: bool = False, is_eager: bool = False) -> list[Case]:
        """Captures each one. Eager's own exceptions come through."""
        # On an eager device the captures all come to the same calls.
        own = [self.request.required_capture or "trace"] if is_eager else self.captures
        captures = list(settings.captures or own)
        if not settings.captures and all(map(capture.unavailable, captures)):
            captures.append("export")
        cases: list[Case] = []
        # The test's later inputs must not depend on which captures ran, nor a random op's results on their order.
        with torch.random.fork_rng(devices=[]):
            for draft in self._drafts(settings):
                if compiles_python and self.is_users_own and not self.rejection:
                    draft = replace(draft, origin=with_its_module(draft.origin))
                cases += [self._captured(draft, method, settings) for method in captures]
            for case in cases if compiles_python and not self.rejection else ():
                if not case.obstacle:
                    note_spellings(case.program, case.origin.subjects[0])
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
        eager = self.run_as_written()
        dtypes = (settings.float_dtypes or self.dtypes) if first.has_float32() else ("float32",)
        released = "float32" if first.has_float32() else main_dtype(first.tensors)
        # Each check of a call needs a name of its own.
        name = released if "float64" in dtypes else _computing_dtype(first, eager) or released
        label = Label(dtype=name, former_dtype=released if name != released else None)
        written = self._draft(self.subjects, label, Expected(eager, self.rejection, self._tolerance("float32")))
        for dtype in dtypes:
            draft = written if dtype == "float32" else self._cast(dtype, eager)
            yield draft
            if draft.obstacle and not settings.dtypes and "float32" not in dtypes:
                yield written

    def _tolerance(self, dtype: str) -> Tolerance:
        return self.tolerances.get(dtype) or self.tolerances.get(None) or Tolerance()

    def _draft(self, subjects: list[Subject], label: Label, expected: Expected) -> Case:
        calls = Calls([each.tensors for each in subjects], not are_huge(subjects[0].tensors), repeats=self.repeats)
        return Case(_NO_PROGRAM, calls, self.request, label, Origin(subjects), expected)

    def _cast(self, dtype: str, uncast: Sequence[list[Any]]) -> Case:
        subjects = [subject.cast(getattr(torch, dtype)) for subject in self.subjects]
        eager, obstacle = [], Obstacle(f"eager accepts these inputs in {dtype}") if self.rejection else None
        try:
            eager = [subject.run_eager() for subject in subjects]
        except Exception as error:
            is_the_rejection = type(error) is type(self.rejection)
            reason = f"eager cannot run it in {dtype}: {summarize(error, 200)}"
            obstacle = None if is_the_rejection else Obstacle(reason)
        expected = Expected(eager, self.rejection, self._tolerance(dtype), uncast)
        if dtype == "float16":
            expected = replace(expected, interpreter_tolerance=self.interpreter_tolerance)
            expected = replace(expected, uncast_is_right=dtype in self.tolerances)
        return replace(self._draft(subjects, Label(dtype=dtype, is_cast=True), expected), obstacle=obstacle)

    def _insist_on_the_ops(self, cases: list[Case], settings: Settings) -> None:
        """A misspelt op must fail even when the capture that has to hold it is not among those that ran."""
        lacking = next(filter(_lacks_an_op, cases), None)
        if lacking and all(case.obstacle and not case.obstacle.is_mistake for case in cases):
            method = self.request.required_capture or "trace"
            witness = self._captured(replace(lacking, obstacle=None), method, settings)
            if witness.obstacle and _lacks_an_op(witness):
                cases[cases.index(lacking)] = replace(lacking, obstacle=witness.obstacle._replace(is_mistake=True))

    def _captured(self, draft: Case, method: str, settings: Settings) -> Case:
        case = replace(draft, program=_NO_PROGRAM, label=draft.label._replace(capture=method))
        if reason := capture.unavailable(method):
            return replace(case, obstacle=case.obstacle or Obstacle(reason))
        if case.obstacle:
            return case
        subject, required = case.origin.subjects[0], method == self.request.required_capture
        quicker, started = ["fx"] if settings.shortcuts and method == "export" else [], time.perf_counter()
        dynamic, rejected = dynamic_dims(case.input_sets), bool(self.rejection)
        try:
            with shortcuts.applied(quicker), generated_code_released():
                check_trace = self.request.check_trace
                program = capture.capture(subject, method, dynamic=dynamic, rejected=rejected, check_trace=check_trace)
            _share_large_weights(program, subject)
            make_room_for(bytes_in([*subject.tensors, *subject.weights]))
            imports = op_sources(program.ops, [subject.function or type(subject.module)])
            case = replace(case, program=program, origin=replace(case.origin, imports=imports))
            case.under_test  # noqa: B018 (raises if the graph lacks an op)
        except CaptureError as error:
            reason = f"{method} cannot take the module: {error}"
            case = replace(case, obstacle=Obstacle(reason, required and not self.may_be_refused))
        except placement.MissingOp as error:
            case = replace(case, obstacle=Obstacle(str(error), required))
        except Exception as error:
            reason = f"lowering_tests cannot read what {method} has captured, which is a bug of its own"
            reason += f": {summarize(error)}"
            case = replace(case, program=_NO_PROGRAM, obstacle=Obstacle(reason, is_mistake=True))
        seconds_of(case)["capture"] = time.perf_counter() - started
        return case


def _share_large_weights(program: Program, subject: Subject) -> None:
    """Each capture works on a copy of the module. Its graph only reads the constants, so one set of them will do."""
    for name, constant in program.constants.items():
        if is_plain(constant) and are_large([constant]):
            alike = (each for each in subject.weights if is_plain(each) and each.stride() == constant.stride())
            program.constants[name] = next((each.detach() for each in alike if identical(each, constant)), constant)
    vars(program).pop("weights", None)


def with_its_module(origin: Origin) -> Origin:
    """For a backend that compiles Python, which a `ScriptModule` is not."""
    first = origin.subjects[0] if origin.subjects else None
    return replace(origin, module=first) if first and not isinstance(first.module, torch.jit.ScriptModule) else origin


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


def _is_selected(ops: Sequence[str], settings: Settings) -> bool:
    return not settings.ops or any(opnames.same_op(op, wanted) for op in ops for wanted in settings.ops)
