"""Views, slices and joins that compilers merge, cancel or replace with one op."""

import torch
import torch.nn.functional as F
from torch import Tensor

from lowering_tests.fuzz.tape import Tape


def two_permutes(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    return t.either(lambda: x.permute(1, 2, 0).permute(2, 0, 1), lambda: x.transpose(0, 1).transpose(1, 0)) + 1


def op_between_permutes(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3)).permute(0, 2, 1)
    return t.either(
        lambda: x.softmax(1),
        lambda: x + t.weight(x.shape[-1]),
        lambda: F.pad(x, [1, 0]),
        lambda: torch.cat([x, x.relu()], 1),
        lambda: x.cumsum(1),
        lambda: x[:, 1:],
    ).permute(0, 2, 1)


def reduction_of_a_permute(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3)).permute(2, 0, 1)
    return t.pick(torch.sum, torch.amax, torch.mean, torch.argmax)(x, 1)


def reshapes(t: Tape) -> Tensor:
    x = t.x(*t.sizes(3))
    flat = x.reshape(-1, x.shape[-1])
    result = t.either(lambda: flat.relu(), lambda: flat * t.weight(x.shape[-1]), lambda: flat.softmax(-1))
    return result.reshape(x.shape)


def unsqueeze_squeeze(t: Tape) -> Tensor:
    x = t.x(*t.sizes(2))
    return t.either(lambda: x.unsqueeze(1).tanh().squeeze(1), lambda: x.sum(1).unsqueeze(1) + x)


def split_cat(t: Tape) -> Tensor:
    x = t.x(t.size(), 4, t.size())
    return t.either(
        lambda: torch.cat(x.split(2, 1), 1),
        lambda: torch.cat([x[:, :1], x[:, 1:]], 1),
        lambda: torch.stack(x.unbind(1), 1),
        lambda: torch.cat([part.relu() for part in x.split([1, 3], 1)], 1),
    )


def cat_slice(t: Tape) -> Tensor:
    shape = t.sizes(2)
    joined = torch.cat([t.x(*shape), t.x(*shape)], 1)
    return t.either(
        lambda: torch.cat([joined, joined[:, :2]], 1),
        lambda: joined[:, : shape[1]],
        lambda: joined.split([shape[1], shape[1]], 1),
    )


def cat_of_cats(t: Tape) -> Tensor:
    shape = t.sizes(2)
    a, b = t.x(*shape), t.x(*shape)
    return torch.cat([torch.cat([a, b], 0), torch.cat([b, a], 0)], 0)


def reduction_of_a_stack(t: Tape) -> Tensor:
    shape = t.sizes(2)
    return t.pick(torch.amax, torch.amin, torch.sum, torch.mean)(torch.stack([t.x(*shape), t.x(*shape)], 0), 0)


def two_slices(t: Tape) -> Tensor:
    x = t.x(t.size(), 9)
    return t.either(lambda: x[:, 1:8][:, 1:5], lambda: x[:, ::2][:, 1:], lambda: x.flip(1)[:, 2:].flip(1)) * 2


def pad_slice(t: Tape) -> Tensor:
    padded = F.pad(t.x(*t.sizes(2)), [1, 1])
    return t.either(lambda: padded[:, 1:-1], lambda: F.pad(padded, [0, 1, 1, 0]))


def gather_of_a_range(t: Tape) -> Tensor:
    x = t.x(t.size(), 6)
    return t.either(
        lambda: x.index_select(1, torch.arange(1, 5, 1)),
        lambda: [x.select(1, position).relu() for position in range(6)],
    )


def channel_shuffle(t: Tape) -> Tensor:
    height, width = t.sizes(2)
    return t.x(1, 6, height, width).view(1, 2, 3, height, width).permute(0, 2, 1, 3, 4).reshape(1, 6, height, width)


def depth_to_space(t: Tape) -> Tensor:
    x = t.x(1, 8, 2, 2).view(1, 2, 2, 2, 2, 2)
    return x.permute(t.pick((0, 1, 4, 2, 5, 3), (0, 3, 4, 1, 5, 2))).reshape(1, 2, 4, 4)


def space_to_depth(t: Tape) -> Tensor:
    x = t.x(1, 2, 4, 4)
    return t.either(
        lambda: torch.cat([x[..., row::2, column::2] for row in (0, 1) for column in (0, 1)], 1),
        lambda: x.view(1, 2, 2, 2, 2, 2).permute(0, 3, 5, 1, 2, 4).reshape(1, 8, 2, 2),
    )


def upsampling(t: Tape) -> Tensor:
    x = t.x(1, 2, 3, 3)
    return t.either(
        lambda: x.view(1, 2, 3, 1, 3, 1).expand(1, 2, 3, 2, 3, 2).reshape(1, 2, 6, 6),
        lambda: F.interpolate(F.interpolate(x, scale_factor=(2.0, 1.0)), scale_factor=(1.0, 2.0)),
    )


def needless_expand(t: Tape) -> Tensor:
    rows, columns = t.sizes(2)
    row = t.x(1, columns)
    return t.either(lambda: row.expand(rows, columns), lambda: row.repeat(rows, 1)) + t.x(rows, 1)


def shifted_windows(t: Tape) -> Tensor:
    return t.x(*t.sizes(3)).roll([-1, -1], [1, 2]).tanh().roll([1, 1], [1, 2])
