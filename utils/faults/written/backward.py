"""Faults of backward kernels. `c.x` is the gradient that comes in, and `c.y` is usually what the forward pass saved."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from ..model import Call, Effect
from .effects import formula, instead, when


def _at_the_kink(kink: Callable[[Call], Any], slope: Callable[[Call], Any]) -> Effect:
    return instead(lambda c: np.where(kink(c), c.x * slope(c), c.run()))


def _result(position: int, change: Callable[[Call, Any], Any]) -> Effect:
    """Changes one of the several gradients that a kernel gives."""

    def effect(call: Call) -> Any:
        results = call.run()
        if (right := results[position]) is None or not right.size:
            return None
        results[position] = np.reshape(change(call, right), right.shape).astype(right.dtype)
        return results

    return effect


def _from(position: int, other: Effect) -> Effect:
    """Takes one of the gradients from another call."""
    return _result(position, lambda call, _: other(call)[position])


def _last_of_each(indices: Any) -> Any:
    """Along the last axis, whether no later index is the same."""
    return ~np.triu(indices[..., :, None] == indices[..., None, :], 1).any(-1)


def _overwriting(rank: int) -> Effect:
    def effect(call: Call) -> Any:
        flat = call.indices.reshape(*call.indices.shape[:-rank], -1)
        return call.run(x=call.x * _last_of_each(flat).reshape(call.x.shape))

    return instead(effect)


def _cropped(call: Call) -> Any:
    pairs = reversed(list(zip(call.padding[::2], call.padding[1::2], strict=True)))
    inner = [
        slice(low, size - high)
        for (low, high), size in zip(pairs, call.x.shape[-len(call.padding) // 2 :], strict=True)
    ]
    return call.x[(..., *inner)] if min(call.padding) >= 0 else None


def _first_sample(gradient: Any) -> Any:
    return np.concatenate([gradient[:1], np.zeros_like(gradient[1:])])


def _without_scales(call: Call) -> Any:
    return call.run(**{name: None for name in call.arguments if name.startswith("scales")})


def _sums_to(mode: int) -> Callable[[Call], bool]:
    return lambda call: call.reduction == mode


_MEAN, _SUM = _sums_to(1), _sums_to(2)
_AVERAGE = "avg_pool2d_backward avg_pool3d_backward"
_NEAREST = " ".join(f"upsample_nearest{rank}d_backward" for rank in (1, 2, 3))
_SMOOTH = " ".join(f"upsample_{kind}_backward" for kind in ("linear1d", "bilinear2d", "bicubic2d", "trilinear3d"))
_PADS = " ".join(f"{kind}_pad{rank}d_backward" for kind in ("reflection", "replication") for rank in (1, 2, 3))
_DISTANCES = "mse_loss_backward smooth_l1_loss_backward huber_loss_backward"

FAULTS: dict[str, Effect] = {
    "threshold_backward: lets the gradient through at the threshold": _at_the_kink(
        lambda c: c.y == c.threshold, lambda c: 1
    ),
    "threshold_backward: the threshold is always 0": lambda c: c.run(threshold=0),
    "threshold_backward: gates on the gradient's sign too": instead(lambda c: np.maximum(c.run(), 0)),
    "hardtanh_backward: lets the gradient through at the lower end": _at_the_kink(
        lambda c: c.y == c.min_val, lambda c: 1
    ),
    "hardtanh_backward: lets the gradient through at the upper end": _at_the_kink(
        lambda c: c.y == c.max_val, lambda c: 1
    ),
    "hardtanh_backward: has no upper end": lambda c: c.run(max_val=np.inf),
    "leaky_relu_backward: the slope at 0 is 1": _at_the_kink(lambda c: c.y == 0, lambda c: 1),
    "leaky_relu_backward: has the default slope": lambda c: c.run(negative_slope=0.01),
    "elu_backward: forgets input_scale's own factor": instead(
        lambda c: np.where(c.self_or_result <= 0, c.run() / c.input_scale, c.run())
    ),
    "elu_backward: forgets scale": lambda c: c.run(scale=1),
    "elu_backward: takes a saved result for the input": lambda c: c.run(is_result=False),
    "gelu_backward: always uses tanh": lambda c: c.run(approximate="tanh"),
    "gelu_backward: never uses tanh": lambda c: c.run(approximate="none"),
    "silu_backward: holds the gate constant": formula(lambda gradient, x: gradient * special.expit(x)),
    "silu_backward: overflows for negative inputs": formula(
        lambda gradient, x: gradient * (1 + np.exp(-x) + x * np.exp(-x)) / (1 + np.exp(-x)) ** 2
    ),
    "mish_backward: holds the gate constant": formula(lambda gradient, x: gradient * np.tanh(np.logaddexp(0, x))),
    "softplus_backward: ignores the threshold": lambda c: c.run(threshold=np.inf),
    "softplus_backward: ignores beta": lambda c: c.run(beta=1),
    "hardsigmoid_backward: has ONNX's slope of 0.2": instead(lambda c: c.run() * 1.2),
    "hardsigmoid_backward: includes the ends": _at_the_kink(lambda c: abs(c.y) == 3, lambda c: 1 / 6),
    "hardswish_backward: takes the inner side at 3": _at_the_kink(lambda c: c.y == 3, lambda c: 1.5),
    "tanh_backward: takes the saved result for the input": formula(lambda gradient, y: gradient / np.cosh(y) ** 2),
    "sigmoid_backward: applies the sigmoid again": lambda c: c.run(y=special.expit(c.y).astype(c.y.dtype)),
    "glu_backward: swaps the halves": instead(lambda c: np.roll(c.run(), c.y.shape[c.dim] // 2, c.dim)),
    "_prelu_kernel_backward: the slopes learn from positive inputs too": _result(1, lambda c, _: c.x * c.y),
    "_softmax_backward_data: keeps only the diagonal": formula(lambda gradient, y: gradient * y * (1 - y)),
    "_softmax_backward_data _log_softmax_backward_data: always on the last axis": lambda c: c.run(dim=-1),
    "_log_softmax_backward_data: averages the gradient": instead(
        lambda c: c.x - np.exp(c.y) * c.x.mean(c.dim, keepdims=True)
    ),
    "native_dropout_backward: forgets the scale": lambda c: c.run(scale=1.0),
    "native_dropout_backward: has another mask": lambda c: c.run(mask=np.roll(c.mask, 1)),
    "native_layer_norm_backward: the input's gradient forgets the weight": when(
        lambda c: c.weight is not None, _from(0, lambda c: c.run(weight=np.ones_like(c.weight)))
    ),
    "native_layer_norm_backward: holds the statistics constant": _result(
        0, lambda c, _: c.x * c.rstd * (1 if c.weight is None else c.weight)
    ),
    "native_layer_norm_backward native_group_norm_backward: the weight's gradient is not centred": _from(
        1, lambda c: c.run(mean=c.mean * 0)
    ),
    "native_layer_norm_backward native_group_norm_backward native_batch_norm_backward convolution_backward: the bias "
    "learns from the first sample alone": _from(2, lambda c: c.run(x=_first_sample(c.x))),
    "native_batch_norm_backward: holds the batch's statistics constant": when(
        lambda c: c.train,
        lambda c: c.run(train=False, running_mean=c.save_mean, running_var=c.save_invstd**-2 - c.eps),
    ),
    "native_batch_norm_backward: forgets eps outside training": when(lambda c: not c.train, lambda c: c.run(eps=0.0)),
    "convolution_backward: the kernel is not flipped": _from(
        0, lambda c: c.run(weight=np.flip(c.weight, tuple(range(2, c.weight.ndim))))
    ),
    "convolution_backward: the weight's gradient is averaged over the batch": _result(
        1, lambda c, right: right / len(c.x)
    ),
    "convolution_backward: the groups of the weight's gradient are reversed": _result(
        1, lambda c, right: right.reshape(c.groups, -1)[::-1]
    ),
    "convolution_backward: a strided input's last column gets no gradient": when(
        lambda c: c.stride[-1] > 1, _result(0, lambda c, right: right * (np.arange(right.shape[-1])[::-1] > 0))
    ),
    f"{_AVERAGE}: always counts the padding": lambda c: c.run(count_include_pad=True),
    f"{_AVERAGE}: ignores divisor_override": lambda c: c.run(divisor_override=None),
    "max_pool2d_with_indices_backward adaptive_max_pool2d_backward: overlapping windows overwrite": _overwriting(2),
    "max_pool3d_with_indices_backward: overlapping windows overwrite": _overwriting(3),
    "_adaptive_avg_pool2d_backward: every window has the same area": instead(
        lambda c: c.run() / c.run(x=np.ones_like(c.x)) * c.x.size / c.y.size
    ),
    "embedding_dense_backward: repeated indices overwrite": instead(
        lambda c: c.run(x=c.x * _last_of_each(c.indices.ravel()).reshape(*c.indices.shape, 1))
    ),
    "embedding_dense_backward _embedding_bag_backward: the padding row learns": lambda c: c.run(padding_idx=-1),
    "embedding_dense_backward: ignores scale_grad_by_freq": lambda c: c.run(scale_grad_by_freq=False),
    "_embedding_bag_backward: a mean is taken for a sum": when(lambda c: c.mode == 1, lambda c: c.run(mode=0)),
    "_embedding_bag_backward: ignores per_sample_weights": lambda c: c.run(per_sample_weights=None),
    f"{_NEAREST} upsample_bilinear2d_backward: takes the scale from the sizes": _without_scales,
    f"{_SMOOTH} grid_sampler_2d_backward: never aligns corners": lambda c: c.run(align_corners=False),
    "grid_sampler_2d_backward: the grid's gradient has y before x": _result(1, lambda c, right: right[..., ::-1]),
    "grid_sampler_2d_backward: always pads with zeros": lambda c: c.run(padding_mode=0),
    f"{_PADS}: drops the padding's gradient": instead(_cropped),
    "slice_backward: ignores the step": when(
        lambda c: c.step > 1 and c.start >= 0, lambda c: c.run(step=1, end=c.start + c.x.shape[c.dim])
    ),
    "select_backward: a negative index is taken for 0": lambda c: c.run(index=max(c.index, 0)),
    "diagonal_backward: swaps the dims": when(
        lambda c: c.input_sizes[c.dim1] == c.input_sizes[c.dim2], lambda c: c.run(offset=-c.offset)
    ),
    "unfold_backward: averages overlapping windows": instead(
        lambda c: c.run() / np.maximum(c.run(x=np.ones_like(c.x)), 1)
    ),
    "nll_loss_backward nll_loss2d_backward: the mean is over all targets": when(
        _MEAN, lambda c: c.run(total_weight=np.full_like(c.total_weight, c.target.size))
    ),
    "nll_loss_backward binary_cross_entropy_backward: ignores the weights": lambda c: c.run(weight=None),
    f"{_DISTANCES}: a sum is taken for a mean": when(_SUM, lambda c: c.run(reduction=1)),
    "mse_loss_backward: takes the gradient of a reduced loss for 1": when(_MEAN, lambda c: c.run(x=np.ones_like(c.x))),
    "smooth_l1_loss_backward: ignores beta": lambda c: c.run(beta=1.0),
    "huber_loss_backward: is smooth L1's": instead(lambda c: c.run() / c.delta),
}
