"""Traces a module that uses `torch.func.grad` or its like, which TorchScript cannot follow."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from lowering_tests.capture.subject import Subject, flatten_outputs
from lowering_tests.graph.program import Program
from lowering_tests.graph.recording import Recorder


class _Watch(TorchFunctionMode):
    transformed = False

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.transformed = self.transformed or torch._C._are_functorch_transforms_active()
        return function(*args, **kwargs or {})


def trace_transforms(subject: Subject) -> Program | None:
    """The ops that the transforms dispatch. None if the module uses no transform."""
    scratch = subject.copy()
    with _Watch() as watch:
        scratch.module(*scratch.args)
    if not watch.transformed:
        return None
    scratch = subject.copy()
    with Recorder(scratch.tensors) as recorder:
        outputs = flatten_outputs(scratch.module(*scratch.args))
    return recorder.builder.finish([recorder.node_of(each) if torch.is_tensor(each) else each for each in outputs])
