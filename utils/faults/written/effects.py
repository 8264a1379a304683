"""Ways to put a written fault together."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..model import Call, Effect

f32 = np.float32


def when(condition: Callable[[Call], Any], effect: Effect) -> Effect:
    return lambda call: effect(call) if condition(call) else None


def instead(effect: Effect, kinds: str = "") -> Effect:
    """Replaces the values of the first result, if that is float32 or of one of NumPy's `kinds`."""

    def replace(call: Call) -> Any:
        result = call.run()
        first = result[0] if isinstance(result, list) else result
        applies = first.dtype.kind in kinds if kinds else first.dtype == f32 and _takes_float32(call)
        if not applies or not first.size or (values := effect(call)) is None:
            return None
        wrong = (
            np.broadcast_to(values, first.shape) if np.size(values) != first.size else np.reshape(values, first.shape)
        )
        return [wrong.astype(first.dtype), *result[1:]] if isinstance(result, list) else wrong.astype(first.dtype)

    return replace


def _takes_float32(call: Call) -> bool:
    return not isinstance(call.x, np.ndarray) or call.x.dtype == f32


def formula(function: Callable[..., Any], kinds: str = "") -> Effect:
    """Computes the result from the first one or two arguments, in their own precision."""
    count = function.__code__.co_argcount
    return instead(lambda call: function(*list(call.arguments.values())[:count]), kinds)


def on_finite(function: Callable[..., Any]) -> Effect:
    """A formula that is guarded against NaN and infinity, so that only overflow or cancellation can expose it."""
    count = function.__code__.co_argcount

    def effect(call: Call) -> Any:
        operands = list(call.arguments.values())[:count]
        return np.where(np.isfinite(sum(np.asarray(each) * 0 for each in operands)), function(*operands), call.run())

    return instead(effect)


def finite(call: Call) -> bool:
    return bool(np.isfinite(call.x).all())


def axes(call: Call) -> Any:
    dim = call.get("dim")
    return (tuple(dim) or None) if isinstance(dim, list) else dim


def round_half_away(x: Any) -> Any:
    return np.copysign(np.floor(np.abs(np.float64(x)) + 0.5), x)
