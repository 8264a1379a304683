"""Random factories and dropout. They draw from NumPy's global generator, which every test seeds."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np

from lowering_tests.backends.interpreter.dtypes import DEFAULT_FLOAT, Array, cast, widen
from lowering_tests.backends.interpreter.kernels._elementwise import Operand, allocate_like, filled
from lowering_tests.backends.interpreter.registry import kernel

Size = Sequence[int]
Type = np.dtype | None


@kernel("rand")
def rand(size: Size, *, dtype: Type) -> Array:
    """Draws only as many bits as the type holds, so that no value is rounded up to 1."""
    dtype = dtype or DEFAULT_FLOAT
    levels = 2 ** (ml_dtypes.finfo(dtype).nmant + 1)
    return cast(np.random.randint(levels, size=size) / levels, dtype)


@kernel("randn")
def randn(size: Size, *, dtype: Type) -> Array:
    return cast(np.random.standard_normal(size), dtype or DEFAULT_FLOAT)


@kernel("randint")
def randint(*bounds_and_size: Any, dtype: Type) -> Array:
    *bounds, size = bounds_and_size
    low, high = [0, *bounds][-2:]
    return cast(np.random.randint(low, high, size), dtype or np.dtype(np.int64))


@kernel("randperm")
def randperm(length: int, *, dtype: Type) -> Array:
    if length < 0:
        raise ValueError(f"cannot permute {length} numbers")
    return cast(np.random.permutation(length), dtype or np.dtype(np.int64))


@kernel("rand_like")
def rand_like(x: Array, *, dtype: Type, memory_format: Any) -> Array:
    return filled(allocate_like(x, dtype, memory_format), rand(x.shape, dtype=dtype or x.dtype))


@kernel("randn_like")
def randn_like(x: Array, *, dtype: Type, memory_format: Any) -> Array:
    return filled(allocate_like(x, dtype, memory_format), np.random.standard_normal(x.shape))


@kernel("randint_like")
def randint_like(x: Array, *bounds: Operand, dtype: Type, memory_format: Any) -> Array:
    return filled(allocate_like(x, dtype, memory_format), randint(*bounds, x.shape, dtype=None))


@kernel("uniform")
def uniform(x: Array, low: float, high: float) -> Array:
    return cast(low + (high - low) * widen(rand(x.shape, dtype=x.dtype)), x.dtype)


@kernel("normal_")
def fill_normal(x: Array, mean: float, std: float) -> Array:
    return filled(x, np.random.normal(mean, std, x.shape))


@kernel("normal_functional")
def normal_like(x: Array, mean: float, std: float) -> Array:
    return fill_normal(allocate_like(x), mean, std)


def _chosen(shape: Size, probability: Operand) -> Array:
    chance = widen(probability)
    if not np.all((chance >= 0) & (chance <= 1)):
        raise ValueError("a probability must be between 0 and 1")
    return np.asarray(np.random.random_sample(shape) < chance)


@kernel("bernoulli")
def bernoulli(x: Array, probability: Operand | None = None) -> Array:
    return cast(_chosen(x.shape, x if probability is None else probability), x.dtype)


def _drop(x: Array, kept: Array, p: float) -> Array:
    return cast(widen(x) * kept * (0 if p == 1 else 1 / (1 - p)), x.dtype)


@kernel("native_dropout")
def native_dropout(x: Array, p: float, train: bool | None) -> tuple[Array, Array]:
    if train is False:
        return x.copy("K"), np.ones(x.shape, bool)
    kept = _chosen(x.shape, 1 - p)
    return _drop(x, kept, p), kept


@kernel("native_dropout_backward")
def native_dropout_backward(gradient: Array, kept: Array, scale: float) -> Array:
    return cast(widen(gradient) * kept * scale, gradient.dtype)


def _dropout(x: Array, p: float, train: bool, mask_shape: Size) -> Array:
    if not 0 <= p <= 1:
        raise ValueError(f"a dropout probability must be between 0 and 1, not {p}")
    # As in PyTorch, a dropout that does nothing returns its very input.
    return _drop(x, _chosen(mask_shape, 1 - p), p) if train and p else x


@kernel("dropout")
def dropout(x: Array, p: float, train: bool) -> Array:
    return _dropout(x, p, train, x.shape)


@kernel("feature_dropout")
def feature_dropout(x: Array, p: float, train: bool) -> Array:
    return _dropout(x, p, train, x.shape[:2] + (1,) * (x.ndim - 2))
