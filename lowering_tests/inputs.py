"""Inputs that many ops share, as named tables for `utils.each`.

Every case holds one kind of difficulty, so a backend with a known NaN limit still gets its other cases judged.
`--quick` runs the cases with "ordinary" in their name. A maker is a function that takes sizes as `torch.randn` does.
Tables for one family of ops are in `nodes/_<family>.py`, and those of real sizes in `nodes/_sizes.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

Table = dict[str, Callable[[], Any]]
Shape = Sequence[int]

NAN, INF = float("nan"), float("inf")
#: Fills vector registers of 4, 8, 16 and 32 lanes, and leaves a tail in each.
TAIL = 67


def only(table: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: table[name] for name in names}


def without(table: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return only(table, *(name for name in table if name not in only(table, *names)))


def planted(value: float, *shape: int) -> torch.Tensor:
    """Normal values with `value` at the start, in the middle and at the end."""
    tensor = torch.randn(shape)
    tensor.view(-1)[[0, tensor.numel() // 2, -1]] = value
    return tensor


def transposed(*shape: int) -> torch.Tensor:
    """Normal values of this shape, stored in the reverse order of dimensions."""
    return torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))


def sliced(*shape: int) -> torch.Tensor:
    """Every other element of a larger tensor, from an offset."""
    return torch.randn(*shape[:-1], 2 * shape[-1] + 1)[..., 1::2]


def expanded(*shape: int) -> torch.Tensor:
    """A first dimension of stride 0."""
    return torch.randn(1, *shape[1:]).expand(shape)


def channels_last(*shape: int) -> torch.Tensor:
    return torch.randn(shape[0], *shape[2:], shape[1]).movedim(-1, 1)


def integers(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    """Values over the type's whole range, so that sums and products wrap."""
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max, shape, dtype=dtype)


def past(bits: int, *shape: int) -> torch.Tensor:
    """Odd int64 values of both signs just past 2**bits, which a narrower type cannot hold."""
    return (2**bits + 1 + 2 * torch.randint(0, 50, shape)) * (2 * torch.randint(0, 2, shape) - 1)


def ties(*shape: int) -> torch.Tensor:
    """Floats with many repeats."""
    return torch.randint(-2, 3, shape).float()


def booleans(*shape: int) -> torch.Tensor:
    return torch.rand(shape) < 0.5


def special_values(*shape: int) -> Table:
    return {
        "nan": lambda: planted(NAN, *shape),
        "infinity": lambda: planted(INF, *shape),
        "negative_infinity": lambda: planted(-INF, *shape),
    }


def magnitudes(*shape: int) -> Table:
    return {
        "large": lambda: torch.randn(shape) * 1e15,
        "small": lambda: torch.randn(shape) * 1e-15,
        "large_mean": lambda: torch.randn(shape) + 1000,
    }


def layouts(*shape: int) -> Table:
    table: Table = {"transposed": lambda: transposed(*shape), "sliced": lambda: sliced(*shape)}
    if len(shape) >= 4:
        table["channels_last"] = lambda: channels_last(*shape)
    return table


def integer_types(*shape: int) -> Table:
    return {
        "uint8": lambda: integers(torch.uint8, *shape),
        "int8": lambda: integers(torch.int8, *shape),
        "int32_past_2_24": lambda: past(24, *shape).int(),
        "int64_past_2_53": lambda: past(53, *shape),
        "bool": lambda: booleans(*shape),
    }


def floats(*shape: int) -> Table:
    """For any op that computes on one float tensor of this shape."""
    return {"ordinary": lambda: torch.randn(shape), **special_values(*shape), **layouts(*shape)}


def moved(*shape: int) -> Table:
    """For an op that only moves elements: values that a detour through arithmetic or another type would change."""
    return {
        "ordinary": lambda: torch.randn(shape),
        "non_finite": lambda: planted(INF, *shape).where(torch.arange(shape[-1]) != shape[-1] // 2, NAN),
        **layouts(*shape),
        **only(integer_types(*shape), "int8", "int64_past_2_53", "bool"),
    }


DEGENERATE: Table = {"empty": lambda: torch.randn(2, 0, 3), "zero_dim": lambda: torch.randn(())}


def _both_signs(*values: float) -> torch.Tensor:
    positive = torch.tensor(values)
    return torch.cat([positive, -positive])


#: For an elementwise op of one float tensor.
UNARY: Table = {
    "ordinary": lambda: torch.randn(3, TAIL) * 2,
    "nan": lambda: planted(NAN, TAIL),
    "infinity": lambda: planted(INF, TAIL) * torch.tensor([[1.0], [-1.0]]),
    "boundaries": lambda: _both_signs(0, 0.5, 1, 1.5, 2, 2.5, 3, 6),
    "large": lambda: _both_signs(10, 17.5, 21, 50, 87, 100, 1e3, 1e5, 2**24 - 1, 3e9, 1e20, 1e37),
    "small": lambda: _both_signs(1e-30, 1e-20, 1e-12, 1e-10, 1e-8, 1e-6, 1e-4),
    "strided": lambda: sliced(5, 4, 3).transpose(0, 2),
    **DEGENERATE,
}

#: For an elementwise op of two float tensors.
BINARY: Table = {
    "ordinary": lambda: (torch.randn(3, TAIL), torch.randn(3, TAIL)),
    "broadcast": lambda: (torch.randn(3, 1, 5), torch.randn(4, 1)),
    "nan": lambda: (planted(NAN, TAIL), planted(NAN, TAIL).roll(1)),
    "infinity": lambda: (torch.tensor([[INF], [-INF], [0.0], [1.5], [-2.0]]), torch.tensor([INF, -INF, 1.5, -2.0])),
    "boundaries": lambda: (_both_signs(0, 0.5, 1, 2, 3, 7.5).unsqueeze(1), _both_signs(0, 0.5, 1, 2, 3)),
    "magnitudes": lambda: (_both_signs(1e-18, 3e-6, 7e5, 1e18).unsqueeze(1), _both_signs(3e-18, 1.5, 3e17)),
    "strided": lambda: (transposed(4, 5), sliced(4, 5)),
    "empty": lambda: (torch.randn(2, 0, 3), torch.randn(3)),
    "zero_dim": lambda: (torch.randn(()), torch.randn(())),
}

#: Pairs of one integer type. The second tensor holds no zero, so that it can divide.
BINARY_INTEGERS: Table = {
    "signs": lambda: (torch.tensor([[-7], [7], [-6], [6], [0]]), torch.tensor([2, -2, 3, -3, 7, -7])),
    "uint8": lambda: (integers(torch.uint8, TAIL), integers(torch.uint8, TAIL).clamp_min(1)),
    "int8": lambda: (integers(torch.int8, TAIL), integers(torch.int8, TAIL) | 2),
    "int32_past_2_24": lambda: (past(24, TAIL).int(), torch.cat([past(24, 60), torch.arange(2, 9)]).int()),
    "int64_past_2_53": lambda: (past(53, TAIL), torch.cat([past(53, 60), torch.arange(2, 9)])),
}

#: Pairs whose result type takes PyTorch's promotion rules.
PROMOTION: Table = {
    "int_with_float": lambda: (torch.randint(-9, 10, (3, 5)), torch.randn(3, 5) * 4),
    "uint8_with_int8": lambda: (integers(torch.uint8, 3, 5), integers(torch.int8, 3, 5) | 2),
    "half_with_double": lambda: (torch.randn(3, 5).half(), torch.randn(3, 5).double()),
    "zero_dim_double_does_not_widen": lambda: (torch.randn(3, 5), torch.tensor(1.25, dtype=torch.float64)),
}

#: Takes sizes, as `torch.randn` does.
Maker = Callable[..., torch.Tensor]


def uniform(low: float, high: float) -> Maker:
    return lambda *shape: torch.empty(shape).uniform_(low, high)


def permuted(make: Maker = torch.randn) -> Table:
    """Tensors with no gaps, which tempt an elementwise kernel to walk through memory as if they were contiguous."""
    return {"channels_last": lambda: make(2, 3, 5, 19).movedim(-1, 1), "transposed": lambda: make(19, 5).t()}


def operands(*makers: Maker, first_is_whole: bool = False) -> Table:
    """Two or three operands of an elementwise op, one from each maker. `first_is_whole` is for ops that write to it."""

    def broadcast(*shapes: Shape) -> tuple[torch.Tensor, ...]:
        if first_is_whole:
            shapes = torch.broadcast_shapes(*shapes), *shapes[1:]
        return tuple(make(*shape) for make, shape in zip(makers, shapes, strict=False))

    def mixed_layouts() -> tuple[torch.Tensor, ...]:
        return makers[0](2, 3, 5, 19).movedim(-1, 1), *(make(2, 19, 3, 5) for make in makers[1:])

    # The operands take turns, so that no two neighbouring dimensions can be merged into one.
    return {
        "rank_5": lambda: broadcast((2, 1, 4, 1, 3), (1, 3, 1, 5, 3), (3, 4, 1, 1)),
        "rank_6": lambda: broadcast((2, 1, 3, 1, 4, 1), (3, 1, 2, 1, 5), (2, 3, 1, 1, 4, 5)),
        "channels_last_with_contiguous": mixed_layouts,
    }


PERMUTED = permuted()
OPERANDS = operands(torch.randn, torch.randn)
