"""Cases that the view, indexing and reduction ops share, as tables for `utils.each`."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from lowering_tests import inputs
from lowering_tests.inputs import INF, NAN, TAIL, Table

#: Long enough for a blocked or parallel reduction to need several steps, and for float16 to stop counting.
LONG = 4099


def moved(*shape: int) -> Table:
    """The unusual inputs of an op that only moves elements."""
    return inputs.without(inputs.moved(*shape), "ordinary")


def with_source(shape: inputs.Shape, source_shape: inputs.Shape) -> Table:
    """Pairs of one kind, for an op that moves the elements of a source into a destination."""
    destinations, sources = moved(*shape), moved(*source_shape)

    def pair(name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return destinations[name](), sources[name]()

    return {name: functools.partial(pair, name) for name in destinations if name in sources}


def accumulated(shape: inputs.Shape, source_shape: inputs.Shape) -> Table:
    """Pairs for an op that adds a source into a destination."""
    return {
        **inputs.without(with_source(shape, source_shape), "non_finite", "int8"),
        "nan": lambda: (torch.randn(shape), inputs.planted(NAN, *source_shape)),
        "infinity": lambda: (torch.randn(shape), inputs.planted(INF, *source_shape)),
        "uint8_wraps": lambda: (inputs.integers(torch.uint8, *shape), inputs.integers(torch.uint8, *source_shape)),
    }


def distinct(size: int, dim: int, *shape: int) -> torch.Tensor:
    """Indices below `size` that do not repeat along `dim`, so that no element is written twice."""
    every_index = list(shape)
    every_index[dim] = size
    return torch.rand(every_index).argsort(dim).narrow(dim, 0, shape[dim]).contiguous()


def factors(*shape: int) -> torch.Tensor:
    """Values near 1 and -1, whose products stay in range."""
    return (0.75 + torch.rand(shape) / 2) * (2 * torch.randint(0, 2, shape) - 1)


def _mirrored(row: torch.Tensor) -> torch.Tensor:
    return torch.stack([row, -row])


def _factors_with(value: float) -> torch.Tensor:
    return factors(5, TAIL).where(inputs.planted(INF, 5, TAIL).isfinite(), value)


# The tables of rows are reduced along their last dimension.

FLOAT_ROWS: Table = {
    **inputs.special_values(5, TAIL),
    **inputs.layouts(5, TAIL),
    # A register's unused lanes must not count as zeros.
    "one_sign_per_row": lambda: _mirrored(torch.rand(TAIL) + 2),
    "large_mean": lambda: torch.randn(5, TAIL) + 1000,
    # The slope puts an extreme near the far end.
    "long_row": lambda: _mirrored(torch.randn(LONG) + torch.linspace(0, 8, LONG)),
    "no_rows": lambda: torch.randn(0, 3),
    "zero_dim": lambda: torch.randn(()),
}

MAGNITUDES = inputs.only(inputs.magnitudes(3, 9), "large", "small")

INTEGER_ROWS: Table = {
    "uint8_with_tail": lambda: torch.arange(10, 29, dtype=torch.uint8),
    "uint8_past_127": lambda: inputs.integers(torch.uint8, 3, TAIL),
    "int8_with_tail": lambda: _mirrored(torch.arange(50, 50 + TAIL, dtype=torch.int8)),
    "int32_past_2_24": lambda: _mirrored(2**30 + torch.randperm(TAIL)).int(),
    # The low 32 bits change sign halfway, so that they alone give another order.
    "int64_past_2_53": lambda: _mirrored(2**56 + 2**31 - 30 + torch.randperm(TAIL)),
}

SUMMED_ROWS: Table = {
    **FLOAT_ROWS,
    "empty_rows": lambda: torch.zeros(2, 0),
    "opposite_infinities": lambda: torch.tensor([[1.0, INF, 2.0, -INF, 3.0], [INF, 1.0, INF, 2.0, 3.0]]),
}

ORDERED_ROWS: Table = {
    **FLOAT_ROWS,
    **INTEGER_ROWS,
    "ties": lambda: inputs.ties(5, TAIL),
    # A search that starts from the largest finite number never finds these.
    "only_infinities": lambda: _mirrored(torch.full((5,), INF)),
    "integer_limits": lambda: torch.tensor([[0, -128, 127, -127, 5], [127, 1, -1, 126, -128]], dtype=torch.int8),
}

EXTREMUM_ROWS: Table = {**ORDERED_ROWS, "bool": lambda: torch.tensor([[0, 1, 0], [0, 0, 0], [1, 1, 1]]).bool()}

MULTIPLIED_ROWS: Table = {
    "nan": lambda: _factors_with(NAN),
    "infinity": lambda: _factors_with(INF),
    "zeros": lambda: _factors_with(0.0),
    "zero_times_infinity": lambda: torch.tensor([[2.0, 0.0, INF, 3.0], [-INF, 2.0, -1.0, 0.5]]),
    "magnitudes": lambda: torch.tensor([[3e15, -7e14, 1.5], [3e-15, 7e-14, -1.5]]),
    "strided": lambda: factors(TAIL, 6).t()[::2],
    "long_row": lambda: 1 + torch.randn(2, 515) / 64,
    "uint8_widens": lambda: torch.tensor([[200, 100, 50], [3, 255, 7]], dtype=torch.uint8),
    "int8_with_tail": lambda: _mirrored(torch.arange(19, dtype=torch.int8) % 3 + 1),
    "int64_past_2_53": lambda: _mirrored(torch.tensor([2**27 + 1, 2**27 + 3, 5])),
    "bool": lambda: torch.tensor([[True, True, True], [True, False, True]]),
    "empty_rows": lambda: torch.zeros(2, 0),
    "zero_dim": lambda: torch.randn(()),
}

SOFTMAX_ROWS: Table = {
    **inputs.without(FLOAT_ROWS, "one_sign_per_row"),
    "very_negative": lambda: torch.randn(3, TAIL) - 1000,
    # The exponentials of one row overflow and underflow, and no one shift suits all rows.
    "wide_spread": lambda: torch.linspace(-150, 150, 11) + torch.randn(3, 11) + torch.tensor([[-500], [0], [500]]),
    "masked_out_row": lambda: torch.tensor([[-INF, -INF, -INF], [-INF, 0.5, -INF], [1.0, 2.0, 3.0]]),
    "one_element_rows": lambda: torch.randn(3, 1),
}

#: (dim, keepdim) for a tensor of three dimensions.
ONE_DIM = {"first": (0, False), "middle_kept": (1, True), "negative": (-2, False)}
SEVERAL_DIMS = {
    "first": ([0], False),
    "negative_kept": ([-2], True),
    "apart_and_unordered": ([2, 0], True),
    "all_kept": ([0, 1, 2], True),
}

#: (input, dtype): `dtype` converts the elements before they are combined.
ACCUMULATOR_TYPES: Table = {
    "float_as_double": lambda: (factors(3, 9), torch.float64),
    "integers_as_float": lambda: (torch.randint(1, 9, (3, 5)), torch.float32),
    "floats_truncate_first": lambda: (torch.tensor([[1.75, 2.75, -3.5], [-1.5, -2.75, 4.5]]), torch.int32),
    "uint8_wraps": lambda: (torch.tensor([[201, 101, 51], [3, 255, 7]], dtype=torch.uint8), torch.uint8),
}

#: (dim, correction, keepdim) of a variance, for a tensor of shape (3, 4, 5).
CORRECTIONS = {
    "none": ([1], 0, False),
    "two_kept": ([-2], 2, True),
    "fractional": ([2, 0], 0.5, False),
    "all_dims": (None, 3, True),
    "no_freedom_left": ([0], 4, False),
}

SPREAD_ROWS: Table = {
    **inputs.without(SUMMED_ROWS, "one_sign_per_row", "negative_infinity", "opposite_infinities"),
    **MAGNITUDES,
    "constant": lambda: torch.full((2, 8), 3.0),
    "one_element_rows": lambda: torch.randn(3, 1),
}

#: (shape, diagonal) of a triangle.
TRIANGLES = {
    "above": ((4, 6), 2),
    "below": ((6, 4), -1),
    "past_the_last_column": ((3, 4), 7),
    "past_the_last_row": ((3, 4), -7),
    "empty": ((2, 0, 3), 0),
}

#: The `p` of a distance. Each has a code path of its own.
DISTANCE_ORDERS = {"zero": 0.0, "fractional": 0.5, "one": 1.0, "three": 3.0, "infinity": INF}


def negative_first(length: int) -> torch.Tensor:
    """A row of each sign, whose last element is the nearest to zero.

    The maximum of one and the minimum of the other change if the tail is dropped, or if it is padded with zeros.
    """
    return _mirrored(torch.cat([-2 - torch.rand(length - 1), torch.tensor([-1.5])]))


def lengths(rows: Callable[[int], torch.Tensor]) -> Table:
    """(input, dim) with one element past a block of 16, 32, 64 or 256. `rows` makes two rows of a given length."""

    def stacked(count: int, length: int) -> torch.Tensor:
        return torch.cat([rows(length) for _ in range(count // 2)])

    return {
        "17": lambda: (rows(17), 1),
        "33_in_columns": lambda: (stacked(18, 33).t().contiguous(), 0),
        "65": lambda: (stacked(6, 65), 1),
        "257_in_one_row": lambda: (rows(257)[0].clone(), 0),
        "19_in_channels_last": lambda: (stacked(30, 19).view(2, 3, 5, 19).movedim(-1, 1), 1),
    }


LENGTHS = lengths(negative_first)
#: For a minimum, whose lone row has to be the positive one.
POSITIVE_LENGTHS = lengths(lambda length: -negative_first(length))
MULTIPLIED_LENGTHS = lengths(lambda length: factors(2, length))


def only_the_last(length: int) -> torch.Tensor:
    """One row that is true in its last element only, and one that is false."""
    return torch.arange(length) == torch.tensor([[length - 1], [-1]])


#: (input, dim, keepdim, dtype), all at once.
PAIRED_TYPES: Table = {
    "kept_as_double": lambda: (factors(3, 4, 5), -3, True, torch.float64),
    "kept_half_as_float": lambda: ((factors(3, 4, 5) * 300).half(), 1, True, torch.float32),
}


def _scatter(dim: int, shape: inputs.Shape, index_shape: inputs.Shape, repeats: bool) -> tuple[Any, ...]:
    size = shape[dim]
    index = torch.randint(size, tuple(index_shape)) if repeats else distinct(size, dim, *index_shape)
    source = inputs.transposed(*(each + 1 for each in index_shape))
    return dim, torch.randn(shape), index, source


def scatters(repeats: bool) -> Table:
    """(dim, input, index, source): a negative dim, an index smaller than both others, and a transposed source."""
    return {
        "rank_5": functools.partial(_scatter, -4, (2, 5, 3, 2, 4), (2, 4, 2, 2, 3), repeats),
        "257_indices": functools.partial(_scatter, -2, (259, 3), (257, 2), repeats),
    }
