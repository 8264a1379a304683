"""Tries every fault against the checks of its op, until one catches it."""

import contextlib
import faulthandler
import itertools
import multiprocessing
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lowering_tests.backends.interpreter.dtypes import TO_TORCH
from lowering_tests.backends.interpreter.quantized_values import QuantizedArray
from lowering_tests.backends.interpreter.tensors import to_tensor
from lowering_tests.engine.backward import with_backward_cases
from lowering_tests.engine.case import Case
from lowering_tests.engine.references import references

from . import dropped, generic, injection, suite, written
from .model import Call, Fault, aftermath, alike, map_leaves, op_of

# A change that no rounding explains.
_MATERIAL = 1e-4
# How many of an op's calls are made into provoking ones.
_TEMPLATES = 12


@dataclass
class Finding:
    caught_by: str | None = None
    #: The fault changed a result, and no check objected.
    tolerated_by: str | None = None
    #: Some call is still right, so that the fault takes more than a smoke test to find.
    is_subtle: bool = False


class Trial:
    def __init__(self, seed: int = 0, grad: bool = False, family: str | None = None) -> None:
        """With `grad`, the faults are those of backward kernels, and the checks those of gradients."""
        self._seed, self._grad, self._family = seed, grad, family
        self._findings: dict[Fault, Finding] = defaultdict(Finding)
        self._calls: dict[str, list[Call]] = defaultdict(list)
        #: Tests that fail without a fault, and so prove nothing.
        self.broken: list[str] = []

    def run(self, files: Iterable[Path]) -> dict[Fault, Finding]:
        """What became of each fault that applies to an op of these files."""
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for file in files:
                for test, check in suite.checks_of(file, self._seed, self.broken):
                    for each in with_backward_cases([check], True, False, self._seed)[1:] if self._grad else [check]:
                        self._try_check(test, each)
            return {fault: found for fault, found in self._findings.items() if found.caught_by or self._applies(fault)}

    def _try_check(self, test: str, check: Case) -> None:
        calls = injection.calls_under_test(check)
        if calls is None:
            self.broken.append(test)
        is_large = "large" in references(check).traits
        # Any further calls are on the harness's own inputs, and matter only to a fault that takes time.
        later = [call for call in calls or () if call.number >= len(check.input_sets) and not self._grad]
        for call in (call for call in calls or () if self._grad or call.number < len(check.input_sets)):
            # They are kept as templates for provoking calls, which need not be large.
            if not is_large:
                self._calls[op_of(call)].append(call)
            right = aftermath(call)
            for fault in self._faults(call):
                found = self._findings[fault]
                if found.caught_by and found.is_subtle:
                    continue
                found.is_subtle = found.is_subtle or _changes(fault, call, right, _MATERIAL) is False
                # The kernel alone is far cheaper than the harness, which cannot object to an unchanged result.
                may_strike_later = fault.family == written.SIZES and check.calls.repeats
                if not found.caught_by and (
                    _changes(fault, call, right) or (may_strike_later and _strikes(fault, later))
                ):
                    if injection.catches(check, fault):
                        found.caught_by = test
                    else:
                        found.tolerated_by = test

    def _faults(self, call: Call) -> Iterable[Fault]:
        if self._grad:
            return written.BACKWARD.get(op_of(call), ())
        faults = itertools.chain(dropped.faults(call), generic.faults(call), written.BY_OP.get(op_of(call), ()))
        return (fault for fault in faults if self._family in (None, fault.family))

    def _applies(self, fault: Fault) -> bool:
        if fault.provoke is None:
            return True
        calls = [call for calls in self._calls.values() for call in calls if injection.is_target(fault, call)]
        # On an empty operand PyTorch returns early, and so accepts types that it has no kernel for.
        calls = [call for call in calls if all(x.size for x in generic.operands(call))]
        templates = calls[:: max(1, len(calls) // _TEMPLATES)]
        provoked = (call for template in templates for call in _provoked(fault, template))
        return _torch_accepts_any([call for call in provoked if _is_changed(fault, call)])


def _changes(fault: Fault, call: Call, right: Any, rtol: float = 0.0) -> bool | None:
    """None if the fault makes the kernel raise by accident."""
    try:
        wrong = aftermath(call, fault.effect)
    except Exception:
        return fault.may_raise or None
    if wrong is None:
        return False
    return not alike(wrong, right, rtol) or (
        fault.family == dropped.FAMILY and _aliases(call, wrong) != _aliases(call, right)
    )


def _strikes(fault: Fault, calls: list[Call]) -> bool:
    return any(aftermath(call, fault.effect) for call in calls if injection.is_target(fault, call))


def _aliases(call: Call, after: Any) -> bool:
    return isinstance(after[0], np.ndarray) and after[0] is call.x


def _provoked(fault: Fault, template: Call) -> Iterator[Call]:
    assert fault.provoke is not None
    yield template
    with contextlib.suppress(ValueError):  # An empty operand has no element to make a longer or a 0-d one from.
        yield from fault.provoke(template)


def _is_changed(fault: Fault, call: Call) -> bool:
    """Whether the call has one right result, which the fault changes."""
    try:
        right = aftermath(call)
    except Exception:
        return False
    return bool(_changes(fault, call, right, _MATERIAL)) and alike(aftermath(call), right)


def _torch_accepts_any(calls: list[Call]) -> bool:
    """Asks in a child process, since some of PyTorch's internal ops crash on an invalid call."""
    if not calls:
        return False
    child = multiprocessing.get_context("fork").Process(target=_exit_zero_if_accepted, args=(calls,))
    child.start()
    child.join()
    return child.exitcode == 0


def _exit_zero_if_accepted(calls: list[Call]) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    faulthandler.disable()
    torch.set_num_threads(1)
    for call in calls:
        with contextlib.suppress(Exception):
            call.overload(**{name: map_leaves(value, _for_torch) for name, value in call.arguments.items()})
            os._exit(0)
    os._exit(1)


def _for_torch(value: Any) -> Any:
    if isinstance(value, np.dtype):
        return TO_TORCH[value]
    if isinstance(value, np.ndarray) and value.size and min(value.strides, default=0) > 0:
        tensor, strides = to_tensor(value), [step // value.itemsize for step in value.strides]
        return torch.empty_strided(value.shape, strides, dtype=tensor.dtype).copy_(tensor)
    return to_tensor(value) if isinstance(value, np.ndarray | QuantizedArray) else getattr(value, "packed", value)
