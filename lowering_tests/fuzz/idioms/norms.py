"""Normalisations, written out or next to the ops that compilers merge them with."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def _squared(t: Tape, x: Tensor) -> Tensor:
    return t.either(lambda: x.pow(2), lambda: x * x)


def _over_root(t: Tape, x: Tensor, variance: Tensor) -> Tensor:
    return t.either(lambda: x / torch.sqrt(variance + 1e-5), lambda: x * torch.rsqrt(variance + 1e-5))


def _standardised(t: Tape, x: Tensor, dims: list[int]) -> Tensor:
    centred = x - x.mean(dims, keepdim=True)
    return _over_root(t, centred, _squared(t, centred).mean(dims, keepdim=True))


def layer_norm(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    return _standardised(t, x, [-1]) * t.weight(x.shape[-1]) + t.weight(x.shape[-1])


def channel_norm(t: Tape) -> Tensor:
    x = t.x(1, *t.sizes(3))
    return t.weight(x.shape[1], 1, 1) * _standardised(t, x, [1]) + t.weight(x.shape[1], 1, 1)


def instance_norm(t: Tape) -> Tensor:
    return _standardised(t, t.x(2, *t.sizes(3)), [2, 3])


def norm_by_variance(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    return _over_root(t, x - x.mean(-1, keepdim=True), x.var(-1, correction=0, keepdim=True))


def rms_norm(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    normed, weight = _over_root(t, x, _squared(t, x).mean(-1, keepdim=True)), t.weight(x.shape[-1])
    return t.either(lambda: weight * normed, lambda: normed * (1.0 + weight))


def l2_norm(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    return t.either(
        lambda: x / (x.pow(2).sum(-1, keepdim=True) + 1e-6).sqrt(),
        lambda: x / x.pow(2).sum(-1, keepdim=True).clamp_min(1e-6).sqrt(),
        lambda: F.normalize(x, dim=-1),
    )


def distance(t: Tape) -> Tensor:
    shape = t.sizes(2)
    return _squared(t, t.x(*shape) - t.x(*shape)).sum(-1).sqrt()


def residual_layer_norm(t: Tape) -> Tensor:
    shape = t.sizes(3)
    x, skip, size = t.x(*shape), t.x(*shape), shape[-1]
    total = t.either(lambda: x + skip, lambda: x + t.weight(size) + skip)
    return F.layer_norm(total, [size], t.weight(size), t.weight(size))


def embedding_layer_norm(t: Tape) -> Tensor:
    batch, length, size = t.sizes(3)
    words = F.embedding(t.indices(7, batch, length), t.weight(7, size))
    places = F.embedding(t.either(lambda: torch.arange(length), lambda: t.indices(9, 1, length)), t.weight(9, size))
    return F.layer_norm(words + places, [size], t.weight(size), t.weight(size))


def group_norm(t: Tape) -> Tensor:
    x = t.x(2, 4, *t.sizes(2))
    grouped = x.reshape(2, 2, -1)
    normed = t.either(lambda: F.instance_norm(grouped), lambda: F.layer_norm(grouped, grouped.shape[-1:]))
    return normed.reshape(x.shape) * t.weight(4, 1, 1) + t.weight(4, 1, 1)


def modulated_norm(t: Tape) -> Tensor:
    batch, length, size = t.sizes(3)
    normed = F.layer_norm(t.x(batch, length, size), [size])
    return normed * (1 + t.x(batch, size).unsqueeze(1)) + t.x(batch, size).unsqueeze(1)
