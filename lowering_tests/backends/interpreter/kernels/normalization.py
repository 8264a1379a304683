"""Batch, instance, layer, group and RMS normalisation, and the gradients that have ops of their own."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lowering_tests.backends.interpreter.dtypes import Array, cast, widen
from lowering_tests.backends.interpreter.registry import kernel

Axes = tuple[int, ...]
Maybe = Array | None
#: The result, the mean, and the reciprocal of the standard deviation.
WithStatistics = tuple[Array, Array, Array]


def _mean(x: Array, axes: Axes) -> Array:
    """`np.mean` would warn where there are no elements."""
    return x.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


def _moments(x: Array, axes: Axes) -> tuple[Array, Array]:
    mean = _mean(x, axes)
    return mean, _mean((x - mean) ** 2, axes)


def _affine(x: Array, weight: Maybe, bias: Maybe) -> Array:
    return x * (1 if weight is None else widen(weight)) + (0 if bias is None else widen(bias))


def _per_channel(values: Array, x: Array) -> Array:
    return widen(values).reshape(x.shape[1], *[1] * (x.ndim - 2))


def _channel_affine(x: Array, weight: Maybe, bias: Maybe) -> Array:
    return _affine(x, *(None if values is None else _per_channel(values, x) for values in (weight, bias)))


def _statistics_type(x: Array, *parameters: Maybe) -> np.dtype:
    """A half-precision input may come with float32 parameters, and then has float32 statistics."""
    return next((values.dtype for values in parameters if values is not None), x.dtype)


def _normalize_channels(
    axes: Axes,
    x: Array,
    weight: Maybe,
    bias: Maybe,
    running_mean: Maybe,
    running_var: Maybe,
    training: bool,
    momentum: float,
    eps: float,
) -> WithStatistics:
    """Training takes the statistics over `axes`, and moves the running ones towards them in place."""
    if training:
        mean, variance = _moments(widen(x), axes)
        count = math.prod(x.shape[axis] for axis in axes)
        for running, seen in ((running_mean, mean), (running_var, variance * count / (count - 1))):
            if running is not None and x.size:
                running[...] = (1 - momentum) * widen(running) + momentum * seen.mean(0).ravel()
    elif running_mean is None or running_var is None:
        raise ValueError("running_mean and running_var are needed outside training")
    else:
        mean, variance = _per_channel(running_mean, x), _per_channel(running_var, x)
    scale = 1 / np.sqrt(variance + eps)
    if training and eps == 0:
        scale[variance == 0] = 0
    result = cast(_channel_affine((widen(x) - mean) * scale, weight, bias), x.dtype)
    dtype = _statistics_type(x, weight, bias, running_mean, running_var)
    saved = slice(None if training else 0)
    return result, cast(mean.ravel()[saved], dtype), cast(scale.ravel()[saved], dtype)


@kernel("native_batch_norm", "_native_batch_norm_legit.default")
def native_batch_norm(x: Array, *settings: Any) -> WithStatistics:
    return _normalize_channels((0, *range(2, x.ndim)), x, *settings)


@kernel("_native_batch_norm_legit.no_stats")
def batch_norm_without_statistics(x: Array, weight: Maybe, bias: Maybe, *settings: Any) -> WithStatistics:
    return native_batch_norm(x, weight, bias, None, None, *settings)


@kernel("_native_batch_norm_legit_no_training")
def batch_norm_no_training(
    x: Array, weight: Maybe, bias: Maybe, mean: Array, variance: Array, momentum: float, eps: float
) -> WithStatistics:
    return native_batch_norm(x, weight, bias, mean, variance, False, momentum, eps)


@kernel("batch_norm")
def batch_norm(x: Array, *settings_and_cudnn_switch: Any) -> Array:
    return native_batch_norm(x, *settings_and_cudnn_switch[:-1])[0] if x.size else x.copy()


@kernel("instance_norm")
def instance_norm(x: Array, *settings_and_cudnn_switch: Any) -> Array:
    return _normalize_channels(tuple(range(2, x.ndim)), x, *settings_and_cudnn_switch[:-1])[0]


def _trailing_axes(x: Array, shape: Sequence[int], *parameters: Maybe) -> Axes:
    shapes = [x.shape[-len(shape) :], *(values.shape for values in parameters if values is not None)]
    if not shape or any(other != tuple(shape) for other in shapes):
        raise ValueError(f"normalized_shape {list(shape)} does not match the shapes {shapes}")
    return tuple(range(x.ndim - len(shape), x.ndim))


def _standardize(x: Array, axes: Axes, eps: float) -> WithStatistics:
    mean, variance = _moments(x, axes)
    scale = 1 / np.sqrt(variance + eps)
    return (x - mean) * scale, mean if x.size else np.zeros_like(mean), scale


@kernel("native_layer_norm")
def native_layer_norm(x: Array, shape: Sequence[int], weight: Maybe, bias: Maybe, eps: float) -> WithStatistics:
    standard, mean, scale = _standardize(widen(x), _trailing_axes(x, shape, weight, bias), eps)
    dtype = _statistics_type(x, weight, bias)
    return cast(_affine(standard, weight, bias), x.dtype), cast(mean, dtype), cast(scale, dtype)


@kernel("layer_norm")
def layer_norm(x: Array, shape: Sequence[int], weight: Maybe, bias: Maybe, eps: float, _cudnn: bool = False) -> Array:
    return native_layer_norm(x, shape, weight, bias, eps)[0]


@kernel("rms_norm")
def rms_norm(x: Array, shape: Sequence[int], weight: Maybe, eps: float | None) -> Array:
    if eps is None:
        eps = float(np.finfo(np.float64 if x.dtype == np.float64 else np.float32).eps)
    mean_square = _mean(widen(x) ** 2, _trailing_axes(x, shape, weight))
    return cast(_affine(widen(x) / np.sqrt(mean_square + eps), weight, None), x.dtype)


def _grouped(x: Array, batch: int, channels: int, places: int, groups: int) -> Array:
    if channels % groups:
        raise ValueError(f"{channels} channels do not divide into {groups} groups")
    return widen(x).reshape(batch, groups, channels // groups * places)


@kernel("native_group_norm")
def native_group_norm(
    x: Array, weight: Maybe, bias: Maybe, batch: int, channels: int, places: int, groups: int, eps: float
) -> WithStatistics:
    standard, mean, scale = _standardize(_grouped(x, batch, channels, places, groups), (2,), eps)
    result = _channel_affine(standard.reshape(batch, channels, places), weight, bias).reshape(x.shape)
    dtype = _statistics_type(x, weight, bias)
    return cast(result, x.dtype), cast(mean[..., 0], dtype), cast(scale[..., 0], dtype)


@kernel("group_norm")
def group_norm(x: Array, groups: int, weight: Maybe, bias: Maybe, eps: float, _cudnn: bool = False) -> Array:
    return native_group_norm(x, weight, bias, len(x), x.shape[1], math.prod(x.shape[2:]), groups, eps)[0]


def _through_standardize(gradient: Array, standard: Array, scale: Array, axes: Axes) -> Array:
    """The gradient at the input of `_standardize`, from the one at its result."""
    return scale * (gradient - _mean(gradient, axes) - standard * _mean(gradient * standard, axes))


def _wanted(gradients: Sequence[Array], x: Array, weight: Maybe, output_mask: Sequence[bool]) -> list[Maybe]:
    dtypes = x.dtype, *[_statistics_type(x, weight)] * 2
    return [cast(gradients[index], dtypes[index]) if wanted else None for index, wanted in enumerate(output_mask)]


@kernel("native_batch_norm_backward")
def native_batch_norm_backward(
    gradient: Array,
    x: Array,
    weight: Maybe,
    running_mean: Maybe,
    running_var: Maybe,
    saved_mean: Maybe,
    saved_scale: Maybe,
    training: bool,
    eps: float,
    output_mask: Sequence[bool],
) -> list[Maybe]:
    mean, spread = (saved_mean, saved_scale) if training else (running_mean, running_var)
    if mean is None or spread is None:
        raise ValueError("the statistics of the forward pass are needed")
    scale = _per_channel(spread if training else 1 / np.sqrt(widen(spread) + eps), x)
    axes, gradient, standard = (0, *range(2, x.ndim)), widen(gradient), (widen(x) - _per_channel(mean, x)) * scale
    at_input = _through_standardize(gradient, standard, scale, axes) if training else gradient * scale
    gradients = [_channel_affine(at_input, weight, None), (gradient * standard).sum(axes), gradient.sum(axes)]
    return _wanted(gradients, x, weight, output_mask)


@kernel("native_layer_norm_backward")
def native_layer_norm_backward(
    gradient: Array,
    x: Array,
    shape: Sequence[int],
    mean: Array,
    scale: Array,
    weight: Maybe,
    bias: Maybe,
    output_mask: Sequence[bool],
) -> list[Maybe]:
    axes = _trailing_axes(x, shape, weight, bias)
    rows = tuple(range(axes[0]))
    mean, scale = (widen(values).reshape(x.shape[: axes[0]] + (1,) * len(axes)) for values in (mean, scale))
    gradient, standard = widen(gradient), (widen(x) - mean) * scale
    at_input = _through_standardize(_affine(gradient, weight, None), standard, scale, axes)
    return _wanted([at_input, (gradient * standard).sum(rows), gradient.sum(rows)], x, weight, output_mask)


@kernel("native_group_norm_backward")
def native_group_norm_backward(
    gradient: Array,
    x: Array,
    mean: Array,
    scale: Array,
    weight: Maybe,
    batch: int,
    channels: int,
    places: int,
    groups: int,
    output_mask: Sequence[bool],
) -> list[Maybe]:
    mean, scale = (widen(values).reshape(batch, groups, 1) for values in (mean, scale))
    standard = (_grouped(x, batch, channels, places, groups) - mean) * scale
    gradient = widen(gradient).reshape(batch, channels, places)
    weighted = _channel_affine(gradient, weight, None).reshape(standard.shape)
    at_input = _through_standardize(weighted, standard, scale, (2,)).reshape(x.shape)
    at_weight = (gradient * standard.reshape(gradient.shape)).sum((0, 2))
    return _wanted([at_input, at_weight, gradient.sum((0, 2))], x, weight, output_mask)
