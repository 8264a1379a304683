"""Which overload a call of one of PyTorch's Python functions stands for."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode

Call = tuple[OpOverload, Sequence[Any], Mapping[str, Any]]


class _Reached(Exception):
    """Holds the call."""


class _Stop(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        raise _Reached(op, args, kwargs or {})


def dispatched(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call | None:
    """The first op that the function calls, which is not run. None if it calls none, or refuses the arguments."""
    # In inference mode composite ops arrive whole, under the names that the user wrote.
    with torch.inference_mode(), contextlib.suppress(TypeError, RuntimeError, ValueError, IndexError), _Stop():
        try:
            function(*args, **kwargs)
        except _Reached as reached:
            return reached.args  # type: ignore[return-value]
    return None
