"""Lets a user's own module stand in for the graph that was captured from it, for a compiler that reads Python."""

import contextlib
import copy
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from lowering_tests.backends.base import Compiled, marshalling
from lowering_tests.capture.subject import Subject, flatten_outputs
from lowering_tests.graph.custom_ops import copied
from lowering_tests.graph.program import Program
from lowering_tests.graph.weights import named_weights

_CONFIGS = ("torch._dynamo.config", "torch._functorch.config", "torch._inductor.config")
#: By the name of one of `_CONFIGS`, the entries that are not at their defaults.
CompilerConfigs = Mapping[str, Mapping[str, Any]]


def compiler_configs() -> CompilerConfigs:
    """What a test or a model's file has set in this process, such as a pass of its own."""
    configs = {name: sys.modules[name] for name in _CONFIGS if name in sys.modules}
    return {
        name: {key: getattr(config, key) for key in config._config if not config._is_default(key)}
        for name, config in configs.items()
    }


@contextlib.contextmanager
def configured(configs: CompilerConfigs) -> Iterator[None]:
    with contextlib.ExitStack() as undo:
        for name, entries in configs.items():
            undo.enter_context(importlib.import_module(name).patch(dict(entries)))
        yield


def weight_paths(program: Program, subject: Subject) -> list[str] | None:
    """Where the module holds each weight that the program takes as an input. None if it does not hold one of them."""
    paths = [node.meta.get("path", "") for node in program.placeholders[len(subject.tensors) :]]
    return paths if set(paths) <= {path for path, _, _ in named_weights(subject.module)} else None


def compiled_as_written(
    subject: Subject, paths: Sequence[str], device: str, in_grad_mode: bool, compiler: Callable[[Any], Any]
) -> Compiled:
    """A function that takes and gives what the program does. `compiler` gets the user's module or function."""
    subject = Subject(copied(subject.module).to(device), subject.args)
    compiled = subject.with_inner(compiler)
    count, state = len(subject.tensors), _State(subject.module, paths)

    def run(*inputs: Tensor) -> list[Any]:
        with marshalling():
            state.start_from(inputs[count:])
        with torch.set_grad_enabled(in_grad_mode or torch.is_grad_enabled()):
            outputs = flatten_outputs(compiled(*subject.args_with(inputs[:count])))
        with marshalling():
            state.store_in(inputs[count:])
            return [each.detach() if in_grad_mode and torch.is_tensor(each) else each for each in outputs]

    return run


class _State:
    """Eager's results are those of a fresh copy of the module in each call, so each compiled call starts afresh too."""

    def __init__(self, module: torch.nn.Module, paths: Sequence[str]) -> None:
        self._module, self._paths = module, paths
        self._weights = [self._weight_at(path) for path in paths]
        held = (value for part in module.modules() for value in (vars(part), *vars(part).values()))
        self._containers: list[tuple[Any, Any]] = [
            (each, copy.copy(each)) for each in held if isinstance(each, dict | list)
        ]

    def start_from(self, given: Sequence[Tensor]) -> None:
        replacements = {}
        for weight, value in zip(self._weights, given, strict=True):
            # Autograd has to reach the very tensor. Otherwise it stays, since a compiler may rely on its address.
            if torch.is_grad_enabled():
                replacements[id(weight)] = value
            else:
                weight.copy_(value)
        for container, first in self._containers:
            if isinstance(container, list):
                container[:] = first
            else:
                for key in container.keys() - first.keys():
                    del container[key]
                container.update({key: replacements.get(id(value), value) for key, value in first.items()})

    def store_in(self, given: Sequence[Tensor]) -> None:
        for path, target in zip(self._paths, given, strict=True):
            if (weight := self._weight_at(path)) is not target:
                target.data = weight.detach().clone()

    def _weight_at(self, path: str) -> Tensor:
        owner, _, name = path.rpartition(".")
        return getattr(self._module.get_submodule(owner), name)
