"""Faults that any kernel may have.

Whether one applies to an op is not left to the suite. Each comes with a way to provoke it, and it counts for an op
if PyTorch accepts a provoking call and the fault changes that call's result.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array
from lowering_tests.backends.interpreter.quantized_values import QuantizedArray

from .model import (
    RUNNING_STATISTICS,
    Call,
    Effect,
    Fault,
    Unwritten,
    leaves,
    map_leaves,
    op_of,
    overload_of,
)

Change = Callable[[Array], Array]
Provoke = Callable[[Call], Iterable[Call]]

_VECTOR = 8
_DIMS = ("dim", "dims", "dim0", "dim1", "dim2", "start_dim", "end_dim")
# Tensors that say where, not what.
_ADDRESSES = {"index", "indices", "offsets", "mask", "condition", "repeats", "rois", "batch_sizes", "zero_points"}


def _map_arrays(value: Any, change: Change) -> Any:
    def one(leaf: Any) -> Any:
        if isinstance(leaf, QuantizedArray):
            integers = change(leaf.integers)
            return dataclasses.replace(leaf, integers=integers) if integers.dtype == leaf.integers.dtype else leaf
        return np.asarray(change(leaf)) if isinstance(leaf, np.ndarray) else leaf

    return map_leaves(value, one)


def _arrays(value: Any) -> list[Array]:
    found = (leaf.integers if isinstance(leaf, QuantizedArray) else leaf for leaf in leaves(value))
    return [leaf for leaf in found if isinstance(leaf, np.ndarray)]


def _data(call: Call) -> dict[str, Any]:
    return {name: value for name, value in call.arguments.items() if name not in _ADDRESSES and _arrays(value)}


def operands(call: Call) -> list[Array]:
    return _arrays(list(_data(call).values()))


def _changed(call: Call, change: Change, count: int | None = None) -> dict[str, Any]:
    return {name: _map_arrays(value, change) for name, value in list(_data(call).items())[:count]}


def _misreading(applies: Callable[[Array], Any], change: Change) -> Effect:
    """The kernel sees `change(x)` for each operand to which it applies."""

    def effect(call: Call) -> Any:
        if not any(map(applies, operands(call))):
            return None
        return call.run(**_changed(call, lambda x: change(x) if applies(x) else x))

    return effect


def _feeding(*changes: Change) -> Provoke:
    """Provokes by changing the first operand, or all of them."""
    return lambda call: (call.having(**_changed(call, change, count)) for change in changes for count in (1, None))


def _is_float32(x: Array) -> bool:
    return x.dtype == np.float32


def _counting(x: Array) -> Array:
    return np.random.default_rng(x.size + int(np.abs(np.nan_to_num(x)).sum() % 97)).integers(1, 9, x.shape)


def _holding(special: float) -> Change:
    return lambda x: np.where(_counting(x) < 3, np.float32(special), x) if _is_float32(x) else x


def _integers_through(dtype: type) -> Effect:
    def narrow(x: Array) -> Array:
        return x.astype(dtype).astype(np.int64) if x.dtype == np.int64 else x

    def effect(call: Call) -> Any:
        result = call.run()
        # An op that gives floats may convert its operands first.
        if not any(x.dtype.kind in "iub" for x in _arrays(result)[:1]):
            return None
        return _map_arrays(call.run(**_changed(call, narrow)), narrow)

    return effect


def _saturating(call: Call) -> Any:
    result = call.run()
    if call.on_quantized or not isinstance(result, np.ndarray) or result.dtype not in (np.int8, np.uint8):
        return None
    if not all(x.dtype == result.dtype for x in operands(call)):
        return None
    limits = np.iinfo(result.dtype)
    # What a scalar outside the type's range means is a matter of conversion, not of arithmetic.
    if any(
        isinstance(call.get(name), int | float) and not limits.min <= call.get(name) <= limits.max
        for name in ("self", "other", "min", "max")
    ):
        return None
    wider = {"dtype": np.dtype(np.int64)} if call.get("dtype") is not None else {}
    wide = call.run(**_changed(call, lambda x: x.astype(np.int64)), **wider)
    return np.clip(wide, limits.min, limits.max).astype(result.dtype)


def _eleven_bits(x: Array) -> Array:
    """The precision of float16 and TF32, with float32's range."""
    if not _is_float32(x):
        return x
    fraction, exponent = np.frexp(x)
    rounded = np.ldexp(np.rint(fraction * 2048) / 2048, exponent)
    return np.where(np.isinf(rounded), x, rounded)


def _reduced_precision(call: Call) -> Any:
    return _map_arrays(call.run(**_changed(call, _eleven_bits)), _eleven_bits)


def _as_if_contiguous(x: Array) -> Array:
    span = sum((size - 1) * step for size, step in zip(x.shape, x.strides, strict=True)) // x.itemsize + 1
    memory = np.lib.stride_tricks.as_strided(x, (span,), (x.itemsize,))
    return np.resize(memory, x.shape)


def _is_strided(x: Array) -> bool:
    return not x.flags.c_contiguous and min(x.strides) >= 0


def _retyped(new_type: Callable[[Call, Array], Any]) -> Effect:
    def effect(call: Call) -> Any:
        if call.in_place or call.on_quantized or not operands(call) or call.get("dtype") is not None:
            return None
        result = call.run()
        first, *others = result if isinstance(result, list) else [result]
        if not isinstance(first, np.ndarray) or (dtype := new_type(call, first)) is None:
            return None
        return [first.astype(dtype), *others] if isinstance(result, list) else first.astype(dtype)

    return effect


def _unpromoted(call: Call, result: Array) -> Any:
    return operands(call)[0].dtype if result.dtype != bool else None


def _negative_dims(wrong: int) -> Effect:
    def effect(call: Call) -> Any:
        dims = {name: call.get(name) for name in _DIMS if isinstance(call.get(name), int | list)}
        return call.run(**{name: map_leaves(dim, lambda d: wrong if d < -1 else d) for name, dim in dims.items()})

    return effect


def _last_dim_as_first(call: Call) -> Any:
    dims = {name: call.get(name) for name in _DIMS if isinstance(call.get(name), int | list)}
    return call.run(**{name: map_leaves(dim, lambda d: max(d, 0)) for name, dim in dims.items()})


def _from_the_end(call: Call) -> Iterator[Call]:
    for name in _DIMS:
        if isinstance(dim := call.get(name), int | list):
            yield from (call.having(**{name: [new] if isinstance(dim, list) else new}) for new in (-1, -2))


def _has_tail(length: int) -> bool:
    return length > _VECTOR and length % _VECTOR > 0


def _without_tail(x: Array) -> Array:
    x = x.copy()
    x[..., -(x.shape[-1] % _VECTOR) :] = 0
    return x


def _unwritten_tail(call: Call) -> Any:
    return _map_arrays(call.run(), lambda x: _without_tail(x.ravel()).reshape(x.shape) if _has_tail(x.size) else x)


def _lengthened(x: Array) -> Array:
    return np.resize(x, (*[size | 1 for size in x.shape[:-1]], 19)) if x.ndim else x


def _rejecting_empty(call: Call) -> None:
    if any(not x.size for x in operands(call)):
        raise ValueError("the kernel takes no empty tensor")


def _zero_dim_as_vector(call: Call) -> Any:
    if call.in_place or not operands(call) or operands(call)[0].ndim:
        return None
    return _map_arrays(call.run(), np.atleast_1d)


_SMALL_INTEGERS = _feeding(lambda x: _counting(x).astype(np.int32))
_LARGE_INTEGERS = _feeding(lambda x: _counting(x) + 2**53, lambda x: _counting(x) * (2**31 + 1))
_NEARLY_EQUAL = _feeding(lambda x: (1 + (_counting(x) - 4) * 1e-5).astype(x.dtype) if _is_float32(x) else x)
_LONG = _feeding(_lengthened, lambda x: np.resize(x, (*x.shape[:-1], 19)))

# By family and name: the effect, and how to provoke it.
_KINDS: dict[tuple[str, str], tuple[Effect, Provoke]] = {
    ("lost NaN or infinity", "reads NaN as 0"): (
        _misreading(lambda x: _is_float32(x) and np.isnan(x).any(), lambda x: np.where(np.isnan(x), 0, x)),
        _feeding(_holding(np.nan)),
    ),
    ("lost NaN or infinity", "reads infinity as the largest float"): (
        _misreading(lambda x: _is_float32(x) and np.isinf(x).any(), lambda x: np.nan_to_num(x, nan=np.nan)),
        _feeding(_holding(np.inf), _holding(-np.inf)),
    ),
    ("narrow integers", "int64 goes through int32"): (_integers_through(np.int32), _LARGE_INTEGERS),
    ("narrow integers", "int64 goes through float32"): (_integers_through(np.float32), _LARGE_INTEGERS),
    ("narrow integers", "int64 goes through float64"): (_integers_through(np.float64), _LARGE_INTEGERS),
    ("narrow integers", "8 bits saturate"): (_saturating, _feeding(lambda x: (_counting(x) * 31).astype(np.uint8))),
    ("reduced precision", "keeps 11 bits"): (_reduced_precision, _NEARLY_EQUAL),
    ("ignored strides", "reads operands as contiguous"): (
        _misreading(_is_strided, _as_if_contiguous),
        _feeding(lambda x: x.copy(order="F"), lambda x: np.stack([x, x], axis=-1)[..., 0]),
    ),
    ("wrong dtype", "keeps the first operand's dtype"): (_retyped(_unpromoted), _SMALL_INTEGERS),
    ("wrong dtype", "gives float32 for float16"): (
        _retyped(lambda _, result: np.float32 if result.dtype == np.float16 else None),
        _feeding(lambda x: x.astype(np.float16) if _is_float32(x) else x),
    ),
    ("wrong dtype", "gives int64 for narrower integers"): (
        _retyped(lambda _, result: np.int64 if result.dtype.kind in "iu" else None),
        _SMALL_INTEGERS,
    ),
    ("negative dim", "takes a negative dim as the first"): (_last_dim_as_first, _from_the_end),
    ("negative dim", "takes any negative dim as the last"): (_negative_dims(-1), _from_the_end),
    ("vector tail", "does not write the result's tail"): (_unwritten_tail, _LONG),
    ("vector tail", "does not read the tail of a row"): (
        _misreading(lambda x: x.ndim and _has_tail(x.shape[-1]), _without_tail),
        _LONG,
    ),
    ("empty or 0-d input", "raises on an empty operand"): (
        _rejecting_empty,
        _feeding(lambda x: x[:0] if x.ndim else x, lambda x: x[:0] if x.ndim > 2 else x),
    ),
    ("empty or 0-d input", "gives 1-d for 0-d"): (_zero_dim_as_vector, _feeding(lambda x: x.ravel()[:1].reshape(()))),
}


def faults(call: Call) -> Iterator[Fault]:
    op = op_of(call)
    for (family, name), (effect, provoke) in _KINDS.items():
        if op.endswith("_backward") and (family == "narrow integers" or provoke is _SMALL_INTEGERS):
            continue  # Integers have no gradients.
        yield Fault(family, op, name, effect, provoke, may_raise=effect is _rejecting_empty)
    if call.in_place or RUNNING_STATISTICS[0] in call.arguments:
        yield Fault("skipped write", overload_of(call), "writes to no argument", _not_writing, _training)


def _not_writing(call: Call) -> Unwritten:
    return Unwritten(call.run())


def _training(call: Call) -> list[Call]:
    return [call.having(**{name: True for name in ("training", "use_input_stats") if name in call.arguments})]
