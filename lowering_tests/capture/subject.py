"""A module with its inputs. Nothing here changes the user's own objects."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch.utils import _pytree as pytree

from lowering_tests.graph.tensors import are_large, copy_tensors, identical, is_scalar


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any) -> Any:
        return self.function(*args)


class _Enough(BaseException):
    """No `except Exception` in a module stops it."""


def weights_of(module: torch.nn.Module) -> Iterator[torch.Tensor]:
    """Parameters, buffers, and tensors held as plain attributes."""
    yield from module.parameters()
    yield from module.buffers()
    for part in module.modules():
        yield from (value for value in vars(part).values() if isinstance(value, torch.Tensor))


def flatten_outputs(result: Any) -> list[Any]:
    """The tensors and numbers of a nested result, in order."""
    return [leaf for leaf in pytree.tree_leaves(_without_sizes(result)) if torch.is_tensor(leaf) or is_scalar(leaf)]


def _without_sizes(result: Any) -> Any:
    # To pytree a `torch.Size` is a leaf; to every capture it is a list of ints.
    return pytree.tree_map_only(torch.Size, list, result)


@dataclass(eq=False)
class Subject:
    module: torch.nn.Module
    args: tuple[Any, ...]

    @classmethod
    def of(cls, module: Callable[..., Any], args: Sequence[Any]) -> "Subject":
        if not callable(module):
            raise TypeError(f"expected a torch.nn.Module or a function, got {type(module).__name__}")
        return cls(module if isinstance(module, torch.nn.Module) else _Function(module), tuple(args))

    @cached_property
    def tensors(self) -> list[torch.Tensor]:
        """The inputs of the captured graph. Any other argument is a constant in it."""
        return [leaf for leaf in pytree.tree_leaves(self.args) if isinstance(leaf, torch.Tensor)]

    @property
    def function(self) -> Callable[..., Any] | None:
        """The plain function that was given in place of a module, if one was."""
        return self.module.function if isinstance(self.module, _Function) else None

    def args_with(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        remaining = iter(tensors)
        return pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), self.args)

    def copy(self) -> "Subject":
        return Subject(copy.deepcopy(self.module), self.args_with(copy_tensors(self.tensors)))

    def has_float32(self) -> bool:
        return any(tensor.dtype == torch.float32 for tensor in (*self.tensors, *weights_of(self.module)))

    def cast(self, dtype: torch.dtype) -> "Subject":
        """A copy with float32 inputs and weights in `dtype`."""

        def convert(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.to(dtype if tensor.dtype == torch.float32 else tensor.dtype, copy=True)

        module = copy.deepcopy(self.module)
        for weight in list(weights_of(module)):
            if weight.dtype == torch.float32:
                weight.data = weight.data.to(dtype)
        return Subject(module, self.args_with(copy_tensors(self.tensors, convert)))

    def makes_more_calls_than(self, limit: int) -> bool:
        calls = itertools.count(1)

        class Counting(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
                if next(calls) > limit:
                    raise _Enough
                return function(*args, **kwargs or {})

        scratch = self.copy()
        with contextlib.suppress(_Enough, Exception), torch.no_grad(), torch.random.fork_rng(devices=[]), Counting():
            scratch.module(*scratch.args)
        return next(calls) > limit + 1

    def run_eager(self, before_flattening: Callable[[Any], None] = lambda _: None) -> list[Any]:
        """The flat outputs, then the inputs as the call leaves them. Eager's own exceptions come through."""
        scratch = self.copy()
        # Now, since the call may put other tensors into an argument such as a cache.
        inputs = scratch.tensors
        with torch.no_grad():
            before_flattening(result := scratch.module(*scratch.args))
        pairs = zip(self.tensors, inputs, strict=True)
        return [
            *flatten_outputs(result),
            *(old if are_large([old]) and identical(old, new) else new for old, new in pairs),
        ]
