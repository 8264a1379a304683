"""Activations that models write out, and that compilers put back together."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def _x(t: Tape) -> Tensor:
    # Wide enough to reach both ends of a clamp.
    return t.x(*t.sizes(3), scale=3)


def _gelu(t: Tape, x: Tensor) -> Tensor:
    return t.either(
        lambda: x * 0.5 * (1.0 + torch.erf(x / math.sqrt(2))),
        lambda: x * (torch.erf(x / math.sqrt(2)) + 1.0) * 0.5,
        lambda: 0.5 * x * (1.0 + torch.erf(x * math.sqrt(0.5))),
    )


def gelu(t: Tape) -> Tensor:
    return _gelu(t, _x(t))


def bias_gelu(t: Tape) -> Tensor:
    x = _x(t)
    x = x + t.weight(x.shape[-1])
    return t.either(lambda: F.gelu(x), lambda: _gelu(t, x))


def tanh_gelu(t: Tape) -> Tensor:
    x, root = _x(t), math.sqrt(2 / math.pi)
    return t.either(
        lambda: 0.5 * x * (1.0 + torch.tanh(root * (x + 0.044715 * torch.pow(x, 3.0)))),
        lambda: 0.5 * x * (1.0 + torch.tanh(x * root * (1.0 + 0.044715 * x * x))),
    )


def quick_gelu(t: Tape) -> Tensor:
    x = _x(t)
    return x * torch.sigmoid(1.702 * x)


def swish(t: Tape) -> Tensor:
    x = _x(t)
    return t.either(lambda: x * x.sigmoid(), lambda: x / (1.0 + torch.exp(-x)))


def hard_sigmoid(t: Tape) -> Tensor:
    x = _x(t)
    return t.either(
        lambda: (x + 3.0).clamp(0.0, 6.0) / 6.0,
        lambda: F.relu6(x + 3.0) * (1 / 6),
        lambda: (x + 3.0).relu().minimum(torch.tensor(6.0)) / 6.0,
    )


def hard_swish(t: Tape) -> Tensor:
    x = _x(t)
    return t.either(
        lambda: x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        lambda: x * (F.relu6(x + 3.0) / 6.0),
        lambda: x * F.hardsigmoid(x),
    )


def softplus(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    return t.either(lambda: torch.log(x.exp() + 1.0), lambda: x.exp().log1p())


def mish(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    return x * torch.tanh(t.either(lambda: F.softplus(x), lambda: torch.log(x.exp() + 1.0)))


def leaky_relu(t: Tape) -> Tensor:
    x = _x(t)
    return t.either(
        lambda: torch.maximum(x, x * 0.2),
        lambda: torch.where(x > 0.0, x, x * 0.2),
        lambda: x.relu() - (-x).relu() * 0.2,
    )


def prelu(t: Tape) -> Tensor:
    x = _x(t)
    slope = t.weight(x.shape[1], 1)
    return x.relu() + t.either(lambda: (x - x.abs()) * slope * 0.5, lambda: -(-x).relu() * slope)


def clamp_of_bounds(t: Tape) -> Tensor:
    x, low, high = _x(t), torch.tensor(-0.5), torch.tensor(2.0)
    return t.either(
        lambda: x.clamp_min(-0.5).clamp_max(2.0),
        lambda: x.maximum(low).minimum(high),
        lambda: x.minimum(high).maximum(low),
    )


def two_clamps(t: Tape) -> Tensor:
    x = _x(t)
    return t.either(
        lambda: x.clamp(-1.0, 0.5).clamp(-0.25, 2.0),
        lambda: x.relu().clamp(-1.0, 2.0),
        lambda: F.hardtanh(x, -2.0, 1.5).relu(),
    )


def gated_unit(t: Tape) -> Tensor:
    batch, size = t.sizes(2)
    gate, value = t.x(batch, 2 * size).chunk(2, -1)
    return t.pick(F.silu, torch.sigmoid, F.gelu)(gate) * value


def softmax(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    powers = t.either(lambda: (x - x.amax(-1, keepdim=True)).exp(), x.exp)
    return powers / powers.sum(-1, keepdim=True)


def log_softmax(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    return t.either(lambda: x.softmax(-1).log(), lambda: x - x.logsumexp(-1, keepdim=True))


def soft_cap(t: Tape) -> Tensor:
    return torch.tanh(_x(t) / 2.5) * 2.5
