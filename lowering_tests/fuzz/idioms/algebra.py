"""Arithmetic that compilers simplify."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def _x(t: Tape) -> Tensor:
    return t.x(*t.sizes(2), scale=3)


def _whole(t: Tape) -> Tensor:
    return t.indices(40, *t.sizes(2)) - 20


def scale_and_shift_twice(t: Tape) -> Tensor:
    x = t.pick(_x, _whole)(t)
    return t.either(lambda: (x * 2 + 3) * 4 - 1, lambda: 5 - (x - 2), lambda: x / 2 * 3, lambda: (x + 2) + 3)


def neutral_elements(t: Tape) -> Tensor:
    x = t.pick(_x, _whole)(t)
    return t.either(
        lambda: (x + 0) * 1,
        lambda: (x - 0.0) / 1,
        lambda: x * torch.ones_like(x),
        lambda: torch.zeros(x.shape) + x,
        lambda: x.pow(1),
    )


def product_with_a_reciprocal(t: Tape) -> Tensor:
    x = _x(t)
    divisor = t.x(*x.shape).abs() + 0.5
    return t.either(lambda: torch.ones(()) / divisor * x, lambda: x * divisor.pow(-1.0), lambda: x / divisor.sqrt())


def inverse_functions(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    return t.either(
        lambda: x.pow(2.0).pow(0.5),
        lambda: x.exp().log(),
        lambda: x.neg().neg(),
        lambda: (x * x).sqrt(),
        lambda: x.abs().relu().abs(),
    )


def floor_division(t: Tape) -> Tensor:
    x = _whole(t)
    return t.either(lambda: x // 2 // 3, lambda: x // 4 * 4 + x % 4, lambda: (x * 2) // 2, lambda: x % 6 % 3)


def cast_and_back(t: Tape) -> Tensor:
    return (_x(t).to(t.pick(torch.float64, torch.float16, torch.int32)).to(torch.float32)) + 1


def upcast_op(t: Tape) -> Tensor:
    x = _x(t).to(torch.float16)
    return t.pick(lambda y: y.softmax(-1), lambda y: y.pow(2).mean(-1))(x.to(torch.float32)).to(torch.float16)


def fake_quantization(t: Tape) -> Tensor:
    steps = ((_x(t) / 0.25).round() + 3).clamp(-8, 7)
    return (t.either(lambda: steps, lambda: steps.to(torch.int8).to(torch.float32)) - 3) * 0.25


def negated_condition(t: Tape) -> Tensor:
    x = _x(t).round()
    condition = t.either(lambda: (x > 1.0).logical_not(), lambda: ~t.mask(*x.shape), lambda: (x >= 0.0) & (x < 2.0))
    return torch.where(condition, x, t.x(*x.shape))


def shifted_comparison(t: Tape) -> Tensor:
    x = t.pick(_x, _whole)(t)
    return t.either(lambda: x * 2 + 1 > 3, lambda: x.relu() > 0, lambda: x.to(torch.int32) == 1)


def two_reductions(t: Tape) -> Tensor:
    x, reduce = t.x(*t.sizes(3)), t.pick(torch.sum, torch.mean, torch.amax)
    return reduce(reduce(x, 2), 1)


def scaled_reduction(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    return t.either(lambda: (x * 1.5).amax(1), lambda: (x + 1.5).sum(1) / x.shape[1], lambda: (x * 1.5).argmax(1))


def common_subexpression(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    same = t.pick(lambda: x.softmax(1), lambda: F.leaky_relu(x, 0.25), lambda: x.sum(0), lambda: x - 1.0)
    return same() * same().exp()


def common_factor(t: Tape) -> Tensor:
    x = _x(t)
    return x * t.weight(x.shape[1]) + t.either(lambda: x * t.weight(x.shape[1]), lambda: x)


def common_divisor(t: Tape) -> Tensor:
    x = _x(t)
    divisor = t.weight(*x.shape, positive=True)
    return t.either(
        lambda: x / divisor + t.x(*x.shape) / divisor, lambda: x / divisor + x / t.weight(*x.shape, positive=True)
    )


def straight_through(t: Tape) -> Tensor:
    x = _x(t)
    rounded = x.round()
    return t.either(lambda: x - (x - rounded), lambda: x + (rounded - x))


def cross_entropy(t: Tape) -> Tensor:
    batch, classes = t.sizes(2)
    logs, labels = t.x(batch, classes).log_softmax(1), t.indices(classes, batch, 1)
    return t.either(
        lambda: -logs.gather(1, labels).mean(),
        lambda: (torch.full((batch, classes), 0.0).scatter(1, labels, -1.0) * logs).sum(1),
    )
