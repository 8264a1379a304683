"""Loss functions, and the gradients that have ops of their own."""

import numpy as np
from scipy import special

from lowering_tests.backends.interpreter.dtypes import Array, cast, is_float, result_type, widen
from lowering_tests.backends.interpreter.kernels._elementwise import operands
from lowering_tests.backends.interpreter.registry import kernel

_NONE, _MEAN = 0, 1
_LOWEST_LOGARITHM = -100
_LOWEST_VARIANCE = float(np.float32(1e-12))


def _reduced(losses: Array, reduction: int, dtype: np.dtype, count: float | None = None) -> Array:
    if reduction == _NONE:
        return cast(losses, dtype)
    divisor = losses.size if count is None else count
    return cast(np.sum(losses) / (divisor if reduction == _MEAN else 1), dtype)


def _through_reduced(gradient: Array, slopes: Array, reduction: int, x: Array) -> Array:
    """The gradient at a loss's input, from each loss's derivative."""
    return cast(widen(gradient) * slopes / (x.size if reduction == _MEAN else 1), x.dtype)


def _differences(x: Array, target: Array) -> Array:
    return np.subtract(*operands(result_type(x, target), x, target))


def _distances(x: Array, target: Array) -> tuple[Array, np.dtype]:
    return np.abs(_differences(x, target)), result_type(x, target)


def _factor(weight: Array | None) -> Array | float:
    return 1.0 if weight is None else widen(weight)


@kernel("mse_loss")
def mse_loss(x: Array, target: Array, reduction: int) -> Array:
    distances, dtype = _distances(x, target)
    return _reduced(distances**2, reduction, dtype)


@kernel("mse_loss_backward")
def mse_loss_backward(gradient: Array, x: Array, target: Array, reduction: int) -> Array:
    return _through_reduced(gradient, 2 * _differences(x, target), reduction, x)


@kernel("smooth_l1_loss")
def smooth_l1_loss(x: Array, target: Array, reduction: int, beta: float) -> Array:
    if beta < 0:
        raise ValueError("beta cannot be negative")
    distances, dtype = _distances(x, target)
    return _reduced(np.where(distances < beta, distances**2 / (2 * beta), distances - beta / 2), reduction, dtype)


@kernel("smooth_l1_loss_backward")
def smooth_l1_loss_backward(gradient: Array, x: Array, target: Array, reduction: int, beta: float) -> Array:
    differences = _differences(x, target)
    slopes = np.select([differences <= -beta, differences >= beta], [-1, 1], differences / beta)
    return _through_reduced(gradient, slopes, reduction, x)


@kernel("huber_loss")
def huber_loss(x: Array, target: Array, reduction: int, delta: float) -> Array:
    if delta <= 0:
        raise ValueError("delta must be positive")
    distances, dtype = _distances(x, target)
    return _reduced(np.where(distances < delta, distances**2 / 2, delta * (distances - delta / 2)), reduction, dtype)


@kernel("huber_loss_backward")
def huber_loss_backward(gradient: Array, x: Array, target: Array, reduction: int, delta: float) -> Array:
    return _through_reduced(gradient, _differences(x, target).clip(-delta, delta), reduction, x)


@kernel("binary_cross_entropy")
def binary_cross_entropy(x: Array, target: Array, weight: Array | None, reduction: int) -> Array:
    p, y = widen(x), widen(target)
    if not ((p >= 0) & (p <= 1) & (y >= 0) & (y <= 1)).all():
        raise ValueError("probabilities must lie between 0 and 1")
    losses = -y * np.maximum(np.log(p), _LOWEST_LOGARITHM) - (1 - y) * np.maximum(np.log1p(-p), _LOWEST_LOGARITHM)
    return _reduced(losses * _factor(weight), reduction, x.dtype)


@kernel("binary_cross_entropy_backward")
def binary_cross_entropy_backward(
    gradient: Array, x: Array, target: Array, weight: Array | None, reduction: int
) -> Array:
    p = widen(x)
    slopes = (p - widen(target)) / np.maximum(p * (1 - p), _LOWEST_VARIANCE)
    return _through_reduced(gradient, slopes * _factor(weight), reduction, x)


@kernel("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(
    x: Array, target: Array, weight: Array | None, pos_weight: Array | None, reduction: int
) -> Array:
    logits, y = widen(x), widen(target)
    losses = (1 - y) * logits - (1 + (_factor(pos_weight) - 1) * y) * special.log_expit(logits)
    return _reduced(losses * _factor(weight), reduction, target.dtype)


@kernel("kl_div")
def kl_div(x: Array, target: Array, reduction: int, *, log_target: bool) -> Array:
    dtype = result_type(x, target)
    log_q, p = operands(dtype, x, target)
    return _reduced(np.exp(p) * (p - log_q) if log_target else special.xlogy(p, p) - p * log_q, reduction, dtype)


def _classes_last(x: Array, weight: Array | None) -> tuple[Array, Array]:
    """The scores with the classes along the last axis, and each class's weight."""
    scores = np.moveaxis(widen(x), min(1, x.ndim - 1), -1)
    if weight is not None and weight.shape != scores.shape[-1:]:
        raise ValueError(f"a weight of shape {weight.shape} does not fit {scores.shape[-1]} classes")
    return scores, np.ones(scores.shape[-1]) if weight is None else widen(weight)


def _of_labels(scores: Array, target: Array, weights: Array, ignore_index: int) -> tuple[Array, Array, float]:
    """Each sample's loss, whether the sample counts, and the weight of all that do."""
    if target.shape != scores.shape[:-1]:
        raise ValueError(f"targets of shape {target.shape} do not fit samples of shape {scores.shape[:-1]}")
    counts = target.astype(np.int64) != ignore_index
    labels = np.where(counts, target, 0)
    if ((labels < 0) | (labels >= len(weights))).any():
        raise IndexError("a target is out of bounds")
    chosen = np.take_along_axis(scores, labels[..., None], -1)[..., 0]
    return np.where(counts, -chosen * weights[labels], 0), counts, np.where(counts, weights[labels], 0).sum()


@kernel("nll_loss_forward", "nll_loss2d_forward")
def nll_loss_forward(
    x: Array, target: Array, weight: Array | None, reduction: int, ignore_index: int
) -> tuple[Array, Array]:
    """Also gives the total weight, which PyTorch leaves at zero for a batch that it does not reduce."""
    scores, weights = _classes_last(x, weight)
    losses, _, total = _of_labels(scores, target, weights, ignore_index)
    return _reduced(losses, reduction, x.dtype, total), cast(0 if reduction == _NONE and x.ndim > 1 else total, x.dtype)


@kernel("nll_loss_nd", "nll_loss", "nll_loss2d")
def nll_loss(x: Array, target: Array, weight: Array | None, reduction: int, ignore_index: int) -> Array:
    return nll_loss_forward(x, target, weight, reduction, ignore_index)[0]


@kernel("nll_loss_backward", "nll_loss2d_backward")
def nll_loss_backward(
    gradient: Array, x: Array, target: Array, weight: Array | None, reduction: int, ignore_index: int, total: Array
) -> Array:
    _, weights = _classes_last(x, weight)
    labels = target.astype(np.int64)[..., None]
    chosen = (labels == np.arange(len(weights))) & (labels != ignore_index)
    at_losses = widen(gradient) / (widen(total) if reduction == _MEAN else 1)
    return cast(np.moveaxis(np.where(chosen, -at_losses[..., None] * weights, 0), -1, min(1, x.ndim - 1)), x.dtype)


@kernel("cross_entropy_loss")
def cross_entropy_loss(
    x: Array, target: Array, weight: Array | None, reduction: int, ignore_index: int, smoothing: float
) -> Array:
    if smoothing > 1:
        raise ValueError("label smoothing cannot exceed 1")
    logits, weights = _classes_last(x, weight)
    shifted = logits - logits.max(-1, keepdims=True)
    scores = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    if is_float(target.dtype):
        if target.shape != x.shape or ignore_index >= 0:
            raise ValueError("probabilities must have the input's shape, and none can be ignored")
        shares = _classes_last(target, None)[0] * (1 - smoothing) + smoothing / len(weights)
        return _reduced(-(scores * shares * weights).sum(-1), reduction, result_type(x, target))
    losses, counts, total = _of_labels(scores, target, weights, ignore_index)
    if smoothing > 0:
        losses = (1 - smoothing) * losses - smoothing * np.where(counts, (scores * weights).mean(-1), 0)
    return _reduced(losses, reduction, x.dtype, total)
