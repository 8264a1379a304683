"""Cases at the sizes where real kernels change their way: long rows, large grids, whole and partial tiles.

One dimension is long and the others are short, and what decides the result lies in the last tile. Each family also
has one middling size in the layouts that a vector kernel gets wrong.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from lowering_tests import inputs
from lowering_tests.inputs import Maker, Table

#: Takes sizes, and gives the arguments of a test.
Make = Callable[..., tuple[Any, ...]]
Shapes = Mapping[str, Sequence[int]]

#: Past the 65,535 blocks of a grid's second dimension, and one more than a whole number of tiles.
GRID = 65_537
#: Past 16 bits, with a tail in every tile.
LONG = 70_001
#: Past where float16 and bfloat16 stop counting, while a sum of ones still fits in float16.
HALF_SUM = 16_411
_MIDDLING = "multiples_of_16"


def _changed(change: Callable[[torch.Tensor], torch.Tensor], make: Callable[[], Any], kept: int = 0) -> tuple[Any, ...]:
    arguments = make()
    rest = (change(each) if torch.is_tensor(each) and each.dim() else each for each in arguments[kept:])
    return *arguments[:kept], *rest


def _off_a_boundary(x: torch.Tensor) -> torch.Tensor:
    return torch.cat([x.flatten()[:1], x.flatten()])[1:].view(x.shape)


def _with_gaps(x: torch.Tensor) -> torch.Tensor:
    """The gaps hold values of the same kind, so that an index read from there is wrong and still in range."""
    return torch.cat([x, x.flip(-1)[..., :5]], -1)[..., : x.shape[-1]]


def _strided(x: torch.Tensor) -> torch.Tensor:
    return torch.stack([x, x.flip(-1)], -1)[..., 0]


def _in_float16(x: torch.Tensor) -> torch.Tensor:
    return x.half() if x.is_floating_point() else x


def _stored_transposed(x: torch.Tensor) -> torch.Tensor:
    return x.mT.contiguous().mT if x.dim() > 1 else x


def table(make: Make, shapes: Shapes, has_operands: bool = False) -> Table:
    """`has_operands` says that there are tensors after the first."""
    cases: Table = {name: functools.partial(make, *shape) for name, shape in shapes.items()}
    if middling := cases.get(_MIDDLING):
        cases["off_a_16_byte_boundary"] = functools.partial(_changed, _off_a_boundary, middling)
        cases["rows_with_gaps"] = functools.partial(_changed, _with_gaps, middling)
        if has_operands:
            cases["dense_with_strided"] = functools.partial(_changed, _strided, middling, kept=1)
            cases["only_the_first_on_a_boundary"] = functools.partial(_changed, _off_a_boundary, middling, kept=1)
        # The fast paths of a kernel are mostly for these.
        cases["whole_tiles_in_float16"] = functools.partial(_changed, _in_float16, cases["whole_tiles"])
        cases["whole_tiles_transposed"] = functools.partial(_changed, _stored_transposed, cases["whole_tiles"])
    return cases


def without_float16(cases: Table) -> Table:
    """For an op that has no such kernel on the CPU, or that takes no floats."""
    return inputs.without(cases, "whole_tiles_in_float16")


def _in_its_types(cases: Table, *makers: Maker) -> Table:
    return cases if any(make(1, 1).is_floating_point() for make in makers) else without_float16(cases)


def in_half_types(make: Make, *shape: int) -> Table:
    """Floats of one sign, whose long sums show an accumulator that is no wider than they are."""

    def case(dtype: torch.dtype) -> tuple[Any, ...]:
        def positive(x: torch.Tensor) -> torch.Tensor:
            return (0.5 + torch.rand(x.shape) * 0.45).to(dtype) if x.is_floating_point() else x

        return _changed(positive, functools.partial(make, *shape))

    return {f"long_sum_in_{name}": functools.partial(case, getattr(torch, name)) for name in ("float16", "bfloat16")}


_TILES = {"whole_tiles": (256, 512), "tiles_less_one": (257, 255), "tiles_and_one": (257, 513), _MIDDLING: (48, 80)}
MATRICES = {"70001_columns": (2, LONG), "65537_rows": (GRID, 3), **_TILES}
#: The cases of any `table` at which a kernel may take a fast path, for trying an op's other arguments there.
FAST_PATHS = "whole_tiles", "whole_tiles_in_float16", _MIDDLING
#: Only for the commonest ops of each family.
MILLIONS = {"four_million": (4099, 1031)}


def elementwise(*makers: Maker, millions: bool = False, first_is_whole: bool = False) -> Table:
    """One matrix from each maker. `first_is_whole` is for an op that does not broadcast its first operand."""

    def operands(*shapes: inputs.Shape) -> tuple[torch.Tensor, ...]:
        return tuple(make(*shapes[min(position, len(shapes) - 1)]) for position, make in enumerate(makers))

    cases = table(lambda *shape: operands(shape), {**MATRICES, **(MILLIONS if millions else {})}, len(makers) > 1)
    if len(makers) > 1:
        whole, small = (2, 3, 4, 5, 6), (3, 1, 5, 1)
        cases["every_other_dim_into_rank_5"] = lambda: operands(whole, (2, 1, 4, 1, 6))
        cases["broadcast_along_rows"] = lambda: operands((33, 1031), (1031,))
        cases["small_into_rank_5"] = lambda: operands(whole, small)
        if not first_is_whole:
            cases["rank_5_into_small"] = lambda: operands(small, whole)
    return _in_its_types(cases, *makers)


def alike(*makers: Maker, millions: bool = False) -> Table:
    """As `elementwise`, for an op whose operands must have one shape."""
    shapes = {**MATRICES, **(MILLIONS if millions else {})}
    return table(lambda *shape: tuple(make(*shape) for make in makers), shapes, len(makers) > 1)


def spread(*shape: int) -> torch.Tensor:
    return torch.randn(shape) * 2


def divisors(*shape: int) -> torch.Tensor:
    """Powers of two, so that no quotient has to be rounded before it is cut to a whole number."""
    return 2.0 ** torch.randint(-1, 3, shape) * (2 * torch.randint(2, shape) - 1)


def last_decides(*shape: int) -> torch.Tensor:
    """Each row ends in its extreme, which is the largest in one row and the smallest in the next."""
    x = torch.randn(shape)
    ends = x.view(-1, shape[-1])[:, -1]
    ends.copy_((7 + torch.rand(len(ends))) * (1 - torch.arange(len(ends)) % 2 * 2))
    return x


def near_one(*shape: int) -> torch.Tensor:
    """Factors of both signs whose product stays in range."""
    return (last_decides(*shape) / 256).exp() * (2 * torch.randint(2, shape) - 1)


def true_in_the_last(*shape: int) -> torch.Tensor:
    """Every other row has one true element, which is its last."""
    return last_decides(*shape) >= 7


ROWS = {
    "rows_of_1031": (4, 1031),
    "rows_of_4099": (4, 4099),
    # Enough rows that in one of them a missing term is no small one.
    "rows_of_16384": (8, 16_384),
    "rows_of_70001": (2, LONG),
    "65537_rows": (GRID, 5),
    **_TILES,
    "tiles_less_one": (255, 511),
}


def rows(make: Make, sums: bool = True, millions: bool = False, has_operands: bool = False) -> Table:
    """For an op that works along the last of two dimensions. `make` takes their sizes."""
    cases = table(make, {**ROWS, **(MILLIONS if millions else {})}, has_operands)
    return cases | (in_half_types(make, 2, HALF_SUM) if sums else {})


def along_a_dim(make: Maker = last_decides, sums: bool = False, millions: bool = False) -> Table:
    """(input, dim) for a reduction, a scan or an ordering."""

    def columns(count: int, length: int) -> tuple[torch.Tensor, int]:
        return make(count, length).t().contiguous(), 0

    down = table(columns, {"columns_of_1031": (65, 1031), "columns_of_70001": (2, LONG)})
    halves = in_half_types(columns, 3, HALF_SUM) if sums else {}
    down |= {f"{name}_columns": case for name, case in halves.items()}
    return _in_its_types(rows(lambda *shape: (make(*shape), 1), sums, millions) | down, make)


def all_elements(*makers: Maker, sums: bool = False, millions: bool = False) -> Table:
    """For a reduction to one number. With one row, the last element is the largest."""

    def operands(*shape: int) -> tuple[torch.Tensor, ...]:
        return tuple(make(torch.Size(shape).numel()).view(shape) for make in makers)

    shapes = {"4099": (4099,), "70001": (LONG,), "whole_tiles": (64, 256), **(MILLIONS if millions else {})}
    return table(operands, shapes) | (in_half_types(operands, HALF_SUM) if sums else {})


#: The rows, the inner size and the columns of a matrix product.
_PRODUCTS = {
    "inner_4099": (5, 4099, 7),
    "inner_16384": (3, 16_384, 5),
    "inner_70001": (2, LONG, 3),
    "65537_rows": (GRID, 3, 2),
    "65537_columns": (2, 3, GRID),
    "one_row_by_a_wide_matrix": (1, 256, 1024),
    "whole_tiles": (64, 256, 128),
    "whole_tiles_of_256": (256, 768, 512),
    "tiles_less_one": (255, 511, 767),
    "tiles_and_one": (257, 513, 769),
    _MIDDLING: (48, 80, 112),
}


def products(is_batched: bool = False, has_bias: bool = False, is_linear: bool = False) -> Table:
    """Two factors, and perhaps a bias of one row. For `is_linear` the second factor is stored transposed."""

    def make(rows: int, inner: int, columns: int, count: int = 1) -> tuple[torch.Tensor, ...]:
        batch, second = (count,) if is_batched else (), (columns, inner) if is_linear else (inner, columns)
        factors = torch.randn(*batch, rows, inner), torch.randn(*batch, *second)
        return (*factors, torch.randn(columns)) if has_bias else factors

    batches = {"batch_of_65537": (2, 3, 4, GRID), "batch_of_tiles": (64, 128, 32, 5)}
    shapes = _PRODUCTS | (batches if is_batched else {"four_million": (2053, 8, 2051)})
    return table(make, shapes, has_operands=True) | in_half_types(make, 3, HALF_SUM, 2)


def _heads(batch: int, queries: int, keys: int, width: int) -> tuple[torch.Tensor, ...]:
    query, key, value = (torch.randn(batch, 1 if batch > 1 else 2, count, width) for count in (queries, keys, keys))
    # The last query looks mostly at the last key.
    key[..., -1, :] = query[..., -1, :] * (1 + 24 / width)
    return query, key, value


#: The batch, the queries, the keys, and the width of a head.
_HEADS = {
    "161_keys": (1, 5, 161, 16),
    "1031_keys": (1, 5, 1031, 16),
    "one_query_and_70001_keys": (1, 1, LONG, 4),
    "1031_queries_and_1033_keys": (1, 1031, 1033, 8),
    "batch_of_65537": (GRID, 2, 3, 2),
    "heads_of_256": (1, 16, 48, 256),
    "heads_of_129": (1, 17, 33, 129),
    "whole_tiles": (1, 256, 512, 128),
    "tiles_less_one": (1, 255, 511, 64),
    "tiles_and_one": (1, 257, 513, 32),
    _MIDDLING: (1, 48, 80, 16),
}
#: (query, key, value)
ATTENTION = table(_heads, _HEADS, has_operands=True) | in_half_types(_heads, 1, 3, HALF_SUM, 8)

#: The batch and the channels, and then three extents of which a lower rank takes the last ones. 0 is the least.
_IMAGES = {
    "batch_of_65537": (GRID, 1, 0, 0, 0),
    "1031_channels": (2, 1031, 0, 3, 5),
    "70001_wide": (1, 1, 0, 0, LONG),
    "planes_past_16_bits": (1, 1, 0, 259, 263),
    "whole_tiles": (1, 256, 0, 16, 32),
    "wide_whole_tiles": (2, 16, 0, 8, 256),
    "tiles_less_one": (1, 63, 0, 7, 127),
    "tiles_and_one": (1, 65, 0, 9, 129),
    _MIDDLING: (1, 16, 0, 16, 48),
}


def _of_rank(shapes: Shapes, rank: int, least: int) -> dict[str, tuple[int, ...]]:
    return {name: (*shape[:-3], *(size or least for size in shape[-rank:])) for name, shape in shapes.items()}


def images(
    rank: int, others: Callable[[torch.Tensor], Sequence[Any]] | None = None, least: int = 2, millions: bool = False
) -> Table:
    """An input of [batch, channel, ...], and what `others` makes to go with it."""

    def make(*shape: int) -> tuple[Any, ...]:
        x = last_decides(*shape)
        return x, *(others(x) if others else ())

    shapes = _of_rank(_IMAGES | ({"four_million": (1, 4, 0, 1031, 1021)} if millions else {}), rank, least)
    if rank == 1:
        del shapes["planes_past_16_bits"]
    cases = table(make, shapes, has_operands=others is not None)

    def channels_last() -> tuple[Any, ...]:
        x, *rest = cases["whole_tiles"]()
        return x.movedim(1, -1).contiguous().movedim(-1, 1), *rest

    return cases | {"whole_tiles_in_channels_last": channels_last}


def bins(x: torch.Tensor) -> tuple[int, ...]:
    """An output size for adaptive pooling. Exporters unroll windows of uneven length, so only short ones are uneven."""
    if x.shape[2:].numel() < 64:
        return (3,) * (x.dim() - 2)
    return tuple(max(count for count in range(1, 8) if size % count == 0) for size in x.shape[2:])


def planes(rank: int, others: Callable[[torch.Tensor], Sequence[Any]] = lambda _: ()) -> Table:
    """As `images`, for an op that sums each whole plane."""

    def make(*extent: int) -> tuple[Any, ...]:
        x = last_decides(1, 4, *extent)
        return x, *others(x)

    extent = [(16_384,), (64, 256), (4, 64, 64)][rank - 1]
    return table(make, {"planes_of_16384": extent}) | in_half_types(make, *extent)


#: The batch, the channels and the filters, and then three extents.
_CONVOLUTIONS = {
    "batch_of_65537": (GRID, 1, 2, 0, 0, 2),
    "2051_channels": (1, 2051, 3, 0, 3, 4),
    "1031_filters": (1, 2, 1031, 0, 3, 4),
    "70001_wide": (1, 1, 2, 0, 0, LONG),
    "planes_past_16_bits": (1, 1, 2, 0, 259, 263),
    "whole_tiles": (1, 256, 128, 0, 8, 16),
    "wide_whole_tiles": (2, 16, 32, 0, 4, 256),
    "tiles_less_one": (1, 63, 127, 0, 2, 127),
    "tiles_and_one": (1, 65, 129, 0, 2, 129),
    _MIDDLING: (1, 16, 32, 0, 8, 48),
}


def convolutions(rank: int, is_transposed: bool = False, millions: bool = False) -> Table:
    """(input, weight, bias), for a padding of 1."""

    def make(batch: int, channels: int, filters: int, *extent: int) -> tuple[torch.Tensor, ...]:
        weight = torch.randn(*((channels, filters) if is_transposed else (filters, channels)), *[3] * rank)
        return torch.randn(batch, channels, *extent), weight, torch.randn(filters)

    shapes = _of_rank(_CONVOLUTIONS | ({"four_million": (1, 1, 4, 0, 1031, 1021)} if millions else {}), rank, 1)
    if rank == 1:
        del shapes["planes_past_16_bits"]
    return table(make, shapes, has_operands=True) | in_half_types(make, 1, HALF_SUM // 3**rank, 2, *[3] * rank)


def positions(size: int, count: int) -> torch.Tensor:
    """Distinct indices from all over the range. The last is the largest."""
    return torch.cat([torch.randperm(size - 1)[: count - 1], torch.tensor([size - 1])])


#: The size of the indexed dimension, the number of indices, and the size of the other dimension.
_INDEXED = {
    "vocabulary_of_250003": (250_003, 19, 2),
    "70001_indices": (LONG + 2, LONG, 2),
    "70001_wide": (3, 2, LONG),
    "whole_tiles": (512, 256, 256),
    "tiles_less_one": (259, 255, 511),
    "tiles_and_one": (259, 257, 513),
    _MIDDLING: (48, 32, 80),
}


def indexed(has_source: bool = False, millions: bool = False) -> Table:
    """A matrix, indices of its rows, and perhaps one new row for each."""

    def make(size: int, count: int, width: int) -> tuple[torch.Tensor, ...]:
        x, index = torch.randn(size, width), positions(size, count)
        return (x, index, torch.randn(count, width)) if has_source else (x, index)

    return table(make, _INDEXED | ({"four_million": (4101, 4099, 1031)} if millions else {}), has_operands=True)


def gathered(has_source: bool = False) -> Table:
    """A matrix, indices into each of its rows, and perhaps one new element for each."""

    def make(size: int, count: int, rows: int) -> tuple[torch.Tensor, ...]:
        x, index = torch.randn(rows, size), (positions(size, count) - torch.arange(rows)[:, None]) % size
        return (x, index, torch.randn(rows, count)) if has_source else (x, index)

    return table(make, _INDEXED, has_operands=True)


def colliding(*shape: int) -> tuple[torch.Tensor, ...]:
    """As `indexed` or `gathered` with a source of this shape, where thousands of indices name one place."""
    return torch.randn(3, *shape[1:]), torch.randint(3, shape[:1]), torch.randn(shape)


def _bags(size: int, count: int, width: int, length: int = 0) -> tuple[torch.Tensor, ...]:
    index = positions(size, count) if count <= size else torch.randint(size, (count,))
    return torch.randn(size, width), index, torch.arange(0, count, length or count // 7 + 1)


#: (table, indices, offsets)
BAGS = table(_bags, _INDEXED | {"bag_of_16384": (50, 16_384, 5, 16_384)}, True)
