"""Writes to memory that something else still needs, which compilers remove, reorder or do in place."""

import torch
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def cache_update(t: Tape) -> Tensor:
    batch, size = t.sizes(2)
    cache, new = t.x(batch, 6, size), t.x(batch, 2, size)
    t.either(lambda: cache[:, 2:4].copy_(new), lambda: cache.index_copy_(1, torch.arange(2, 4), new))
    return cache.sum(1)


def rolling_buffer(t: Tape) -> Tensor:
    state, new = t.x(t.size(), 4), t.x(1)
    state.copy_(t.either(lambda: state.roll(-1, 1), lambda: torch.cat([state[:, 1:], state[:, :1]], 1)))
    state[:, -1].copy_(new)
    return state * 2


def moving_average(t: Tape) -> Tensor:
    shape = t.sizes(2)
    average, x = t.x(*shape), t.x(*shape)
    before = t.either(lambda: x - average, average.clone)
    average.mul_(0.9).add_(x, alpha=0.1)
    return before


def previous_and_current(t: Tape) -> Tensor:
    shape = t.sizes(2)
    previous, current = t.x(*shape), t.x(*shape)
    rows = t.pick(lambda x: x.narrow(0, 0, shape[0]), lambda x: x)
    # In the order in which Python evaluates `previous[:n] = current[:n]`.
    source = rows(current)
    rows(previous).copy_(source)
    return current.add_(0.5)


def residual_in_place(t: Tape) -> Tensor:
    hidden = t.x(*t.sizes(2)) * 2
    residual = t.either(hidden.clone, lambda: hidden + 0, lambda: hidden.view(hidden.shape))
    return hidden.relu_() + residual


def filled_by_parts(t: Tape) -> Tensor:
    x = t.x(t.size(), 2)
    table = torch.zeros(x.shape[0], 4)
    for part, function in zip(t.pick(["even", "odd"], ["left", "right"]), (torch.sin, torch.cos), strict=True):
        table[:, _PARTS[part]].copy_(function(x))
    return table


_PARTS = {"even": slice(0, None, 2), "odd": slice(1, None, 2), "left": slice(0, 2), "right": slice(2, 4)}


def scatter_into_a_copy(t: Tape) -> tuple[Tensor, Tensor]:
    rows, columns = t.sizes(2)
    base, index, source = t.x(rows, columns).tanh(), t.indices(rows, 3), t.x(3, columns)
    updated = t.either(
        lambda: base.index_add(0, index, source),
        lambda: base.clone().index_put_([index], source, accumulate=True),
        lambda: base.slice_scatter(source[:1], 0, 0, 1),
    )
    return updated, base + 1


def clipped_boxes(t: Tape) -> Tensor:
    boxes = t.x(t.size(), 4)
    width = boxes[:, 2] - boxes[:, 0]
    boxes[:, 0::2].clamp_(-0.5, 0.5)
    return width * boxes[:, 2]
