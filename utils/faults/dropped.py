"""Dropped arguments, generated from an overload's schema so that an untested argument cannot hide."""

from collections.abc import Iterator
from typing import Any

from lowering_tests.backends.interpreter.tensors import to_constant
from lowering_tests.graph.schema import decode_enum

from .model import Call, Effect, Fault, overload_of

FAMILY = "dropped argument"
# For arguments without a default. Any other number becomes 0.
_NEUTRAL = {
    **dict.fromkeys(("stride", "dilation", "groups", "group", "num_groups", "kernel_size", "repeats", "k"), 1),
    **dict.fromkeys(("chunks", "split_size", "upscale_factor", "downscale_factor", "other", "exponent"), 1),
    **dict.fromkeys(("scale", "output_scale", "spatial_scale", "num_layers", "pooled_height", "pooled_width"), 1),
    "eps": 1e-5,
    "momentum": 0.1,
    "reduce": "sum",
    "dim1": 1,
}
# These are the result's shape, restate an operand's, or are the op itself. No call survives without them.
_INDISPENSABLE = {
    *("size", "shape", "output_size", "input_size", "normalized_shape", "split_sizes", "split_size_or_sections"),
    *("N", "C", "HxW", "n", "num_weights", "last_dim_size", "equation", "end", "bias_sizes"),
}
_PER_AXIS = {"kernel_size", "stride", "padding", "dilation", "output_padding", "output_size", "scale_factors", "shifts"}


def faults(call: Call) -> Iterator[Fault]:
    target = overload_of(call)
    for argument in call.overload._schema.arguments:
        name = argument.name
        if name not in call.arguments:
            continue
        for value in _replacements(argument):
            yield Fault(FAMILY, target, f"{name} is always {value}", _replace(name, value), may_raise=True)
        value = call.arguments[name]
        several = (getattr(argument, "N", None) or 0) > 1 or (isinstance(value, list) and len(value) > 1)
        if name in _PER_AXIS and several:
            yield Fault(FAMILY, target, f"{name} uses only its first number", _first_only(name), may_raise=True)


def _replacements(argument: Any) -> list[Any]:
    kind = str(argument.real_type)
    if argument.has_default_value():
        return [to_constant(decode_enum(argument, argument.default_value))]
    if kind.startswith("Optional"):
        return [] if argument.name in _INDISPENSABLE else [None]
    if kind in ("bool", "List[bool]"):
        return [False, True]
    if argument.name in _INDISPENSABLE or any(word in kind for word in ("Tensor", "torch", "Device")):
        return []
    return [_NEUTRAL.get(argument.name, None if kind == "ScalarType" else 0)]


def _replace(name: str, value: Any) -> Effect:
    def effect(call: Call) -> Any:
        given = call.arguments[name]
        if isinstance(given, list) and isinstance(value, int):
            return call.run(**{name: list(range(len(given))) if name in ("dim", "dims") else [value] * len(given)})
        if isinstance(given, list) and isinstance(value, list) and len(set(value)) == 1:
            return call.run(**{name: value[:1] * max(len(value), len(given))})
        # Keeps a float a float, so that the fault is not found by the result's dtype alone.
        return call.run(**{name: float(value) if isinstance(given, float) and isinstance(value, int) else value})

    return effect


def _first_only(name: str) -> Effect:
    def effect(call: Call) -> Any:
        given = call.arguments[name]
        return call.run(**{name: given[:1] * len(given)}) if isinstance(given, list) else None

    return effect
