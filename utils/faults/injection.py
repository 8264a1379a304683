"""Puts a fault into the Interpreter, and runs a prepared check through the real harness and oracle."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from unittest import mock

import torch

from lowering_tests.backends.interpreter import Interpreter, backend, quantized_values, registry, tensors
from lowering_tests.common.verdicts import Mode, Verdict
from lowering_tests.engine.case import Case
from lowering_tests.engine.judge import judge
from lowering_tests.engine.references import job_of, references
from lowering_tests.lowering.execute import execute

from . import written
from .model import Call, Effect, Fault, aftermath, op_of, overload_of

#: Stands in for a kernel. Returns None to let the real one run.
Interceptor = Callable[[Call], Any]


def _unpack(packed: torch.ScriptObject) -> Any:
    """Keeps the original, so that the call can be put to PyTorch again."""
    weights: Any = quantized_values.unpack(packed)
    weights.packed = packed
    return weights


@contextlib.contextmanager
def _intercepting(intercept: Interceptor) -> Iterator[None]:
    def find_kernel(op: torch._ops.OpOverload, table: dict[str, registry.Kernel]) -> registry.Kernel | None:
        kernel = registry.find_kernel(op, table)
        if kernel is None:
            return None
        names = [each.name for each in op._schema.arguments if each.name not in backend._IGNORED_ARGUMENTS]
        numbers = itertools.count()

        def intercepted(*args: Any, **kwargs: Any) -> Any:
            arguments = dict(zip(names, args, strict=False)) | kwargs
            result = intercept(Call(op, kernel, arguments, table is registry.QUANTIZED_KERNELS, next(numbers)))
            return kernel(*args, **kwargs) if result is None else result

        vars(intercepted).update(vars(kernel))
        return intercepted

    with mock.patch.object(backend, "find_kernel", find_kernel), mock.patch.object(tensors, "unpack", _unpack):
        yield


def _verdict(check: Case) -> Verdict:
    return judge(check, execute(job_of(check), Interpreter())).verdict


def calls_under_test(check: Case) -> list[Call] | None:
    """The kernel calls that the check is about; None unless it passes without a fault."""
    calls: list[Call] = []
    with _intercepting(lambda call: calls.append(call.having(**call.copies_of_written()))):
        verdict = _verdict(check) if references(check).is_runnable else Verdict.SKIPPED
    if verdict != Verdict.PASS:
        # PyTorch leaves some gradients open.
        return [] if verdict == Verdict.SKIPPED and check.label.mode == Mode.BACKWARD else None
    targets = [node.target for nodes in check.under_test.values() for node in nodes]
    if check.program.derivation:
        # A gradient is made of ordinary ops too, whose faults are for their own tests to catch.
        return [call for call in calls if call.overload in targets and op_of(call) in written.BACKWARD]
    return [call for call in calls if call.overload in targets]


def is_target(fault: Fault, call: Call) -> bool:
    return fault.target in (op_of(call), overload_of(call))


def with_faults(*faults: Fault) -> contextlib.AbstractContextManager[None]:
    """Every Interpreter has these faults inside the context."""

    def strike(call: Call) -> Any:
        effects = [fault.effect for fault in faults if is_target(fault, call)]
        after = aftermath(call, _in_turn(effects)) if effects else None
        if after is None:
            return None
        result, writes = after
        for name, value in writes.items():
            if call.arguments[name] is not None:
                call.arguments[name][...] = value
        return call.x if call.in_place and writes[next(iter(call.arguments))] is result else result

    return _intercepting(strike)


def _in_turn(effects: Sequence[Effect]) -> Effect:
    """Each effect sees the next one as its kernel."""
    first, *others = effects
    if not others:
        return first

    def effect(call: Call) -> Any:
        def kernel(*args: Any, **kwargs: Any) -> Any:
            inner = call.having(**dict(zip(call.arguments, args, strict=False)), **kwargs)
            result = _in_turn(others)(inner)
            return inner.run() if result is None else result

        result = first(replace(call, kernel=kernel))
        return _in_turn(others)(call) if result is None else result

    return effect


def catches(check: Case, fault: Fault) -> bool:
    """Whether the check reports wrong values, shape or dtype, or an exception that the fault would plausibly cause."""
    with with_faults(fault):
        verdict = _verdict(check)
    return verdict == Verdict.MISMATCH or (verdict == Verdict.ERROR and fault.may_raise)
