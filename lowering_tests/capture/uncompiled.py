"""Takes `torch.compile` off a user's module. Otherwise a compiler would compute the expected result too."""

import contextlib
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import torch

from lowering_tests.graph.custom_ops import copied


def compilers_off() -> contextlib.AbstractContextManager[Any]:
    """For the compiled functions that a module calls, which `uncompiled` cannot see."""
    return torch.compiler.set_stance("force_eager") if _may_be_compiled() else contextlib.nullcontext()


def uncompiled(module: Callable[..., Any]) -> Any:
    """The module or function without `torch.compile` around it or its parts. The user's own stays as it is."""
    if not _may_be_compiled():
        return module
    module = _unwrapped(module)
    if not isinstance(module, torch.nn.Module) or not any(map(_is_compiled, module.modules())):
        return module
    # A copy loses what `Module.compile` has set.
    duplicate = copied(module)
    for original, part in list(zip(module.modules(), duplicate.modules(), strict=True)):
        part._modules.update({name: _unwrapped(child) for name, child in part._modules.items()})
        if _unwrapped(original) is original and (forward := _unwrapped(original.forward)) != original.forward:
            is_method = getattr(forward, "__self__", None) is original
            part.forward = types.MethodType(forward.__func__, part) if is_method else forward
    return duplicate


def _may_be_compiled() -> bool:
    return "torch._dynamo" in sys.modules


def _is_compiled(part: torch.nn.Module) -> bool:
    return _unwrapped(part) is not part or _unwrapped(part.forward) != part.forward or bool(part._compiled_call_impl)


def _unwrapped(target: Any) -> Any:
    if isinstance(target, torch._dynamo.OptimizedModule):
        return target if _is_disabled(target.forward) else _unwrapped(target._orig_mod)
    if inspect.ismethod(target):
        return types.MethodType(_unwrapped(target.__func__), target.__self__)
    if inspect.isfunction(target) and hasattr(target, "_torchdynamo_orig_callable") and not _is_disabled(target):
        return _unwrapped(target._torchdynamo_orig_callable)
    # Dynamo puts a function of its own around one of PyTorch's.
    if hasattr(target, "__wrapped__") and _is_dynamos(target) and not _is_disabled(target):
        return _unwrapped(target.__wrapped__)
    return target


def _is_dynamos(function: Any) -> bool:
    return inspect.isfunction(function) and function.__code__.co_filename == torch._dynamo.external_utils.__file__


def _is_disabled(function: Any) -> bool:
    """`torch.compiler.disable` wraps in the same way, and is part of what the user wrote."""
    return getattr(function, "_torchdynamo_disable", False)
