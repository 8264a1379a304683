"""A module with its inputs. Nothing here changes the user's own objects."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch.utils import _pytree as pytree

from lowering_tests.capture.caches import make_caches_flat
from lowering_tests.capture.uncompiled import compilers_off, uncompiled
from lowering_tests.graph.custom_ops import copied
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import are_large, cloned, copy_tensors, identical, is_scalar
from lowering_tests.graph.weights import mark_weights, named_weights


class Wrapper(torch.nn.Module):
    """A module of ours around the user's module or function."""

    #: The attribute that holds it.
    inner: ClassVar[str]


class _Function(Wrapper):
    inner = "function"

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: Any) -> Any:
        return self.function(*args)


class _Enough(BaseException):
    """No `except Exception` in a module stops it."""


def weights_of(module: torch.nn.Module) -> Iterator[torch.Tensor]:
    """Parameters, buffers, and tensors held as plain attributes."""
    return iter(dict.fromkeys(weight for _, weight, _ in named_weights(module)))


def flatten_outputs(result: Any) -> list[Any]:
    """The tensors and numbers of a nested result, in order."""
    make_caches_flat(result)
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
        module = uncompiled(module)
        return cls(module if isinstance(module, torch.nn.Module) else _Function(module), tuple(args))

    @cached_property
    def tensors(self) -> list[torch.Tensor]:
        """The inputs of the captured graph. Any other argument is a constant in it."""
        make_caches_flat(self.args)
        return [leaf for leaf in pytree.tree_leaves(self.args) if isinstance(leaf, torch.Tensor)]

    @property
    def function(self) -> Callable[..., Any] | None:
        """The plain function that was given in place of a module, if one was."""
        return self.module.function if isinstance(self.module, _Function) else None

    @property
    def weights(self) -> list[torch.Tensor]:
        return list(weights_of(self.module))

    def call(self) -> Any:
        """In eager, on the very module and arguments."""
        with compilers_off():
            return self.module(*self.args)

    def with_inner(self, change: Callable[[Any], Any]) -> Callable[..., Any]:
        """The module, with `change` applied to as much of it as is the user's. Only for a copy."""
        if not isinstance(self.module, Wrapper):
            return change(self.module)
        vars(self.module)[self.module.inner] = change(getattr(self.module, self.module.inner))
        return self.module

    def args_with(self, tensors: Sequence[Any]) -> tuple[Any, ...]:
        remaining = iter(tensors)
        return pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), self.args)

    def on(self, tensors: Sequence[torch.Tensor]) -> "Subject":
        return Subject(self.module, self.args_with(tensors))

    def copy(self) -> "Subject":
        large = [each for each in self.module.parameters() if type(each) is torch.nn.Parameter and are_large([each])]
        made = {id(each): torch.nn.Parameter(cloned(each.detach()), each.requires_grad) for each in large}
        return Subject(copied(self.module, made), self.args_with(copy_tensors(self.tensors)))

    def with_state(self, program: Program) -> "Subject":
        """A copy whose weights are those that the program starts from."""
        other = self.copy()
        values = {node.meta["path"]: value for node, value in program.weights.items() if node.op == "placeholder"}
        for path, weight, _ in named_weights(other.module):
            if path in values:
                weight.detach().copy_(values[path])
        return other

    def marked_copy(self) -> "Subject":
        """One whose weights say how the module holds them."""
        scratch = self.copy()
        mark_weights(scratch.module)
        return scratch

    def has_float32(self) -> bool:
        return any(tensor.dtype == torch.float32 for tensor in (*self.tensors, *weights_of(self.module)))

    def cast(self, dtype: torch.dtype) -> "Subject":
        """A copy with float32 inputs and weights in `dtype`."""

        def convert(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.to(dtype if tensor.dtype == torch.float32 else tensor.dtype, copy=True)

        module = copied(self.module)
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
            scratch.call()
        return next(calls) > limit + 1

    def run_eager(self, in_grad_mode: bool = False) -> list[Any]:
        """The flat outputs, then the inputs as the call leaves them. Eager's own exceptions come through."""
        scratch = self.copy()
        # Now, since the call may put other tensors into an argument such as a cache.
        inputs = scratch.tensors
        with torch.set_grad_enabled(in_grad_mode):
            result = scratch.call()
        pairs = zip(self.tensors, inputs, strict=True)
        return [
            *flatten_outputs(result),
            *(old if are_large([old]) and identical(old, new) else new for old, new in pairs),
        ]
