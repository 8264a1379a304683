"""Short stories about memory: a view, a write through it and a later read; a position on some layout; a state."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.rules import Rule, any_dim
from lowering_tests.fuzz.tape import Graph, Tape
from lowering_tests.graph.weights import Holding
from lowering_tests.scan.spaces import Discarded

_STORIES = 3
_TRIES = 8
# One less than, exactly, and more than the vectors of a processor.
_PAST_A_TILE = 15, 16, 16, 17, 33


def stories(rng: Rng) -> Graph:
    """Each has inputs of its own, so that one compile tells of several."""
    tape, told = Tape(rng), []
    with tape.recording():
        # A graph with a state shares no compile, so such stories stay among themselves.
        kinds = [_a_state] if rng.chance(0.05) else [*[_a_write] * 6, *[_a_layout] * 4, _wide_integers]
        for _ in range(_STORIES):
            story = rng.among(kinds)
            for _ in range(_TRIES):
                earlier, tape.values = tape.values, []
                with contextlib.suppress(Discarded), tape.attempt():
                    tape.kept += story(tape, _first_input(tape))
                    told.append(story.__name__.strip("_").replace("_", " "))
                is_told, tape.values = bool(tape.values), earlier
                if is_told:
                    break
        graph = tape.finish([])
    graph.origin = [f"stories of memory: {', '.join(told)}"]
    return graph


def _first_input(t: Tape) -> Tensor:
    shape = [t.rng.among((1, 2, 2, 3, 3, 4)) for _ in range(t.rng.among((1, 2, 2, 2, 3)))]
    if t.rng.chance(0.3):
        shape = [*shape[: t.rng.index(2)], t.rng.among(_PAST_A_TILE), t.rng.among(_PAST_A_TILE)]
    return t.x(*shape)


def _one_of(t: Tape, x: Tensor, rules: list[Rule]) -> Any:
    return t.rng.among(rules)(t, x)


def _as_strided(t: Tape, x: Tensor) -> Tensor:
    """Within the span of `x`, gaps included."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    columns = t.rng.among(range(1, min(span, 5) + 1))
    step = t.rng.among((columns, columns, columns + 1, 1))
    rows = min((span - columns) // step + 1, t.rng.among((2, 3, 4)))
    return x.as_strided(*t.rng.among([((rows, columns), (step, 1)), ((columns, rows), (1, step))]))


def _stepped(t: Tape, x: Tensor) -> Tensor:
    return torch.ops.aten.slice(x, any_dim(t, x), t.rng.index(2), None, t.rng.among((2, 2, 3)))


def _expanded(t: Tape, x: Tensor) -> Tensor:
    return x.expand(t.rng.among((2, 3)), *x.shape)


def _transposed(t: Tape, x: Tensor) -> Tensor:
    return x.transpose(*t.rng.shuffled(range(x.dim()))[:2])


VIEWS: list[Rule] = [
    _as_strided,
    _stepped,
    _expanded,
    _transposed,
    lambda t, x: x.unfold(any_dim(t, x), 2, t.rng.among((1, 2, 3))),
    lambda t, x: x.diagonal(t.rng.among((0, 1, -1)), -2, -1),
    lambda t, x: x.select(any_dim(t, x), t.rng.among((0, -1))),
    lambda t, x: x.narrow(any_dim(t, x), t.rng.index(2), t.rng.among((1, 2))),
]
_ELEMENTWISE: list[Rule] = [
    lambda t, x: x + t.rng.among((0, 1)),
    lambda t, x: x * t.rng.among((1, 2)),
    lambda t, x: x.neg(),
    lambda t, x: x.sin(),
    lambda t, x: x + t.x(*x.shape[-1:]),
]
#: Their results are new memory, which a compiler may never make, or may take for the operand's.
_COPIES: list[Rule] = [
    *[lambda t, x: torch.cat(t.rng.shuffled([x, t.x(t.rng.among((1, 2)), *x.shape[1:])]))] * 3,
    lambda t, x: torch.cat([x], any_dim(t, x)),
    lambda t, x: torch.stack([x, x.neg()]),
    lambda t, x: x.clone(),
    lambda t, x: _transposed(t, x).contiguous(),
    lambda t, x: x.to(torch.float64),
    lambda t, x: x.to(x.dtype, copy=True),
    *[lambda t, x: x.repeat(*(t.rng.among((1, 2, 4)) for _ in range(max(2, x.dim()))))] * 2,
    lambda t, x: F.pad(x, (0, t.rng.index(2))),
    lambda t, x: x.flip(any_dim(t, x)),
]


def _indices(t: Tape, x: Tensor) -> Tensor:
    """Distinct places along the first dimension, which the graph holds or computes."""
    count = t.rng.among(range(1, min(len(x), 3) + 1)) if t.rng.chance(0.4) else min(len(x), 2)
    with t.paused():
        places = torch.tensor(t.rng.shuffled(range(min(len(x), 3)))[:count])
    forms: list[Callable[[], Tensor]] = [
        *[lambda: t.constant(places)] * 2,
        lambda: t.input(places),
        lambda: torch.arange(count),
        lambda: torch.arange(count).flip(0),
        lambda: (torch.arange(count) + t.input(places[:1])) % len(x),
        lambda: t.x(len(x)).argmax(0, keepdim=True),
    ]
    return t.rng.among(forms)()


def _shift(t: Tape, x: Tensor) -> None:
    """From one part of it to another. Where those overlap, through a copy."""
    dim = t.rng.among((0, any_dim(t, x)))
    length = t.rng.among((x.shape[dim] - 1, x.shape[dim] - 1, x.shape[dim] // 2))
    source, target = t.rng.shuffled([x.narrow(dim, 0, length), x.narrow(dim, x.shape[dim] - length, length)])
    copies: list[Rule] = [*[lambda t, x: x.clone()] * 3, *_ELEMENTWISE[:2], lambda t, x: x]
    write = target.add_ if t.rng.chance(1 / 3) else target.copy_
    write(_one_of(t, source, copies))


def _indexed_write(t: Tape, x: Tensor) -> None:
    places = _indices(t, x)
    values = (
        x[t.rng.among((places.flip(0), (places + 1) % len(x)))] if t.rng.chance(0.7) else t.x(len(places), *x.shape[1:])
    )
    writes: list[Callable[[], Any]] = [
        *[lambda: x.index_put_((places,), values)] * 3,
        lambda: x.index_put_((places,), values, accumulate=True),
        lambda: x.index_copy_(0, places, values),
        lambda: x.index_add_(0, places, values),
        lambda: x.index_fill_(0, places, 7.0),
        lambda: x.scatter_(0, places.view(-1, *[1] * (x.dim() - 1)).expand(values.shape), values),
    ]
    t.rng.among(writes)()


def _write_through_a_view(t: Tape, x: Tensor) -> None:
    writes: list[Rule] = [
        *[lambda t, x: x.fill_(5)] * 2,
        lambda t, x: x.zero_(),
        lambda t, x: x.add_(1),
        lambda t, x: x.mul_(x),
        lambda t, x: x.copy_(t.x(*x.shape)),
        lambda t, x: x.masked_fill_(x > 0, -1.0),
    ]
    _one_of(t, _one_of(t, x, VIEWS), writes)


def _a_write(t: Tape, x: Tensor) -> list[Tensor]:
    operand = _one_of(t, x, _ELEMENTWISE) if t.rng.chance(0.5) else x
    target = _one_of(t, operand, _COPIES) if t.rng.chance(0.5) else operand
    before = [_one_of(t, target, _ELEMENTWISE)] if t.rng.chance(0.2) else []
    for _ in range(t.rng.among((1, 1, 1, 2))):
        t.rng.among((_shift, _indexed_write, _write_through_a_view))(t, target)
    if target is operand:
        return [*before, _one_of(t, target, _ELEMENTWISE)]
    # The operand is read afterwards, alone or together with what was written.
    fits = target.dim() == operand.dim() and all(map(int.__ge__, target.shape, operand.shape))
    if fits and t.rng.chance(0.7):
        return [*before, target[tuple(map(slice, operand.shape))] * operand]
    return [*before, target, _one_of(t, operand, _ELEMENTWISE)]


def _maybe_dim(t: Tape, x: Tensor) -> int | None:
    return t.rng.among((None, any_dim(t, x)))


POSITIONS: list[Rule] = [
    *[lambda t, x: t.rng.among((x.argmax, x.argmin))(_maybe_dim(t, x), keepdim=t.rng.chance(0.3))] * 4,
    lambda t, x: t.rng.among((x.max, x.min))(any_dim(t, x), keepdim=t.rng.chance(0.3))[1],
    lambda t, x: x.argsort(stable=True, dim=any_dim(t, x), descending=t.rng.chance(0.5)),
    lambda t, x: x.take(t.indices(x.numel(), 3)),
    lambda t, x: x.gather(dim := any_dim(t, x), x.argmax(dim, keepdim=True)),
    lambda t, x: x.index_select(dim := any_dim(t, x), t.indices(x.shape[dim], 2)),
    lambda t, x: x.roll(1) if t.rng.chance(0.5) else x.roll(1, any_dim(t, x)),
    lambda t, x: x.flatten().cumsum(0),
    lambda t, x: x.repeat_interleave(2, _maybe_dim(t, x)),
    lambda t, x: x.masked_select(t.mask(*x.shape[-1:])) if x.dim() == 1 else x.tril(t.rng.among((0, 1, -1))),
]


def _a_layout(t: Tape, x: Tensor) -> list[Tensor]:
    if t.rng.chance(0.5):
        x = _one_of(t, x, t.rng.among((_COPIES, _COPIES, _ELEMENTWISE)))
    x = _one_of(t, x, [*VIEWS, _transposed, _transposed, _stepped])
    if t.rng.chance(0.35):
        return [_one_of(t, _one_of(t, x, [*VIEWS, *[_as_strided] * 8]), _ELEMENTWISE)]
    return [_one_of(t, _one_of(t, x, _ELEMENTWISE) if t.rng.chance(0.7) else x, POSITIONS)]


def _wide_integers(t: Tape, x: Tensor) -> list[Tensor]:
    """From numbers that a compiler knows to be small, to results past 32 bits."""
    size = t.rng.among((3, 9, 17))
    small: list[Callable[[], Tensor]] = [
        *[lambda: torch.arange(size)] * 3,
        lambda: t.indices(100, size),
        lambda: torch.full([size], 7),
        lambda: t.x(size, 5).argmax(1),
        lambda: t.indices(100, size).to(torch.int32).long(),
        lambda: t.mask(size).cumsum(0),
    ]
    number, factor = t.rng.among(small)(), t.rng.among((10**9, 2**30, 3 * 10**8, 2**31, 10**12))
    steps: list[Rule] = [
        *[lambda t, x: x * factor] * 3,
        lambda t, x: (x + 2**31 - 2) * 3,
        lambda t, x: x * 50_000 * 70_000,
        lambda t, x: x << 31,
    ]
    wide = _one_of(t, number, steps)
    uses: list[Rule] = [
        *[lambda t, x: x + t.indices(9, size)] * 3,
        lambda t, x: x // 7,
        lambda t, x: x % 1_000_003,
        lambda t, x: x.sum(),
        lambda t, x: x > 2**31,
    ]
    return [_one_of(t, wide, uses)]


def _a_state(t: Tape, x: Tensor) -> list[Tensor]:
    """A weight that one call writes and the next reads."""
    with t.paused():
        first = t.rng.normal(x.shape) * t.rng.among((0, 1, 1))
    state = t.state(first, t.rng.among((Holding.BUFFER, *Holding, Holding.BUFFER)))
    before = [state * x] if t.rng.chance(0.4) else []
    updates: list[Callable[[], Any]] = [
        lambda: state.add_(x),
        lambda: state.mul_(0.5).add_(x, alpha=0.25),
        lambda: state.copy_(state.roll(1, 0) + x),
        lambda: state.narrow(0, 0, 1).sub_(x.narrow(0, 0, 1)),
        lambda: state.index_add_(0, _indices(t, x)[:1], x[:1]),
    ]
    t.rng.among(updates)()
    return before or [_one_of(t, state, [*_ELEMENTWISE[1:], lambda t, x: x.sum(-1)])]
