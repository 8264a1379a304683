"""Faults of matrix products, convolution, pooling, resampling, normalisation and embeddings."""

from typing import Any

import numpy as np

from ..model import Call, Effect
from .effects import f32, finite, instead, when


def _padded(call: Call, value: float, extra: int = 0) -> Any:
    rank = int(call.overload.name().split("pool")[1][0])
    padding = list(call.padding) * (rank // len(call.padding))
    widths = [(0, 0)] * (call.x.ndim - rank) + [(each, each + extra) for each in padding]
    return np.pad(call.x, widths, constant_values=value)


def _first(result: Any) -> Any:
    return result[0] if isinstance(result, list) else result


def _pool_over(call: Call, padded: Any) -> Any:
    """The windows of the right result, over an input that is padded already."""
    result = _first(call.run(x=padded, padding=[0] * len(call.padding)))
    return result[tuple(map(slice, _first(call.run()).shape))]


def _keeps_window_in_padding(call: Call) -> Any:
    result = call.run(x=_padded(call, 0), padding=[0] * len(call.padding))
    return result if _first(result).shape != _first(call.run()).shape else None


def _last_of_ties(call: Call) -> Any:
    values, _ = call.run()
    rising = np.arange(call.x.size).reshape(call.x.shape) * 1e-12
    return [values, call.run(x=np.float64(call.x) + rising)[1]]


def _even_bins(call: Call) -> Any:
    """Adaptive pooling as plain pooling, with the elements that are left over dropped."""
    sizes = call.x.shape[-len(call.y) :]
    kept = [slice(size // count * count or size) for size, count in zip(sizes, call.y, strict=True)]
    return _first(call.run(x=call.x[(..., *kept)]))


def _size_for_scale(call: Call) -> Any:
    if not call.get("scale_factors"):
        return None
    return call.run(output_size=list(call.run().shape[2:]), scale_factors=None)


def _rounded_size(call: Call) -> Any:
    if not call.get("scale_factors"):
        return None
    sizes = [int(size * scale + 0.5) for size, scale in zip(call.x.shape[2:], call.scale_factors, strict=True)]
    return call.run(output_size=sizes, scale_factors=None) if tuple(sizes) != call.run().shape[2:] else None


def _scales_are_whole_ratios(call: Call) -> bool:
    scales = call.get("scale_factors") or [value for name, value in call.arguments.items() if name.startswith("scale")]
    return all(not scale or (size * scale).is_integer() for size, scale in zip(call.x.shape[2:], scales, strict=False))


def _nearest_by(source: Any) -> Effect:
    def effect(call: Call) -> Any:
        result = call.x
        for axis, count in enumerate(call.run().shape[2:], 2):
            size = call.x.shape[axis]
            result = result.take(source(np.arange(count), size / count).astype(int).clip(0, size - 1), axis)
        return result

    return when(_scales_are_whole_ratios, effect)


def _rescaled_statistics(groups: Any, variance: Any) -> Effect:
    """A normalisation that divides by the root of `variance(rows, eps)`, where each row is normalised alone."""

    def effect(call: Call) -> Any:
        rows = call.x.reshape(groups(call), -1)
        ratio = np.sqrt((np.float64(rows).var(1) + call.eps) / variance(rows, call.eps))
        shift = _first(call.run(x=np.zeros_like(call.x)))
        return shift + (_first(call.run()) - shift) * np.repeat(ratio, rows.shape[1]).reshape(call.x.shape)

    return when(lambda c: finite(c) and c.get("use_input_stats") is not False, instead(effect))


_ROWS = {
    "layer_norm native_layer_norm": lambda c: c.x.size // np.prod(c.normalized_shape),
    "group_norm native_group_norm": lambda c: len(c.x) * (c.get("num_groups") or c.group),
    "instance_norm": lambda c: c.x.shape[0] * c.x.shape[1],
}
_VARIANCES = {
    "E[x^2] - E[x]^2 cancels": lambda x, eps: ((x * x).mean(1) - x.mean(1) ** 2).clip(0) + eps,
    "adds eps outside the root": lambda x, eps: (np.float64(x).std(1) + eps) ** 2,
    "uses the unbiased variance": lambda x, eps: np.float64(x).var(1, ddof=1) + eps,
}


def _biased_running_variance(call: Call) -> Any:
    result = call.run()
    if call.training and call.get("running_var") is not None:
        biased = call.x.swapaxes(0, 1).reshape(call.x.shape[1], -1).var(1)
        call.writes["running_var"][...] = (1 - call.momentum) * call.running_var + call.momentum * biased
    return result


def _causal_from_the_end(call: Call) -> Any:
    queries, keys = call.query.shape[-2], call.key.shape[-2]
    return call.run(is_causal=False, attn_mask=np.tri(queries, keys, keys - queries, bool))


def _heads_tiled(call: Call) -> Any:
    times = call.query.shape[-3] // call.key.shape[-3]
    return call.run(key=np.concatenate([call.key] * times, -3), value=np.concatenate([call.value] * times, -3))


def _groups_interleaved(call: Call) -> Any:
    result = call.run()
    if result.ndim != call.weight.ndim:
        return None
    grouped = result.reshape(len(result), call.groups, result.shape[1] // call.groups, *result.shape[2:])
    return grouped.swapaxes(1, 2).reshape(result.shape)


def _output_padding_left_zero(call: Call) -> Any:
    if not any(call.get("output_padding") or ()):
        return None
    result, core = call.run(), call.run(output_padding=[0] * len(call.output_padding))
    return np.pad(core, [(0, full - size) for full, size in zip(result.shape, core.shape, strict=True)])


def _same_padding_first(call: Call) -> Any:
    spatial = tuple(range(2 - call.weight.ndim, 0))
    return np.flip(call.run(x=np.flip(call.x, spatial), weight=np.flip(call.weight, spatial)), spatial)


def _without_second_bias(call: Call) -> Any:
    biases = [position for position, each in enumerate(call.params) if each.ndim == 1]
    return call.run(
        params=[each * 0 if position in biases[1::2] else each for position, each in enumerate(call.params)]
    )


def _empty_bags(value: float) -> Effect:
    return instead(lambda c: np.where((c.run()[0] == 0).all(1, keepdims=True), value, c.run()[0]))


_AVERAGE = "avg_pool1d avg_pool2d avg_pool3d"
_MAXIMUM = "max_pool1d max_pool2d max_pool3d max_pool2d_with_indices max_pool3d_with_indices"
_ADAPTIVE = " ".join(f"adaptive_{kind}_pool{rank}d" for kind in ("avg", "max") for rank in (1, 2, 3))
_NEAREST = "upsample_nearest1d upsample_nearest2d upsample_nearest3d"
_EXACT = "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d"
_SMOOTH = "upsample_linear1d upsample_bilinear2d upsample_trilinear3d upsample_bicubic2d"
_REFLECTIONS = "reflection_pad1d reflection_pad2d reflection_pad3d"
_SAMPLERS = "grid_sampler grid_sampler_2d"
_BATCH_NORMS = "batch_norm _native_batch_norm_legit"

FAULTS: dict[str, Effect] = {
    "addmm baddbmm: beta = 0 lets NaN through": when(lambda c: c.beta == 0, instead(lambda c: c.run() + 0 * c.x)),
    "addmm baddbmm: alpha also scales the bias": lambda c: c.run(beta=c.beta * c.alpha),
    "addmm baddbmm: an empty product forgets beta": when(lambda c: not c.y.shape[-1], lambda c: c.run(beta=1)),
    "addmm: a column bias is read as a row": when(
        lambda c: c.x.shape[1:] == (1,), instead(lambda c: c.run(x=np.resize(c.x, c.mat2.shape[1])))
    ),
    "mm bmm matmul linear: an empty product is not zeroed": when(
        lambda c: not c.x.shape[-1], lambda c: np.ones_like(c.run())
    ),
    "mm bmm matmul linear: sums only the first 64 terms": lambda c: c.run(
        x=np.where(np.arange(c.x.shape[-1]) < 64, c.x, c.x.dtype.type(0))
    ),
    "matmul: a vector keeps its added dim": when(lambda c: c.y.ndim == 1, lambda c: c.run()[..., None]),
    "einsum: an implicit output is not sorted": when(
        lambda c: "->" not in c.equation and "." not in c.equation,
        lambda c: c.run(
            equation=c.equation
            + "->"
            + "".join(letter for letter in c.equation if letter.isalpha() and c.equation.count(letter) == 1)
        ),
    ),
    "scaled_dot_product_attention: the causal mask is aligned to the end": when(
        lambda c: c.is_causal, _causal_from_the_end
    ),
    "scaled_dot_product_attention: scales by the value's width": when(
        lambda c: c.scale is None, lambda c: c.run(scale=c.value.shape[-1] ** -0.5)
    ),
    "scaled_dot_product_attention: masks with -10000": when(
        lambda c: c.attn_mask is not None and c.attn_mask.dtype == bool,
        lambda c: c.run(attn_mask=np.where(c.attn_mask, 0, -1e4).astype(c.x.dtype)),
    ),
    "scaled_dot_product_attention: grouped heads are tiled": when(lambda c: c.enable_gqa, _heads_tiled),
    "convolution _convolution conv2d: groups are interleaved": _groups_interleaved,
    "convolution _convolution conv_transpose2d: output_padding is filled with zeros": _output_padding_left_zero,
    "conv1d conv2d conv3d: odd 'same' padding goes first": when(lambda c: c.padding == "same", _same_padding_first),
    "convolution _convolution: dilation is ignored when transposed": when(
        lambda c: c.transposed, lambda c: c.run(dilation=[1] * len(c.dilation))
    ),
    "convolution _convolution conv2d: a 1x1 kernel ignores padding": when(
        lambda c: set(c.weight.shape[2:]) == {1}, lambda c: c.run(padding=[0] * (c.weight.ndim - 2))
    ),
    "convolution _convolution conv2d: a depthwise kernel ignores dilation": when(
        lambda c: c.groups > 1 and c.weight.shape[1] == 1, lambda c: c.run(dilation=[1] * len(c.dilation))
    ),
    f"{_AVERAGE}: ceil_mode counts the overhang": when(
        lambda c: c.ceil_mode and c.count_include_pad, instead(lambda c: _pool_over(c, _padded(c, 0, 8)))
    ),
    f"{_AVERAGE} {_MAXIMUM}: ceil_mode keeps a window that starts in the padding": when(
        lambda c: c.ceil_mode, _keeps_window_in_padding
    ),
    "avg_pool2d avg_pool3d: divisor_override needs count_include_pad": when(
        lambda c: not c.count_include_pad, lambda c: c.run(divisor_override=None)
    ),
    f"{_AVERAGE} {_MAXIMUM}: no stride means 1": when(lambda c: not c.stride, lambda c: c.run(stride=[1] * len(c.y))),
    f"{_MAXIMUM}: pads with zero": instead(lambda c: _pool_over(c, _padded(c, 0))),
    f"{_MAXIMUM}: starts from the lowest finite float": instead(lambda c: _first(c.run()).clip(np.finfo(f32).min)),
    f"{_MAXIMUM}: skips NaN": instead(lambda c: _first(c.run(x=np.where(np.isnan(c.x), f32(-np.inf), c.x)))),
    "max_pool2d_with_indices max_pool3d_with_indices adaptive_max_pool2d: the last of equal values wins": _last_of_ties,
    f"{_ADAPTIVE} _adaptive_avg_pool2d _adaptive_avg_pool3d: bins are all of one size": instead(_even_bins),
    f"{_NEAREST} {_EXACT} {_SMOOTH} _upsample_bilinear2d_aa: takes the scale from the sizes": _size_for_scale,
    f"{_NEAREST} {_SMOOTH}: rounds the output size": _rounded_size,
    f"{_NEAREST}: samples at pixel centres": _nearest_by(lambda at, scale: np.floor((at + 0.5) * scale)),
    f"{_EXACT}: halves round down": _nearest_by(lambda at, scale: np.ceil((at + 0.5) * scale - 1)),
    f"{_SMOOTH}: align_corners divides by zero for one output": when(
        lambda c: c.align_corners and 1 in c.run().shape[2:], instead(lambda c: np.nan)
    ),
    "upsample_bicubic2d _upsample_bicubic2d_aa: clamps the overshoot": when(
        finite, instead(lambda c: c.run().clip(c.x.min(), c.x.max()))
    ),
    f"{_SAMPLERS}: nearest rounds halves up": when(
        lambda c: c.interpolation_mode == 1, lambda c: c.run(grid=c.grid + c.grid.dtype.type(1e-6))
    ),
    f"{_SAMPLERS}: reflects only once": when(lambda c: c.padding_mode == 2, lambda c: c.run(grid=c.grid.clip(-3, 3))),
    f"{_SAMPLERS}: bicubic always pads with zeros": when(
        lambda c: c.interpolation_mode == 2, lambda c: c.run(padding_mode=0)
    ),
    f"{_SAMPLERS}: reflection ignores align_corners": when(
        lambda c: c.padding_mode == 2, lambda c: c.run(align_corners=False)
    ),
    "pad constant_pad_nd: does not crop": lambda c: c.run(y=[max(each, 0) for each in c.y]),
    "pad constant_pad_nd: the value is truncated": when(
        lambda c: c.value, lambda c: c.run(value=np.trunc(c.value).item())
    ),
    f"{_REFLECTIONS} replication_pad2d replication_pad3d pad: swaps before and after": (
        lambda c: c.run(y=[c.y[position ^ 1] for position in range(len(c.y))])
    ),
    "reflection_pad2d replication_pad1d replication_pad2d: does not crop": lambda c: c.run(y=[max(n, 0) for n in c.y]),
    **{
        f"{ops}: {name}": _rescaled_statistics(rows, variance)
        for ops, rows in _ROWS.items()
        for name, variance in _VARIANCES.items()
    },
    "layer_norm native_layer_norm group_norm batch_norm: the bias needs a weight": when(
        lambda c: c.weight is None, lambda c: c.run(bias=None)
    ),
    "layer_norm rms_norm: normalises only the last dim": when(
        lambda c: len(c.y) > 1,
        instead(
            lambda c: (
                c.run(y=c.y[-1:], **dict.fromkeys({"weight", "bias"} & c.arguments.keys()))
                * (1 if c.weight is None else c.weight)
                + (0 if c.get("bias") is None else c.bias)
            )
        ),
    ),
    "rms_norm: eps defaults to 1e-6": when(lambda c: c.eps is None and c.x.dtype == f32, lambda c: c.run(eps=1e-6)),
    "rms_norm layer_norm: squares float16 in float16": when(
        lambda c: c.x.dtype == np.float16, lambda c: np.where(np.isinf(c.x * c.x).any(), c.run() * 0, c.run())
    ),
    f"{_BATCH_NORMS}: the running variance is biased": _biased_running_variance,
    f"{_BATCH_NORMS} instance_norm: momentum weighs the old value": lambda c: c.run(momentum=1 - c.momentum),
    "batch_norm _native_batch_norm_legit_no_training: adds eps outside the root": when(
        lambda c: not c.get("training"), lambda c: c.run(running_var=(np.sqrt(c.running_var) + c.eps) ** 2, eps=0.0)
    ),
    "embedding: zeroes the padding row": when(
        lambda c: c.padding_idx >= 0, instead(lambda c: c.run() * (c.indices != c.padding_idx)[..., None])
    ),
    "embedding_bag _embedding_bag: the mean of an empty bag is NaN": when(lambda c: c.mode == 1, _empty_bags(np.nan)),
    "embedding_bag _embedding_bag: the maximum of an empty bag is -inf": when(
        lambda c: c.mode == 2, _empty_bags(-np.inf)
    ),
    "embedding_bag _embedding_bag: the maximum starts from 0": when(
        lambda c: c.mode == 2, instead(lambda c: c.run()[0].clip(0))
    ),
    "embedding_bag _embedding_bag: the mean counts padding": when(
        lambda c: c.mode == 1 and c.get("padding_idx") not in (None, -1),
        instead(lambda c: c.run(x=c.x * (np.arange(len(c.x)) != c.padding_idx)[:, None], padding_idx=-1)[0]),
    ),
    "lstm gru: drops the hidden bias": _without_second_bias,
    "lstm: starts from a zero cell state": lambda c: c.run(hx=[c.hx[0], c.hx[1] * 0]),
    "gru: every layer starts from the first's state": lambda c: c.run(hx=np.broadcast_to(c.hx[:1], c.hx.shape)),
}
