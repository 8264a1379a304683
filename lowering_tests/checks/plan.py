"""The checks that one helper call stands for: each precision, in each capture."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import torch

from lowering_tests import capture, opnames
from lowering_tests.capture import Subject
from lowering_tests.checks.check import Check
from lowering_tests.checks.request import Request, Variant
from lowering_tests.errors import summarize
from lowering_tests.graph.tensors import dtype_name
from lowering_tests.lowering.executors import Executor
from lowering_tests.oracle.compare import Tolerance
from lowering_tests.settings import Settings
from lowering_tests.verdicts import Verdict


@dataclass
class Plan:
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

    def prepare(self, settings: Settings) -> list[Check]:
        """Captures each check and finds what it expects. Eager's own exceptions come through."""
        captures = list(settings.captures or self.captures)
        if not settings.captures and all(map(capture.unavailable, captures)):
            captures.append("export")
        checks: list[Check] = []
        # The test's later inputs must not depend on which captures ran, nor a random op's results on their order.
        with torch.random.fork_rng(devices=[]):
            for variant, refusal in self._variants(settings):
                siblings: list[Check] = []
                for method in captures:
                    check = Check(variant, method, self.request)
                    with check.timed("capture"):
                        check.decide(Verdict.SKIPPED, refusal) if refusal else check.capture()
                    with check.timed("judge"):
                        check.prepare(twin_of(check, siblings) if settings.shortcuts else None)
                    siblings.append(check)
                checks += siblings
            self._insist_on_the_ops(checks)
        if settings.ops and not any(_is_selected(check.record.ops, settings) for check in checks):
            return []
        return checks

    def is_selected(self, settings: Settings) -> bool:
        """False if `--op` rules the call out before any capture."""
        return not self.request.fusible_ops or _is_selected(self.request.fusible_ops, settings)

    def _variants(self, settings: Settings) -> Iterator[tuple[Variant, str]]:
        """Each variant, with the reason to skip it if there is one."""
        first = self.subjects[0]
        eager = None if self.rejection else [subject.run_eager() for subject in self.subjects]
        written = Variant(self.subjects, _written_dtype(first), eager, self._tolerance("float32"))
        dtypes = settings.dtypes or self.dtypes
        if not first.has_float32():
            yield written, ""
            return
        for dtype in dtypes:
            if dtype == "float32":
                yield written, ""
                continue
            subjects = [subject.cast(getattr(torch, dtype)) for subject in self.subjects]
            variant = Variant(subjects, dtype, None if self.rejection else [], self._tolerance(dtype), as_written=False)
            if dtype == "float16":
                variant.interpreter_tolerance = self.interpreter_tolerance
                variant.wider = eager if dtype in self.tolerances else None
            refusal = self._run_eager(variant)
            yield variant, refusal
            if refusal and not settings.dtypes and "float32" not in dtypes:
                yield written, ""

    def _tolerance(self, dtype: str) -> Tolerance:
        return self.tolerances.get(dtype) or self.tolerances.get(None) or Tolerance()

    def _run_eager(self, variant: Variant) -> str:
        try:
            results = [subject.run_eager() for subject in variant.subjects]
        except Exception as error:
            if self.rejection and type(error) is type(self.rejection):
                return ""
            return f"eager cannot run it in {variant.dtype}: {summarize(error, 200)}"
        if self.rejection:
            return f"eager accepts these inputs in {variant.dtype}"
        variant.eager = results
        return ""

    def _insist_on_the_ops(self, checks: list[Check]) -> None:
        """A misspelt op must fail even when the capture that has to hold it is not among those that ran."""
        lacking = [check for check in checks if check.lacks_op]
        if not lacking or any(check.program or check.is_mistake for check in checks):
            return
        required = self.request.required_capture or "trace"
        witness = Check(lacking[0].variant, required, replace(self.request, required_capture=None))
        witness.capture()
        if witness.lacks_op:
            lacking[0].is_mistake = True
            lacking[0].decide(Verdict.ERROR, witness.record.message)


def _is_selected(ops: Sequence[str], settings: Settings) -> bool:
    return not settings.ops or any(opnames.same_op(op, wanted) for op in ops for wanted in settings.ops)


def _written_dtype(subject: Subject) -> str:
    if subject.has_float32() or not subject.tensors:
        return "float32"
    floats = [tensor for tensor in subject.tensors if tensor.is_floating_point()]
    return dtype_name((floats or subject.tensors)[0].dtype)


def twin_of(check: Check, earlier: Sequence[Check]) -> Check | None:
    """An earlier check that hands the backend the very same job."""
    for other in earlier:
        if other.variant is check.variant and other.job and check.program and check.program.same_as(other.job.program):
            return other
    return None


def carry_out(
    checks: Sequence[Check], executor: Executor, shortcuts: bool, on_verdict: Callable[[Check], None] | None = None
) -> None:
    """Runs each prepared check that has no verdict yet."""
    for position, check in enumerate(checks):
        if check.job and check.outcome is None:
            twin = twin_of(check, checks[:position]) if shortcuts else None
            # A crash may be down to what the process did before, so each check gets its own chance.
            if twin and twin.outcome and twin.outcome.failure not in (Verdict.CRASH, Verdict.TIMEOUT):
                with check.timed("judge"):
                    check.conclude(twin.outcome)
            else:
                started = time.perf_counter()
                [outcome] = executor.run([check.job], op_sources(check))
                check.take(outcome, time.perf_counter() - started)
        if on_verdict:
            on_verdict(check)


def op_sources(check: Check) -> list[str]:
    """What the backend's process has to import to know the graph's ops from outside torch."""
    assert check.program is not None
    namespaces = {getattr(node.target, "namespace", "aten") for node in check.program.ops} - {"aten", "quantized"}
    if namespaces <= sys.modules.keys():
        return sorted(namespaces)
    subject = check.variant.subjects[0]
    file = getattr(sys.modules.get((subject.function or type(subject.module)).__module__), "__file__", None)
    return [file] if file else []
