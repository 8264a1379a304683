"""The spaces that the scans of several ops share. In each choice the simplest option comes first."""

import itertools
from fractions import Fraction
from typing import Any

import torch

from lowering_tests.nodes._interpolation import samples_are_clear
from lowering_tests.scan import LAYOUTS, NORMAL, TIES, Fill, TensorSpec, distinct, integers, tensor, uniform

Spaces = dict[str, Any]

FLAG = [False, True]
#: Mostly float32, which every backend takes.
NUMBERS = [*[torch.float32] * 6, torch.int64, torch.int32]
ANY_TYPE = [*NUMBERS, torch.bool]
SIZE = range(1, 6)
#: Now and then empty, or long enough to fill a vector register and leave a tail.
ANY_SIZE = [*SIZE, *SIZE, *SIZE, 0, 19]
EPS = [1e-5, 1e-3, 0.5]


def sometimes(*dynamic: dict[str, tuple[int, ...]]) -> list[Any]:
    """Static shapes for three programs in four."""
    return [*[None] * (3 * len(dynamic)), *dynamic]


def any_tensor(
    dtype: Any = torch.float32, values: Any = NORMAL, size: Any = ANY_SIZE, ranks: Any = (1, 2, 3, 4)
) -> Any:
    return tensor([(size,) * rank for rank in ranks], dtype, values, LAYOUTS)


def dim(x: TensorSpec) -> list[int]:
    count = max(x.ndim, 1)
    return [*range(count), *range(-1, -count - 1, -1)]


def dims(x: TensorSpec) -> list[Any]:
    """One to three different dimensions, in any order and of either sign."""
    orders = [list(itertools.permutations(range(x.ndim), count)) for count in range(1, min(x.ndim, 3) + 1)]
    return [[tuple([each, each - x.ndim] for each in order) for order in same_count] for same_count in orders]


def resized(shape: tuple[Any, ...], at: int, size: Any) -> tuple[Any, ...]:
    return tuple(size if position == at % len(shape) else old for position, old in enumerate(shape))


def broadcast_to(*shape: int) -> list[Any]:
    """The shapes that broadcast to this one."""
    return [tuple([1, size, size] for size in shape[start:]) for start in range(len(shape), -1, -1)]


def reduction(dim: Any = dims, dtype: Any = torch.float32, values: Any = NORMAL) -> Spaces:
    return {"x": any_tensor(dtype, values), "dim": dim, "dynamic": sometimes({"x": (0,)}, {"x": (-1,)})}


def selection() -> Spaces:
    """For an op that picks elements along one dimension."""
    return reduction(dim, NUMBERS, [NORMAL, TIES])


def image(rank: int, channels: Any = range(1, 4), unbatched: bool = True) -> TensorSpec:
    extent = (range(1, (18, 12, 7)[rank - 1]),) * rank
    batched = (range(1, 3), channels, *extent)
    return tensor([batched, batched, batched, batched[1:]] if unbatched else batched, layout=LAYOUTS)


def _image_sizes(rank: int) -> list[Any]:
    return sometimes({"x": tuple(range(-rank, 0))})


def _windows(rank: int) -> Spaces:
    return {
        "x": image(rank),
        "kernel_size": (range(1, 5),) * rank,
        "stride": [(), *[(range(1, 4),) * rank] * 3],
        "padding": lambda kernel_size: tuple(range(size // 2 + 1) for size in kernel_size),
        "ceil_mode": FLAG,
        "dynamic": _image_sizes(rank),
    }


def average_pool(rank: int) -> Spaces:
    divisor = {"divisor_override": [None, None, None, range(1, 5)]} if rank > 1 else {}
    return _windows(rank) | {"count_include_pad": [True, False]} | divisor


def max_pool(rank: int) -> Spaces:
    def no_window_skips_the_input(x: TensorSpec, padding: tuple[int, ...], dilation: tuple[int, ...]) -> bool:
        # Its maximum and its index would be those of nothing.
        return all(pad == 0 or size >= step for size, pad, step in zip(x.shape[-rank:], padding, dilation, strict=True))

    return _windows(rank) | {"dilation": ([1, 1, 2, 3],) * rank, "valid": no_window_skips_the_input}


def adaptive_pool(rank: int) -> Spaces:
    return {"x": image(rank), "output_size": (range(1, 8),) * rank, "dynamic": sometimes({"x": (0,)})}


def convolution(rank: int, transposed: bool = False) -> Spaces:
    def weight(groups: int, channels: int, filters: int) -> TensorSpec:
        rows, columns = (channels, filters) if transposed else (filters, channels)
        return tensor((groups * rows, columns, *(range(1, 5),) * rank))

    def output_padding(stride: tuple[int, ...], dilation: tuple[int, ...]) -> tuple[range, ...]:
        return tuple(range(max(pair)) for pair in zip(stride, dilation, strict=True))

    amounts = (range(4),) * rank
    return {
        "groups": [1, 1, 2, 3],
        "channels": range(1, 4),
        "filters": range(1, 4),
        "x": lambda groups, channels: image(rank, groups * channels),
        "weight": weight,
        "bias": lambda groups, filters: [None, tensor((groups * filters,))],
        "padding": amounts if transposed else [*[amounts] * 6, "same", "valid"],
        "stride": lambda padding: (1 if padding == "same" else range(1, 4),) * rank,
        "dilation": ([1, 1, 2, 3],) * rank,
        **({"output_padding": output_padding} if transposed else {}),
        "dynamic": _image_sizes(rank),
    }


def _resize(rank: int) -> Spaces:
    factors = [1.0, 2.0, 3.0, 0.5, 1.5, 0.75, 2.5, 1.25, 1.7, 0.6, 2.35]
    return {
        "x": image(rank, unbatched=False),
        "size": [None, (range(1, 13),) * rank],
        "scale": lambda size: None if size else (factors,) * rank,
        "dynamic": sometimes({"x": (0,)}),
    }


def filtered_resize(rank: int) -> Spaces:
    return _resize(rank) | {"align_corners": FLAG}


def antialiased_resize() -> Spaces:
    def is_wider_than_one(x: TensorSpec, size: tuple[int, ...] | None, scale: tuple[float, ...]) -> bool:
        # In an output of one column, eager repeats the first row. It gets the transposed image right.
        return (size[-1] if size else int(x.shape[-1] * scale[-1])) > 1

    return filtered_resize(2) | {"valid": is_wider_than_one}


def nearest_resize(rank: int, exact: bool = False) -> Spaces:
    def is_clear(x: TensorSpec, size: tuple[int, ...] | None, scale: tuple[float, ...]) -> bool:
        return all(
            samples_are_clear(old, Fraction(size[axis], old) if size else Fraction(str(scale[axis])), exact)
            for axis, old in enumerate(x.shape[2:])
        )

    return _resize(rank) | {"valid": is_clear}


def padding(rank: int) -> Spaces:
    return {"x": image(rank), "amounts": ([0, 1, 2, 3, 4, -1],) * (2 * rank), "dynamic": _image_sizes(rank)}


def scatter(repeats: bool) -> Spaces:
    """Without a reduction, which of two writes to one element wins is undefined."""

    def index(x: TensorSpec, dim: int) -> TensorSpec:
        within = tuple(range(size, 0, -1) for size in x.shape)
        if repeats:
            return tensor(resized(within, dim, SIZE), torch.int64, integers(0, x.shape[dim]))
        return tensor(within, torch.int64, distinct(x.shape[dim], dim))

    return {
        "x": any_tensor(NUMBERS, size=SIZE, ranks=(1, 2, 3)),
        "dim": dim,
        "index": index,
        "source": lambda x, index: tensor(tuple([size, size, size + 1] for size in index.shape), x.dtype),
    }


def indices(high: int, *shapes: Any) -> TensorSpec:
    """Of either sign."""
    return tensor(list(shapes), torch.int64, [integers(0, high), integers(-high, high)])


def bounds() -> Spaces:
    bound = [None, range(9), range(-1, -9, -1)]
    return {
        "x": any_tensor(ANY_TYPE, size=range(1, 8)),
        "dim": dim,
        "start": bound,
        "end": [*bound, 2**63 - 1],
        "step": range(1, 5),
    }


def per_channel(x: TensorSpec) -> list[Any]:
    return [None, tensor(x.shape[1:2])]


def features(ranks: tuple[int, ...] = (2, 3, 4, 5)) -> TensorSpec:
    return any_tensor(size=range(2, 6), ranks=ranks)


def running_statistics() -> Spaces:
    return {
        "mean": per_channel,
        "variance": lambda mean: mean and tensor(mean.shape, values=uniform(0.1, 2)),
        "momentum": [0.1, 0.7],
    }


def product(*batch: Any) -> Spaces:
    """`a @ b` for matrices with these batch dimensions."""
    return {
        "a": tensor((*batch, ANY_SIZE, ANY_SIZE), layout=LAYOUTS),
        "b": lambda a: tensor((*a.shape[:-2], a.shape[-1], ANY_SIZE), layout=LAYOUTS),
    }


def scaled_product(*batch: Any) -> Spaces:
    return product(*batch) | {
        "bias": lambda a, b: tensor(broadcast_to(*a.shape[:-1], b.shape[-1])),
        "alpha": [1, 0.5, -2, 0],
        "beta": [1, 0.5, -2, 0],
    }


def masks(*scores: int) -> list[TensorSpec]:
    """For attention scores of this shape. No query is left without a key, which would make its softmax 0/0."""
    keeps_a_key = Fill("mask", lambda shape, _: (torch.rand(shape) < 0.6).index_fill(-1, torch.tensor(0), True))
    shapes = [(*batch, *scores[-2:]) for batch in broadcast_to(*scores[:-2])]
    return [tensor(shapes), tensor(shapes, torch.bool, keeps_a_key)]
