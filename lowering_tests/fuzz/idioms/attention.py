"""Attention, and what stands around it in a transformer."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def _heads(t: Tape) -> tuple[Tensor, Tensor, Tensor]:
    shape = 2, *t.sizes(3)
    return t.x(*shape), t.x(*shape), t.x(*shape)


def _scores(t: Tape, query: Tensor, key: Tensor) -> Tensor:
    return t.either(
        lambda: query @ key.transpose(-2, -1) / 2.0,
        lambda: query @ key.transpose(-2, -1) * 0.5,
        lambda: (query * 0.5) @ key.transpose(-2, -1),
    )


def attention(t: Tape) -> Tensor:
    query, key, value = _heads(t)
    return _scores(t, query, key).softmax(-1) @ value


def attention_with_a_bias(t: Tape) -> Tensor:
    query, key, value = _heads(t)
    length = query.shape[2]
    bias = t.x(*t.pick((2, 1, 1, length), (length, length)))
    return (_scores(t, query, key) + bias).softmax(-1) @ value


def masked_attention(t: Tape) -> Tensor:
    query, key, value = _heads(t)
    scores, length = query @ key.transpose(-2, -1) / 2.0, query.shape[2]
    masked = t.either(
        lambda: scores.masked_fill(t.mask(2, 1, 1, length) == 0, -math.inf),
        lambda: torch.where(torch.ones(length, length, dtype=torch.bool).tril(), scores, -1e4),
    )
    return masked.softmax(-1) @ value


def attention_of_permuted_heads(t: Tape) -> Tensor:
    query, key, value = (each.permute(0, 2, 1, 3) for each in _heads(t))
    return _scores(t, query, key).softmax(-1) @ value


def attention_by_bmm(t: Tape) -> Tensor:
    shape = t.sizes(3)
    query, key, value = t.x(*shape), t.x(*shape), t.x(*shape)
    return torch.bmm(torch.bmm(query, key.transpose(1, 2)).softmax(-1), value)


def grouped_query_attention(t: Tape) -> Tensor:
    length, size = t.sizes(2)

    def repeated(x: Tensor) -> Tensor:
        return x.unsqueeze(2).expand(1, 2, 2, length, size).reshape(1, 4, length, size)

    repeat = t.pick(repeated, lambda x: x.repeat_interleave(2, 1))
    query, key, value = t.x(1, 4, length, size), t.x(1, 2, length, size), t.x(1, 2, length, size)
    return F.scaled_dot_product_attention(query, repeat(key), repeat(value))


def scaled_softmax(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    return t.either(lambda: x * 0.5, lambda: x / 2.0, lambda: x + t.x(*x.shape[1:])).softmax(-1)


def rotary_embedding(t: Tape) -> Tensor:
    heads, length = t.sizes(2)
    x, cos, sin = t.x(1, heads, length, 4), t.x(1, 1, length, 4), t.x(1, 1, length, 4)
    turned = t.either(
        lambda: torch.cat([-x[..., 2:], x[..., :2]], -1),
        lambda: torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2),
    )
    return x * cos + turned * sin


def split_heads(t: Tape) -> list[Tensor]:
    batch, length = t.sizes(2)
    packed = F.linear(t.x(batch, length, 4), t.weight(12, 4), t.weight(12))
    return t.either(
        lambda: [part.view(batch, length, 2, 2).transpose(1, 2) for part in packed.split(4, -1)],
        lambda: packed.reshape(batch, length, 3, 2, 2).permute(2, 0, 3, 1, 4).unbind(0),
    )


def additive_mask(t: Tape) -> Tensor:
    batch, length = t.sizes(2)
    mask = t.mask(batch, length).unsqueeze(1).to(torch.float32)
    return t.x(batch, length, length) + (1.0 - mask) * -100.0


def masked_mean(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    mask = t.mask(*x.shape[:2]).unsqueeze(-1).to(torch.float32)
    return (x * mask).sum(1) / mask.sum(1).clamp_min(1e-6)


def positions(t: Tape) -> Tensor:
    x = t.indices(3, *t.sizes(2))
    return t.either(lambda: torch.ones(x.shape, dtype=torch.int64).cumsum(1) - 1 + x, lambda: x.ne(0).cumsum(1) * x)
