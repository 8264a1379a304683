"""Convolutions and pools, with the neighbours that compilers fold into them."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def _image(t: Tape) -> Tensor:
    return t.x(1, *t.sizes(3))


def _conv(t: Tape, x: Tensor, kernel: int = 3, stride: int = 1, padding: int | None = None) -> Tensor:
    channels = x.shape[1]
    weight, bias = t.weight(channels, channels, kernel, kernel), t.weight(channels)
    return F.conv2d(x, weight, bias, stride, kernel // 2 if padding is None else padding)


def _any_conv(t: Tape, x: Tensor) -> Tensor:
    channels = x.shape[1]
    return t.either(
        lambda: _conv(t, x),
        lambda: F.conv2d(x, t.weight(channels, 1, 3, 3), padding=1, groups=channels),
        lambda: F.conv_transpose2d(x, t.weight(channels, channels, 2, 2), t.weight(channels), stride=2),
    )


def _batch_norm(t: Tape, x: Tensor) -> Tensor:
    size = x.shape[1]
    return F.batch_norm(x, t.weight(size), t.weight(size, positive=True), t.weight(size), t.weight(size))


def _per_channel(t: Tape, x: Tensor) -> Tensor:
    return t.weight(x.shape[1], 1, 1)


def conv_batch_norm(t: Tape) -> Tensor:
    return _batch_norm(t, _any_conv(t, _image(t)))


def batch_norm_conv(t: Tape) -> Tensor:
    return _conv(t, _batch_norm(t, _image(t)), padding=0, kernel=t.pick(1, 2))


def conv_scale_shift(t: Tape) -> Tensor:
    y = _any_conv(t, _image(t))
    return t.either(lambda: y * _per_channel(t, y) + _per_channel(t, y), lambda: y * 2.5)


def conv_bias(t: Tape) -> Tensor:
    y = _conv(t, _image(t), t.pick(3, 1))
    return y + _per_channel(t, y)


def scale_conv(t: Tape) -> Tensor:
    x = _image(t)
    return _conv(t, t.either(lambda: x * _per_channel(t, x), lambda: (x - 0.5) / 0.25), kernel=2, padding=0)


def centred_image_conv(t: Tape) -> Tensor:
    return _conv(t, _image(t) - 0.5, kernel=2, padding=0)


def conv_activation(t: Tape) -> Tensor:
    return t.pick(lambda y: F.hardtanh(y, 0.0, 6.0), F.relu, F.leaky_relu, F.hardswish, F.silu)(_conv(t, _image(t)))


def residual_conv(t: Tape) -> Tensor:
    x = _image(t)
    return t.either(lambda: (_conv(t, x) + x).relu(), lambda: _conv(t, x).add_(_conv(t, x, 1)).relu_())


def downsampling_convs(t: Tape) -> Tensor:
    y = _conv(t, _image(t), t.pick(1, 3))
    return _conv(t, t.either(lambda: y, y.relu), kernel=1, stride=2)


def pad_conv(t: Tape) -> Tensor:
    return _conv(t, F.pad(_image(t), t.pick([1, 1, 1, 1], [0, 1, 0, 1])), padding=0)


def causal_conv(t: Tape) -> Tensor:
    x = t.x(1, *t.sizes(2))
    weight, channels = t.weight(x.shape[1], 1, 3), x.shape[1]
    return t.either(
        lambda: F.conv1d(F.pad(x, [2, 0]), weight, groups=channels),
        lambda: F.conv1d(x, weight, padding=2, groups=channels)[..., : x.shape[2]],
    )


def pad_average_pool(t: Tape) -> Tensor:
    return F.avg_pool2d(F.pad(_image(t), [1, 1, 1, 1]), 3, t.pick(2, 1))


def pad_max_pool(t: Tape) -> Tensor:
    return F.max_pool2d(F.pad(_image(t), t.pick([1, 1, 1, 1], [0, 1, 0, 1])), 3, 2)


def pool_of_a_scaled_image(t: Tape) -> Tensor:
    x = _image(t)
    return t.pick(F.max_pool2d, F.avg_pool2d)(t.either(lambda: x * 1.5, x.relu, lambda: _batch_norm(t, x)), 2)


def squeeze_and_excite(t: Tape) -> Tensor:
    x = _image(t)
    pooled = t.either(lambda: x.mean([2, 3], keepdim=True), lambda: F.adaptive_avg_pool2d(x, 1))
    return x * _conv(t, pooled, 1).sigmoid()


def channels_last_conv(t: Tape) -> Tensor:
    return _conv(t, _image(t).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def joined_convs(t: Tape) -> Tensor:
    x = _image(t)
    return t.pick(torch.relu, lambda y: _batch_norm(t, y))(torch.cat([_conv(t, x, 1), _conv(t, x)], 1))


def patch_embedding(t: Tape) -> Tensor:
    return _conv(t, _image(t), 2, 2, 0).flatten(2).transpose(1, 2)
