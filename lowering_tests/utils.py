"""The helpers that test authors call. A test written for Glow runs with only its import line changed."""

import contextlib
import inspect
import math
import re
import unittest
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import torch

from lowering_tests import capture
from lowering_tests.backends.registry import DEFAULT_BACKEND
from lowering_tests.capture import Subject
from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.common.verdicts import CAPTURES
from lowering_tests.engine.plan import Plan
from lowering_tests.engine.request import Request, Shapes, op_list, with_further_inputs
from lowering_tests.errors import CaptureError, CheckFailed, summarize
from lowering_tests.graph.tensors import as_tensor, bytes_in
from lowering_tests.oracle import budget
from lowering_tests.oracle.compare import Tolerance, compare
from lowering_tests.run import other_torch, session
from lowering_tests.run.enforce import enforce
from lowering_tests.run.named_cases import LoweringTestCase, deterministic_expand, each

__all__ = [
    "DEFAULT_BACKEND",
    "LoweringTestCase",
    "Shapes",
    "TorchGlowTestCase",
    "assert_equivalent",
    "assert_fused",
    "check_skip",
    "compare_traced",
    "compare_tracing_methods",
    "compare_tracing_methods_error",
    "deterministic_expand",
    "each",
    "run_comparison_tests",
]
__tracebackhide__ = True

TorchGlowTestCase = LoweringTestCase
Module = Callable[..., Any]
Ops = Iterable[Any] | None
DynamicShapes = Shapes | Sequence[Shapes | None] | None

# What torch raises for inputs that it rejects. Anything else, raised outside an op, is a mistake in the test.
_REJECTIONS = (RuntimeError, ValueError, IndexError, AssertionError)
# A fault that strikes once in twenty calls slips through 66 of them once in thirty, and each op has several such cases.
_CALLS_BY_BYTES = (2**16, 66), (2**22, 6), (math.inf, 2)


def run_comparison_tests(
    module: Module,
    inputs: Any,
    fusible_ops: Ops,
    fp32vfp32_atol: float | None = None,
    fp32vfp32_rtol: float | None = None,
    fp32vfp16_atol: float | None = None,
    fp32vfp16_rtol: float | None = None,
    fp16vfp16_atol: float | None = None,
    fp16vfp16_rtol: float | None = None,
    fusion_blocklist: Ops = None,
    scripted: bool = False,
    check_trace: bool = False,
    skip_for_backends: Iterable[str] | None = None,
    skip_fp32_vs_fp16: bool = False,
    skip_to_glow: bool = False,
    *,
    expected_groups: int | None = None,
    eager_ops: Ops = None,
    dynamic_shapes: DynamicShapes = None,
    extra_inputs: Iterable[Any] = (),
    gradients: bool = False,
) -> None:
    """Traces (or scripts) the module, proves `fusible_ops` lowered, and compares with eager, also in float16.

    The `fp32vfp32` tolerance is for the types as written. `fp32vfp16` is for float16, where eager's float32 result is
    then right too, and `fp16vfp16` also compares that with the Interpreter's. With only one of `atol` and `rtol`, the
    derived budget stands in for the other. `inputs` is a tensor or a tuple.
    `skip_to_glow` is accepted for Glow's sake and changes nothing.
    """
    if skip_for_backends and _is_current_backend(skip_for_backends):
        raise unittest.SkipTest(f"the test is skipped for backend {_backend_name()}")
    subject = Subject.of(module, inputs if isinstance(inputs, tuple | list) else (inputs,))
    request = _request(fusible_ops, fusion_blocklist, scripted, check_trace, expected_groups, eager_ops)
    request = replace(request, gradients=gradients, marked_inputs=_marked(subject))
    against_interpreter = Tolerance(fp16vfp16_atol, fp16vfp16_rtol)
    tolerances = {
        "float32": Tolerance(fp32vfp32_atol, fp32vfp32_rtol),
        "float16": Tolerance(fp32vfp16_atol, fp32vfp16_rtol),
    }
    plan = Plan(
        with_further_inputs(subject, extra_inputs, dynamic_shapes),
        request,
        captures=("script" if scripted else "trace",),
        dtypes=("float32",) if skip_fp32_vs_fp16 and not against_interpreter.given else ("float32", "float16"),
        tolerances={dtype: tolerance for dtype, tolerance in tolerances.items() if tolerance.given},
        interpreter_tolerance=against_interpreter,
    )
    enforce(plan)


def compare_tracing_methods(
    module: Module,
    *inputs: Any,
    fusible_ops: Ops = None,
    atol: float | None = None,
    rtol: float | None = None,
    reference: Any = None,
    fusion_blocklist: Ops = None,
    fp16: bool = False,
    scripted: bool = False,
    check_trace: bool = False,
    accept_all_layouts: bool = False,
    skip_to_glow: bool = False,
    expected_groups: int | None = None,
    eager_ops: Ops = None,
    dynamic_shapes: DynamicShapes = None,
    extra_inputs: Iterable[Any] = (),
    gradients: bool = False,
) -> None:
    """Traces, scripts and exports the module, proves `fusible_ops` lowered in each, and compares each with eager.

    Trace (script if `scripted`) must work; another capture that cannot take the module is skipped. `reference` is an
    expected output, or a function that computes it from the inputs. With `fp16` it runs in float16 instead.
    `accept_all_layouts` and `skip_to_glow` are accepted for Glow's sake and change nothing.
    """
    request = _request(fusible_ops, fusion_blocklist, scripted, check_trace, expected_groups, eager_ops)
    subject = Subject.of(module, inputs)
    if callable(reference):
        results = Subject.of(reference, inputs).run_eager()
        reference = results[: len(results) - len(subject.tensors)]
    request = replace(request, reference=reference, gradients=gradients, marked_inputs=_marked(subject))
    plan = Plan(
        with_further_inputs(subject, extra_inputs, dynamic_shapes),
        request,
        captures=CAPTURES,
        dtypes=("float16" if fp16 else "float32",),
        tolerances={None: Tolerance(atol, rtol)},
    )
    enforce(plan)


def compare_traced(module: Module, *inputs: Any, fusible_ops: Ops = None, calls: int | None = None) -> None:
    """For a case that is costly, or about time: one capture, the types as written, and many calls through one compile.

    By default the number of `calls` is 66, and fewer for large inputs.
    """
    subject = Subject.of(module, inputs)
    size = bytes_in([*subject.tensors, *subject.weights])
    calls = calls if calls is not None else next(count for most, count in _CALLS_BY_BYTES if size <= most)
    request = replace(_request(fusible_ops, None, False, False, None, None), marked_inputs=_marked(subject))
    enforce(Plan([subject], request, ("trace",), repeats=max(0, calls - 2)))


def compare_tracing_methods_error(
    module: Module,
    *inputs: Any,
    fusible_ops: Ops = None,
    error: type[Exception] | tuple[type[Exception], ...] | None = None,
    match: str | None = None,
    fusion_blocklist: Ops = None,
    fp16: bool = False,
) -> None:
    """Eager rejects these inputs (with `error`, and a message that `match` finds), and so must every lowered form."""
    request = replace(_request(fusible_ops, fusion_blocklist, False, False, None, None), required_capture=None)
    subject = Subject.of(module, inputs)
    # A built-in function such as `torch.mm` has no signature.
    with contextlib.suppress(ValueError):
        inspect.signature(subject.function or subject.module.forward).bind(*inputs)
    try:
        subject.run_eager()
    except Exception as raised:
        rejection = raised
    else:
        other_torch.skip_if_down_to_torch("eager accepts these invalid inputs")
        raise CheckFailed("eager accepts these inputs, and the test expects it to reject them")
    if error is not None and not isinstance(rejection, error):
        raise CheckFailed(f"the test expects {error}, but eager raised {summarize(rejection)}")
    if match is not None and not re.search(match, str(rejection)):
        raise CheckFailed(f"the test expects a message that matches {match!r}, but eager raised {summarize(rejection)}")
    if error is None and not isinstance(rejection, _REJECTIONS) and not _comes_from_an_op(subject):
        raise rejection
    enforce(Plan([subject], request, CAPTURES, ("float16" if fp16 else "float32",), rejection=rejection))


def assert_fused(
    module: Module,
    inputs: Any,
    fusible_ops: Ops = None,
    *,
    fusion_blocklist: Ops = None,
    expected_groups: int | None = None,
    scripted: bool = False,
) -> None:
    """Proves that `fusible_ops` are lowered, in one capture and as written. A wrong value still fails it."""
    if isinstance(inputs, str | set):
        raise TypeError("assert_fused takes (module, inputs, fusible_ops): only a run shows where an op went")
    method = "script" if scripted else "trace"
    request = _request(fusible_ops, fusion_blocklist, scripted, False, expected_groups, None)
    enforce(Plan([Subject.of(module, inputs if isinstance(inputs, tuple | list) else (inputs,))], request, (method,)))


def assert_equivalent(*arguments: Any, atol: float | None = None, rtol: float | None = None) -> None:
    """Compares `(expected, got)`, or `(name, expected, other_name, got)` as in Glow. Results may be nested.

    With no graph to derive a budget from, floats get the rounding of one op.
    """
    if len(arguments) >= 4 and isinstance(arguments[0], str):
        against, expected, _, got, *tolerances = arguments
    elif len(arguments) >= 2:
        against, (expected, got, *tolerances) = "expected", arguments
    else:
        raise TypeError("assert_equivalent takes (expected, got) or (name, expected, other_name, got)")
    tolerance = Tolerance(*tolerances, *(atol, rtol)[len(tolerances) :])
    ours, theirs = flatten_outputs(got), flatten_outputs(expected)
    if len(ours) != len(theirs) or not ours:
        raise CheckFailed(f"got {len(ours)} tensors or numbers to compare, {against} {len(theirs)}")
    for position, (one, other) in enumerate(zip(ours, theirs, strict=True)):
        wanted = as_tensor(other).detach()

        def allowance(wanted: torch.Tensor = wanted) -> budget.Budget:
            return tolerance.budget(wanted, lambda: budget.of_one_op(wanted))

        if symptom := compare(one.detach() if torch.is_tensor(one) else one, other, allowance, against=against).symptom:
            raise CheckFailed(f"output {position}: {symptom}" if len(ours) > 1 else str(symptom))


def check_skip(case: Any) -> None:
    """Skips a test whose `supported_backends` attribute leaves out the backend. Never skips on the default one."""
    supported = getattr(case, "supported_backends", None)
    if supported is not None and not _is_current_backend([DEFAULT_BACKEND]) and not _is_current_backend(supported):
        raise unittest.SkipTest(f"backend {_backend_name()} is not among the test's supported_backends")


def _request(
    fusible_ops: Ops, blocklist: Ops, scripted: bool, check_trace: bool, expected_groups: int | None, eager_ops: Ops
) -> Request:
    other_torch.skip_for_missing_ops(ops := op_list(fusible_ops))
    return Request(
        fusible_ops=ops,
        blocklist=op_list(blocklist, must_exist=True),
        expected_groups=expected_groups,
        eager_ops=None if eager_ops is None else op_list(eager_ops, must_exist=True),
        check_trace=check_trace,
        required_capture="script" if scripted else "trace",
    )


def _marked(subject: Subject) -> list[int]:
    return [position for position, tensor in enumerate(subject.tensors) if tensor.requires_grad]


def _comes_from_an_op(subject: Subject) -> bool:
    try:
        with torch.random.fork_rng(devices=[]):
            capture.capture(subject, "trace", rejected=True)
    except CaptureError:
        return False
    return True


def _backend_name() -> str:
    return session.current().backend.name


def _is_current_backend(names: Iterable[str]) -> bool:
    return _backend_name().lower() in {name.lower() for name in ([names] if isinstance(names, str) else names)}
