"""Every use of TorchScript for capture. It is deprecated, and export must keep working once it is gone."""

import contextlib
import functools
import warnings
from typing import Any
from unittest import mock

import torch

from lowering_tests.capture.script_ir import read_graph
from lowering_tests.capture.script_to_fx import convert
from lowering_tests.capture.subject import Subject, weights_of
from lowering_tests.errors import summarize
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import cloned, identical

_FAILED: set[type] = set()


class _Double(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + x


@functools.cache
def unavailable(method: str) -> str | None:
    subject = Subject(_Double(), (torch.ones(1),))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scripted = script(subject) if method == "script" else trace(subject, check_trace=False)
        scripted.inlined_graph  # noqa: B018 (with PYTORCH_JIT=0 the module comes back as it went in)
    except Exception as error:
        return f"TorchScript is not available here ({summarize(error, 200)})"
    return None


class _TensorsOnly(torch.nn.Module):
    """The tracer takes only tensors, so the other arguments are closed over."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self.inner = subject.module
        self.args_with = subject.args_with

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.inner(*self.args_with(tensors))


def trace(subject: Subject, check_trace: bool) -> Any:
    scratch = subject.marked_copy()
    plain = all(isinstance(argument, torch.Tensor) for argument in scratch.args)
    module = scratch.module if plain or isinstance(scratch.module, torch.jit.ScriptModule) else _TensorsOnly(scratch)
    weights = [(weight, cloned(weight)) for weight in weights_of(module)]
    for weight, _ in weights:
        # The tracer refuses a plain attribute that requires gradients.
        weight.requires_grad_(False)
    traced = torch.jit.trace(
        module, tuple(scratch.tensors), check_trace=check_trace, strict=False, _module_class=_disposable_shell
    )
    # Tracing runs the module, which may update its running statistics.
    for weight, before in weights:
        if not identical(weight, before):
            weight.copy_(before)
    return _Traced(traced) if module is not scratch.module else traced


def _disposable_shell(module: torch.nn.Module, _compilation_unit: Any) -> Any:
    """What the tracer fills in. Made in TorchScript's global compilation unit, it would never be freed."""
    with contextlib.ExitStack() as undo:
        # Exported methods are scripted, and have to stay where later scripts look for them.
        if not any(map(torch._jit_internal.module_has_exports, module.modules())):
            undo.enter_context(mock.patch.object(torch.jit._state, "_python_cu", torch._C.CompilationUnit()))
            undo.enter_context(mock.patch.object(torch.jit._recursive.concrete_type_store, "methods_compiled", set()))
        return torch.jit.TopLevelTracedModule(module, _compilation_unit=_compilation_unit)


class _Traced:
    """A traced module that takes the subject's tensors, and not its arguments."""

    def __init__(self, traced: Any) -> None:
        self.inlined_graph, self._c = traced.inlined_graph, traced._c


def script(subject: Subject) -> Any:
    if subject.function:
        return torch.jit.script(subject.function)
    module = subject.marked_copy().module
    for part in module.modules():
        # TorchScript caches compiled methods by class. It would hand this instance another one's `forward`, or
        # trip over the remains of a failed attempt.
        if ("forward" in vars(part) or type(part) in _FAILED) and not isinstance(part, torch.jit.ScriptModule):
            part.__class__ = type(type(part).__name__, (type(part),), {"__module__": type(part).__module__})
    try:
        return torch.jit.script(module)
    except Exception:
        _FAILED.add(type(subject.module))
        raise


def to_program(scripted: Any, subject: Subject, keep_sizes: bool, rejected: bool) -> Program:
    block, constants = read_graph(scripted.inlined_graph, getattr(scripted, "_c", None))
    args = tuple(subject.tensors) if isinstance(scripted, _Traced) else subject.args
    if (omitted := len(block.inputs) - len(args)) > 0:
        args += tuple(each.default_value for each in getattr(scripted, "forward", scripted).schema.arguments[-omitted:])
    return convert(block, constants, args, subject, keep_sizes, rejected)
