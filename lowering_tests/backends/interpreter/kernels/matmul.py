"""Matrix products, einsum and attention."""

import math
from collections.abc import Sequence

import numpy as np

from lowering_tests.backends.interpreter.dtypes import FLOAT, Array, Scalar, cast, category, is_float, promote, widen
from lowering_tests.backends.interpreter.registry import kernel

# A float64 copy of a whole weight would take twice its memory.
_WIDENED_AT_ONCE = 2**20


def _product(a: Array, b: Array) -> Array:
    if a.dtype != b.dtype:
        raise ValueError(f"cannot multiply matrices of {a.dtype} and {b.dtype}")
    if b.ndim == 2 and b.size > _WIDENED_AT_ONCE:
        wide, blocks = widen(a), np.array_split(b, b.size // _WIDENED_AT_ONCE + 1, axis=1)
        return np.concatenate([wide @ widen(block) for block in blocks], axis=-1)
    return widen(a) @ widen(b)


def _scaled_sum(bias: Array, product: Array, beta: Scalar, alpha: Scalar) -> Array:
    """`beta * bias + alpha * product`. With a beta of zero the bias is not read, so its NaNs stay out."""
    spread = np.broadcast_to(widen(bias), product.shape)
    result = product * cast(alpha, product.dtype)
    return cast(result + spread * cast(beta, product.dtype) if beta else result, bias.dtype)


@kernel("matmul", "mm.default", "bmm.default", "mv", "dot")
def matmul(a: Array, b: Array) -> Array:
    return cast(_product(a, b), a.dtype)


@kernel("addmm.default", "baddbmm.default", "addmv")
def addmm(bias: Array, a: Array, b: Array, *, beta: Scalar, alpha: Scalar) -> Array:
    return _scaled_sum(bias, _product(a, b), beta, alpha)


@kernel("addbmm")
def addbmm(bias: Array, a: Array, b: Array, *, beta: Scalar, alpha: Scalar) -> Array:
    return _scaled_sum(bias, _product(a, b).sum(0), beta, alpha)


@kernel("linear")
def linear(x: Array, weight: Array, bias: Array | None) -> Array:
    product = _product(x, weight.T)
    return cast(product if bias is None else product + widen(bias), x.dtype)


@kernel("_int_mm.default")
def int_mm(a: Array, b: Array) -> Array:
    # Exact: the sums stay far below 2**53.
    return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(np.int32)


@kernel("_scaled_mm.default")
def scaled_mm(
    a: Array,
    b: Array,
    scale_a: Array,
    scale_b: Array,
    bias: Array | None,
    scale_result: Array | None,
    dtype: np.dtype | None,
    use_fast_accum: bool,
) -> Array:
    result = widen(a) @ widen(b) * widen(scale_a) * widen(scale_b)
    return cast(result if bias is None else result + widen(bias), dtype or a.dtype)


@kernel("_weight_int8pack_mm")
def weight_int8pack_mm(x: Array, weight: Array, scales: Array) -> Array:
    return cast(widen(x) @ weight.T.astype(np.float64) * widen(scales), x.dtype)


def _sums_within_an_operand(sources: str, target: str | None) -> bool:
    """PyTorch hands such a label to `sum`, which widens integers."""
    summed = (
        label
        for label in set(sources) - set(".,")
        if (sources.count(label) > 1 if target is None else label not in target)
    )
    return any(sum(label in source for source in sources.split(",")) == 1 for label in summed)


@kernel("einsum.default")
def einsum(equation: str, operands: Sequence[Array], *, path: Sequence[int] | None) -> Array:
    """`path` is only a hint at the cheapest order."""
    sources, arrow, target = equation.replace(" ", "").partition("->")
    # PyTorch sums over an ellipsis that the output leaves out. NumPy refuses to, so it is kept and summed after.
    sums_ellipsis = bool(arrow) and "..." not in target
    dtype = promote(*(operand.dtype for operand in operands))
    if category(dtype) < FLOAT and _sums_within_an_operand(sources, target if arrow else None):
        dtype = np.dtype(np.int64)
    wide = (widen(cast(operand, dtype)) for operand in operands)
    result = np.einsum(sources + arrow + ("..." if sums_ellipsis else "") + target, *wide)
    if sums_ellipsis:
        result = result.sum(tuple(range(result.ndim - len(target))))
    return cast(result, dtype)


def drop_at_random(x: Array, probability: float) -> Array:
    """Dropout in training, on a widened array."""
    if not probability:
        return x
    return x * np.where(np.random.random(x.shape) < probability, 0, np.divide(1, 1 - probability))


@kernel("scaled_dot_product_attention")
def scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    dropout_p: float,
    is_causal: bool,
    *,
    scale: float | None,
    enable_gqa: bool,
) -> Array:
    if enable_gqa:
        key, value = (shared.repeat(query.shape[-3] // shared.shape[-3], axis=-3) for shared in (key, value))
    scores = _product(query, key.swapaxes(-1, -2)) * (1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale)
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=np.bool_), scores, -np.inf)
    if mask is not None:
        scores = scores + (widen(mask) if is_float(mask.dtype) else np.where(mask, 0, -np.inf))
    largest = scores.max(-1, keepdims=True, initial=-np.inf)
    weights = np.exp(scores - largest)
    # A query that may see no key gives zeros.
    weights = np.where(largest == -np.inf, 0, weights / weights.sum(-1, keepdims=True))
    return cast(drop_at_random(weights, dropout_p) @ widen(value), query.dtype)
