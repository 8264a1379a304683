"""Ways to add a call to a growing graph, by family. A rule takes the value to build on, and may fail."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape, aten

Rule = Callable[[Tape, Tensor], Any]


def any_dim(t: Tape, x: Tensor) -> int:
    return t.rng.among(range(-x.dim(), x.dim()))


def _number(t: Tape) -> float:
    return t.rng.among((2, -1, 3, 0.5, -1.5, 2.5, -2, 0.25, 1, 0))


def partner(t: Tape, x: Tensor) -> Tensor:
    """A tensor that broadcasts to the shape of `x`: an earlier value, a new input or a weight."""
    fitting = [each for each in t.values if each.dim() <= x.dim() and _fits(each.shape, x.shape)]
    if fitting and t.rng.chance(0.5):
        earlier = t.rng.among(fitting)
        return earlier.narrow(any_dim(t, earlier), 0, 1) if t.rng.chance(0.2) else earlier
    shape = list(x.shape)
    if t.rng.chance(0.5):
        shape = [size if t.rng.chance(0.5) else 1 for size in shape[t.rng.index(x.dim() + 1) :]]
    with t.paused():
        values = t.rng.normal(shape) * 2
        values = values > 0 if x.dtype == torch.bool else values if x.dtype.is_signed else values.abs()
        values = values.to(x.dtype)
    return t.input(values) if t.rng.chance(0.5) else t.constant(values)


def _fits(shape: torch.Size, whole: torch.Size) -> bool:
    return all(size in (1, other) for size, other in zip(reversed(shape), reversed(whole), strict=False))


def _unary(names: str) -> list[Rule]:
    return [lambda t, x, name=name: getattr(aten, name)(x) for name in names.split()]  # type: ignore[misc]


def _binary(names: str) -> list[Rule]:
    def rule(name: str) -> Rule:
        def apply(t: Tape, x: Tensor) -> Any:
            if t.rng.chance(0.35):
                return getattr(aten, name)(x, _number(t))
            other = partner(t, x)
            return getattr(aten, name)(*((x, other) if name.endswith("_") or t.rng.chance(0.6) else (other, x)))

        return apply

    return list(map(rule, names.split()))


def _cast(t: Tape, x: Tensor) -> Tensor:
    dtypes = (
        torch.float32,
        torch.float32,
        torch.int32,
        torch.int64,
        torch.bool,
        torch.float16,
        torch.float64,
        torch.int8,
    )
    return x.to(t.rng.among([dtype for dtype in dtypes if dtype != x.dtype]))


def _neutral(t: Tape, x: Tensor) -> Tensor:
    op, number = t.rng.among([(aten.add, 0), (aten.sub, 0), (aten.mul, 1), (aten.div, 1), (aten.mul, 0), (aten.pow, 1)])
    forms: list[Callable[[], Any]] = [
        lambda: number,
        lambda: float(number),
        lambda: (torch.ones_like if number else torch.zeros_like)(x),
        lambda: torch.full(t.rng.among([x.shape, (), (2, *x.shape), x.shape[-1:]]), float(number)),
        lambda: torch.tensor([number] * t.rng.among([1, *x.shape[-1:]])),
    ]
    other = t.rng.among(forms)()
    return op(other, x) if torch.is_tensor(other) and t.rng.chance(0.3) else op(x, other)


def _reshape(t: Tape, x: Tensor) -> Tensor:
    sizes = t.rng.shuffled(x.shape)
    return x.reshape(t.rng.among([sizes, [-1], [-1, *sizes[:1]], [*sizes[:1], -1], [-1, 2], [1, -1, *sizes[:1]]]))


def _slice(t: Tape, x: Tensor) -> Tensor:
    start, end = t.rng.among((0, 0, 1, -2)), t.rng.among((None, None, -1, 2, 9))
    return aten.slice(x, any_dim(t, x), start, end, t.rng.among((1, 1, 2)))


def _expand(t: Tape, x: Tensor) -> Tensor:
    return x.expand([*[2] * t.rng.index(2), *(3 if size == 1 else -1 for size in x.shape)])


_VIEWS: list[Rule] = [
    _reshape,
    _slice,
    _slice,
    _expand,
    lambda t, x: x.transpose(any_dim(t, x), any_dim(t, x)),
    lambda t, x: x.permute(t.rng.shuffled(range(x.dim()))),
    lambda t, x: x.select(any_dim(t, x), t.rng.among((0, 1, -1))),
    lambda t, x: x.unsqueeze(t.rng.among(range(-1, x.dim() + 1))),
    lambda t, x: x.squeeze(any_dim(t, x)),
    lambda t, x: x.flatten(t.rng.index(2)),
    lambda t, x: x.diagonal(t.rng.among((0, 1)), -2, -1),
]


def _like(t: Tape, x: Tensor) -> Tensor:
    same = [each for each in t.values if each.shape == x.shape]
    return t.rng.among(same) if t.rng.chance(0.7) else t.x(*x.shape)


def _write(t: Tape, x: Tensor) -> Any:
    target = t.rng.among(_VIEWS[1:])(t, x) if t.rng.chance(0.4) else x
    writes: list[Rule] = [
        *_binary("add_ mul_ sub_"),
        *_unary("relu_ neg_ zero_ sigmoid_"),
        *[lambda t, x: x.copy_(partner(t, x))] * 3,
        lambda t, x: x.fill_(_number(t)),
        lambda t, x: x.masked_fill_(t.mask(*x.shape[-1:]), _number(t)),
        lambda t, x: x.index_add_(0, t.indices(len(x), 2), t.x(2, *x.shape[1:])),
    ]
    return t.rng.among(writes)(t, target)


def _where(t: Tape, x: Tensor) -> Tensor:
    masks = [each for each in t.values if each.dtype == torch.bool and each.shape == x.shape]
    return torch.where(t.rng.among(masks) if masks else x > _number(t), x, partner(t, x))


def _matmul(t: Tape, x: Tensor) -> Tensor:
    fitting = [each for each in t.values if each.shape[-2:-1] == x.shape[-1:] and each.dtype == x.dtype]
    return x @ (t.rng.among(fitting) if fitting and t.rng.chance(0.6) else t.weight(x.shape[-1], t.size()))


def _pad(t: Tape, x: Tensor) -> Tensor:
    return F.pad(x, t.rng.among(([1, 1], [1, 0], [0, 1], [0, 0, 1, 0])), value=t.rng.among((0.0, 0.0, 1.5)))


def _linear(t: Tape, x: Tensor) -> Tensor:
    size = t.size()
    return F.linear(x, t.weight(size, x.shape[-1]), t.weight(size) if t.rng.chance(0.75) else None)


def _with_a_number(op: Any) -> Rule:
    return lambda t, x: op(x, _number(t))


def _with_a_tensor(op: Any) -> Rule:
    return lambda t, x: op(*t.rng.shuffled([x, partner(t, x)]))


def _along_an_axis(op: Any) -> Rule:
    return lambda t, x: op(x, any_dim(t, x))


#: The ops that models are mostly made of, and so most rewrites. They are few, so that each pair of them comes up often.
EVERYDAY: list[Rule] = [
    *map(_with_a_number, (torch.add, torch.sub, torch.mul, torch.mul, torch.div)),
    *map(_with_a_tensor, (torch.add, torch.add, torch.sub, torch.sub, torch.mul, torch.div)),
    *map(_along_an_axis, (torch.sum, torch.sum, torch.mean, torch.amax, torch.softmax)),
    *_unary("relu relu abs sigmoid gelu silu"),
    lambda t, x: x.transpose(*t.rng.shuffled(range(x.dim()))[:2]),
    lambda t, x: torch.cat([x, _like(t, x)], any_dim(t, x)),
    _reshape,
    _slice,
    _pad,
    _pad,
    _linear,
    _cast,
]


def _on_a_constant(t: Tape, x: Tensor) -> Tensor:
    """A call that a compiler can work out ahead, and a use of its result."""
    factories: list[Callable[[], Tensor]] = [
        lambda: torch.ones_like(x),
        lambda: torch.zeros(x.shape),
        lambda: torch.full(x.shape, float(_number(t))),
        lambda: torch.arange(x.shape[-1]),
    ]
    constant = t.rng.among(factories)()
    if t.rng.chance(0.25):
        _write(t, constant)
    else:
        constant = t.rng.among(EVERYDAY)(t, constant)
    op: Any = t.rng.among((torch.add, torch.mul))
    return op(x if _fits(constant.shape, x.shape) else t.x(*constant.shape), constant)


#: The ops that have a scan are in `declared.FAMILIES`.
FAMILIES: dict[str, list[Rule]] = {
    "arithmetic": [
        *_binary("add add sub mul mul div rsub maximum minimum"),
        *_unary("neg abs square"),
        lambda t, x: t.rng.among((torch.add, torch.sub))(x, partner(t, x), alpha=t.rng.among((2, -1, 3))),
        lambda t, x: x.pow(t.rng.among((2, 3, 0.5, -1, 2.0, 0))),
    ],
    "activations": [
        *_unary("relu relu sigmoid tanh exp log sqrt rsqrt reciprocal erf sin cos gelu silu hardswish elu softplus"),
        lambda t, x: F.leaky_relu(x, _number(t)),
        lambda t, x: x.clamp(*sorted((_number(t), _number(t)))),
        lambda t, x: t.rng.among((x.clamp_min, x.clamp_max))(_number(t)),
    ],
    "neutral elements": [_neutral, _neutral, _neutral, *_unary("clone alias")],
    "constants": [_on_a_constant],
    "casts": [_cast],
    "jumps": [
        *_unary("floor ceil round trunc sign logical_not"),
        *_binary("gt ge lt le eq ne remainder fmod floor_divide logical_and logical_or"),
        *[_where] * 3,
        lambda t, x: torch.div(x, _number(t), rounding_mode=t.rng.among(("floor", "trunc"))),
    ],
    "views": _VIEWS,
    "joins": [
        *[lambda t, x: torch.cat(t.rng.shuffled([x, _like(t, x)]), any_dim(t, x))] * 2,
        lambda t, x: torch.stack([x, _like(t, x)], any_dim(t, x)),
        lambda t, x: x.chunk(2, any_dim(t, x)),
        lambda t, x: x.unbind(any_dim(t, x))[:2],
    ],
    "writes": [_write],
    "products": [_matmul],
}
