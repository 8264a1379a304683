"""A reference with the one call of it that the user gives."""

import contextlib
import inspect
import itertools
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from lowering_tests.backends.registry import user_line
from lowering_tests.capture.subject import flatten_outputs
from lowering_tests.capture.uncompiled import compilers_off, uncompiled
from lowering_tests.errors import UsageError, did_you_mean, summarize
from lowering_tests.graph.custom_ops import copied
from lowering_tests.graph.tensors import copy_tensors, identical, is_plain, main_dtype


class Example:
    """Its arguments are flattened to *leaves*: tensors on the CPU, numbers, and whatever else it takes."""

    def __init__(self, reference: Callable[..., Any], inputs: Sequence[Any]) -> None:
        inputs = [pytree.tree_map_only(torch.Size, tuple, each) for each in inputs]
        leaves, self._structure = pytree.tree_flatten(tuple(inputs))
        tensors = list(filter(torch.is_tensor, leaves))
        if not tensors:
            raise UsageError(
                "the example has no tensor. Give the kernel's arguments after the kernel and the reference"
            )
        if not all(map(is_plain, tensors)):
            raise UsageError("the example has a sparse, quantized or conjugated tensor, which cannot be varied")
        self.device = next((str(each.device) for each in tensors if not each.is_cpu), "cpu")
        self.marked = [at for at, tensor in enumerate(tensors) if tensor.requires_grad]
        self.leaves = copy_tensors(leaves, lambda storage: storage.to("cpu", copy=True))
        self.reference = uncompiled(reference)
        if isinstance(self.reference, torch.nn.Module):
            self.reference = copied(self.reference).cpu()
        self._parameters = _parameter_names(self.reference, len(inputs))
        #: For each leaf, the position of the argument that holds it, and what messages call it.
        self._owners = [position for position, each in enumerate(inputs) for _ in pytree.tree_leaves(each)]
        self.names = [self._name_of(leaf) for leaf in range(len(leaves))]

    def _name_of(self, leaf: int) -> str:
        owner = self._owners[leaf]
        index = f"[{leaf - self._owners.index(owner)}]" if self._owners.count(owner) > 1 else ""
        return self._parameters[owner] + index

    @cached_property
    def tensors(self) -> dict[int, Tensor]:
        """By leaf."""
        return {leaf: value for leaf, value in enumerate(self.leaves) if torch.is_tensor(value)}

    @cached_property
    def dtype(self) -> torch.dtype:
        return getattr(torch, main_dtype(self.tensors.values()))

    def args(self, leaves: Sequence[Any]) -> tuple[Any, ...]:
        return pytree.tree_unflatten(leaves, self._structure)

    def flat(self, args: Sequence[Any]) -> list[Any]:
        return pytree.tree_leaves(tuple(args))

    def leaves_of(self, argument: Any, keyword: str) -> list[int]:
        """For an argument as the user names it in `keyword`: by its position, or by the reference's name for it."""
        count = len(self._parameters)
        if type(argument) is int and -count <= argument < count:
            position = argument % count
        elif isinstance(argument, str) and argument in self._parameters:
            position = self._parameters.index(argument)
        else:
            advice = did_you_mean(argument, self._parameters) if isinstance(argument, str) else ""
            inputs = ", ".join(f"{position} ({name})" for position, name in enumerate(self._parameters))
            raise UsageError(f"{keyword} names {argument!r}, which is no input.{advice} The inputs are {inputs}")
        return [leaf for leaf, owner in enumerate(self._owners) if owner == position]

    def results(self, leaves: Sequence[Any], reference: Callable[..., Any] | None = None) -> list[Any]:
        """The reference's flat outputs. It may write to the leaves, and its exceptions come through."""
        reference = reference or self.reference
        if isinstance(reference, torch.nn.Module) and any(True for _ in reference.buffers()):
            reference = copied(reference, {id(each): each for each in reference.parameters()})
        quietly = warnings.catch_warnings(action="ignore")
        with torch.no_grad(), torch.random.fork_rng(devices=[]), compilers_off(), quietly:
            return flatten_outputs(reference(*self.args(leaves)))

    def result_depends_on(self, leaf: int, other: Any) -> bool:
        """Whether the reference takes `other` for that leaf, and then gives something else."""
        with contextlib.suppress(Exception):
            changed = [other if at == leaf else each for at, each in enumerate(self.leaves)]
            old, new = (self.results(copy_tensors(leaves)) for leaves in (self.leaves, changed))
            return len(old) != len(new) or not all(map(identical, old, new))
        return False

    def insist_that_it_runs(self) -> None:
        try:
            self.results(copy_tensors(self.leaves))
        except Exception as error:
            where = "" if self.device == "cpu" else " on the CPU, where the expected result is computed"
            raise UsageError(
                f"the reference fails on the example{where}: {summarize(error)}{user_line(error)}"
            ) from None


def _parameter_names(reference: Callable[..., Any], count: int) -> list[str]:
    names: list[str] = []
    # A built-in function has no signature.
    with contextlib.suppress(ValueError, TypeError):
        parameters = inspect.signature(getattr(reference, "forward", reference)).parameters.values()
        positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
        names = [each.name for each in itertools.takewhile(lambda each: each.kind in positional, parameters)]
    return [*names[:count], *(f"input{position}" for position in range(len(names), count))]
