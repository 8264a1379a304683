"""Learns from one eager run of a module: which ops it dispatches, and through which of PyTorch's functions."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from lowering_tests.capture.subject import Subject, flatten_outputs
from lowering_tests.graph.program import Program
from lowering_tests.graph.recording import Recorder
from lowering_tests.graph.spelling import NAMESPACES
from lowering_tests.graph.tensors import copy_tensors


class _Calls(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.functions: list[Callable[..., Any]] = []
        self.transformed = False

    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.functions.append(function)
        self.transformed = self.transformed or torch._C._are_functorch_transforms_active()
        return function(*args, **kwargs or {})


def _calls_of(subject: Subject) -> _Calls:
    scratch = subject.copy()
    with torch.no_grad(), torch.random.fork_rng(devices=[]), _Calls() as calls:
        scratch.call()
    return calls


def names_called(subject: Subject) -> set[str]:
    return {getattr(function, "__name__", "").partition(".")[0] for function in _calls_of(subject).functions}


def uses_transforms(subject: Subject) -> bool:
    """Whether it calls `torch.func.grad` or its like, which neither TorchScript nor export can follow."""
    return _calls_of(subject).transformed


def note_spellings(program: Program, subject: Subject) -> None:
    """Notes for each op whether the module calls `x.relu()`, `torch.relu(x)` or `F.relu(x)`. A pass may match one."""
    found = {}
    for function in _calls_of(subject).functions:
        name = getattr(function, "__name__", "")
        for spelling, namespace in NAMESPACES.items():
            if getattr(namespace, name, None) is function:
                found[f"aten::{name}"] = spelling
    for node in program.ops:
        if isinstance(node.target, torch._ops.OpOverload) and node.target._schema.name in found:
            node.meta["spelled_as"] = found[node.target._schema.name]


def recorded(subject: Subject) -> Program:
    """It takes any module, but holds only on these inputs: it has the branches that they take."""
    scratch = subject.marked_copy()
    inputs, before = scratch.tensors, copy_tensors(weights := scratch.weights)
    with torch.no_grad(), Recorder(inputs) as recorder:
        outputs = flatten_outputs(scratch.call())
    # The program starts from the weights as they were before the call.
    for weight, first in zip(weights, before, strict=True):
        weight.data = first
    return recorder.builder.finish([recorder.node_of(each) if torch.is_tensor(each) else each for each in outputs])
