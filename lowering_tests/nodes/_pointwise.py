"""Input tables that the elementwise, cast and factory nodes share."""

import functools

import torch

from lowering_tests import inputs
from lowering_tests.inputs import INF, NAN, TAIL, Table

Pair = tuple[torch.Tensor, torch.Tensor]


class WithScalar(torch.nn.Module):
    """The base of modules whose second operand is a Python number."""

    def __init__(self, scalar: float) -> None:
        super().__init__()
        self.scalar = scalar


class WithDtype(torch.nn.Module):
    """The base of modules whose one option is the result's type."""

    def __init__(self, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        self.dtype = dtype


def plain() -> torch.Tensor:
    return inputs.UNARY["ordinary"]()


def plain_pair() -> Pair:
    return inputs.BINARY["ordinary"]()


def between(low: float, high: float) -> torch.Tensor:
    return torch.empty(3, TAIL).uniform_(low, high)


def doubles(*shape: int) -> torch.Tensor:
    """Values that use all 53 bits."""
    return torch.randn(shape, dtype=torch.float64)


def around(*values: float) -> torch.Tensor:
    """Each value between its two float32 neighbours."""
    exact = torch.tensor(values, dtype=torch.float32)
    return torch.stack([exact.nextafter(exact - exact.abs()), exact, exact.nextafter(exact + exact.abs())])


def near(value: float) -> torch.Tensor:
    """Values from 1e-6 to 1e-2 away from `value`, on both sides."""
    distances = torch.logspace(-6, -2, 9)
    return value + torch.cat([-distances, distances])


def whole(low: int, high: int, dtype: torch.dtype = torch.int64) -> torch.Tensor:
    """Every integer from `low` to `high`."""
    return torch.arange(low, high + 1).to(dtype)


def extremes(dtype: torch.dtype) -> torch.Tensor:
    limits = torch.iinfo(dtype)
    middle = (limits.min + limits.max + 1) // 2
    return torch.tensor([limits.min, limits.min + 1, middle - 1, middle, middle + 1, limits.max], dtype=dtype)


def non_finite() -> torch.Tensor:
    return torch.tensor([NAN, INF, -1.5, NAN, -INF, 0.0, 2.0, NAN])


def all_pairs(values: torch.Tensor) -> Pair:
    """Two tensors that broadcast to every pair of `values`."""
    return values.unsqueeze(1).clone(), values.clone()


def uneven_division() -> Pair:
    """Dividends and divisors of both signs, with no quotient near a whole number."""
    divisors = between(0.5, 3) * torch.tensor([[1.0], [-1.0], [1.0]])
    return (torch.randint(-6, 6, divisors.shape) + between(0.2, 0.8)) * divisors, divisors


#: One float tensor. Each file adds an ordinary case within its op's domain.
UNARY: Table = {**inputs.without(inputs.UNARY, "ordinary"), "float64": lambda: doubles(TAIL)}
#: For an op that takes integers to the default float.
UNARY_TO_FLOAT: Table = {**UNARY, "integers": lambda: whole(-4, 9)}
#: For an op that keeps an integer type.
UNARY_INTEGERS: Table = {
    "int8_extremes": lambda: extremes(torch.int8),
    "uint8": lambda: extremes(torch.uint8),
    "int32_past_2_24": lambda: inputs.past(24, TAIL).int(),
    "int64_past_2_53": lambda: inputs.past(53, TAIL),
}
ROUNDING: Table = {
    **UNARY,
    **inputs.only(UNARY_INTEGERS, "int32_past_2_24", "int64_past_2_53"),
    "beside_whole_numbers": lambda: around(-3, -1, 1, 2, 1024),
    "beside_halves": lambda: around(-2.5, -0.5, 0.5, 1.5, 2.5),
    "last_fractions": lambda: around(-(2**23) - 1, -(2**22) - 0.5, 2**22 + 1.5, 2**23 + 1),
    "float64_past_2_24": lambda: inputs.past(40, TAIL) + doubles(TAIL),
}
#: Results far below 1, which only a case of their own holds to their own precision.
NEGATIVE_TAIL: Table = {"negative_tail": lambda: torch.linspace(-60, -12, TAIL)}
#: Where approximations of the saturating functions change from one formula to the next.
SWEEP: Table = {"sweep": lambda: torch.linspace(-12, 12, 193)}
LOGARITHM: Table = {
    **UNARY_TO_FLOAT,
    "near_one": lambda: near(1),
    "all_magnitudes": lambda: torch.logspace(-37, 38, TAIL),
}

#: Two float tensors, without the ordinary case.
BINARY: Table = {**inputs.without(inputs.BINARY, "ordinary"), "float64": lambda: (doubles(TAIL), doubles(TAIL))}
ARITHMETIC: Table = {**BINARY, **inputs.BINARY_INTEGERS, **inputs.PROMOTION}
BOOLS: Table = {"bool": lambda: all_pairs(torch.tensor([False, True]))}
DIVISION: Table = {
    **ARITHMETIC,
    "inexact_multiples": lambda: (torch.tensor([[1.0], [-1.0], [6.0], [0.9]]), torch.tensor([0.1, -0.1, 0.2, 0.3])),
}
EXTREMUM: Table = {**ARITHMETIC, **BOOLS, "neighbours_past_2_53": lambda: all_pairs(whole(2**53, 2**53 + 2))}

#: A tensor and a Python number, which is never 0.
SCALARS: Table = {
    "float": lambda: (plain(), -1.7),
    "int": lambda: (plain(), 3),
    "integers_with_int": lambda: (whole(-7, 7, torch.int32), -3),
    "integers_with_float": lambda: (whole(-7, 7), 2.5),
    "uint8_stays_uint8": lambda: (extremes(torch.uint8), 100),
    "int_past_2_53": lambda: (inputs.past(55, TAIL), 2**53 + 1),
    "float64_keeps_its_digits": lambda: (doubles(TAIL), 0.1),
}
#: Two tensors and the factor of the second.
ALPHAS: Table = {
    "fraction": lambda: (*plain_pair(), -0.3),
    "integers": lambda: (inputs.past(53, TAIL), inputs.past(24, TAIL), 3),
    "zero_keeps_nan": lambda: (non_finite().roll(1), non_finite(), 0),
}
#: A tensor to write to, and an operand with no zero in it.
IN_PLACE: Table = {
    "broadcast": lambda: (plain(), torch.rand(TAIL) + 0.5),
    "strided_keeps_its_type": lambda: (inputs.sliced(4, 5), doubles(4, 5).abs().add(0.5).float().double()),
}

COMPARISON: Table = {
    **inputs.only(inputs.BINARY, "boundaries", "empty", "zero_dim"),
    **BOOLS,
    "broadcast": lambda: (inputs.ties(3, 1, 5), inputs.ties(4, 1)),
    "nan": lambda: (inputs.planted(NAN, TAIL), torch.stack([inputs.planted(NAN, TAIL).roll(1), torch.randn(TAIL)])),
    "non_finite_pairs": lambda: all_pairs(torch.tensor([-INF, -1.0, 3e38, INF, NAN])),
    "strided": lambda: (inputs.ties(5, 6).t(), inputs.ties(6, 11)[:, 1::2]),
    "float_neighbours": lambda: all_pairs(around(1e-20, 1, 3e7).flatten()),
    "float64_neighbours": lambda: all_pairs(1 + whole(-1, 1, torch.float64) * 1e-15),
    "int32_neighbours_past_2_24": lambda: all_pairs(whole(2**24, 2**24 + 2, torch.int32)),
    "int64_neighbours_past_2_53": lambda: all_pairs(whole(2**53, 2**53 + 2)),
    "int64_extremes": lambda: all_pairs(extremes(torch.int64)),
    "uint8": lambda: all_pairs(extremes(torch.uint8)),
    "uint8_with_int8": lambda: (extremes(torch.uint8).unsqueeze(1), extremes(torch.int8)),
    "int_with_float": lambda: (whole(-2, 2).unsqueeze(1), whole(-5, 5) / 2),
}
COMPARED_SCALARS: Table = {
    "float": lambda: (around(-1.5, 1.5), 1.5),
    "rounded_to_float32": lambda: (around(0.1), 0.1),
    "non_finite": lambda: (non_finite(), 0),
    "integers_with_float": lambda: (whole(-4, 4), -2.5),
    "uint8_with_positive_float": lambda: (extremes(torch.uint8), 127.5),
    "int_past_2_53": lambda: (whole(2**53, 2**53 + 2), 2**53 + 1),
}

#: Values that a cast to a narrower or an integer type would turn from true to false.
TRUTH: Table = {
    "fractions": lambda: torch.tensor([0.0, -0.0, 0.25, -0.5, 1e-30, 2.0]),
    "non_finite": non_finite,
    "integers": lambda: torch.tensor([0, 1, 2, -1, 256, 2**32, -(2**63)]),
    "float64": lambda: torch.tensor([0.0, 1e-300, -3.0], dtype=torch.float64),
}
LOGICAL: Table = {
    "fractions": lambda: all_pairs(TRUTH["fractions"]()),
    "non_finite": lambda: all_pairs(TRUTH["non_finite"]()),
    "integers": lambda: all_pairs(TRUTH["integers"]()),
    "float64": lambda: all_pairs(TRUTH["float64"]()),
    "ordinary": lambda: (inputs.booleans(5, TAIL), inputs.booleans(5, TAIL)),
    "mixed_types": lambda: (torch.tensor([[False], [True]]), TRUTH["fractions"]()),
    "strided": lambda: (inputs.booleans(5, 8).t(), inputs.booleans(8, 11)[:, 1::2]),
    "empty": lambda: (inputs.booleans(2, 0, 3), inputs.booleans(3)),
    "zero_dim": lambda: (torch.tensor(True), torch.tensor(False)),
}


def bits(*shape: int) -> torch.Tensor:
    return inputs.integers(torch.int32, *shape)


BITWISE: Table = {
    **BOOLS,
    **inputs.only(inputs.BINARY_INTEGERS, "signs", "uint8"),
    **inputs.only(inputs.PROMOTION, "uint8_with_int8"),
    "ordinary": lambda: (bits(3, TAIL), bits(3, TAIL)),
    "all_64_bits": lambda: (inputs.integers(torch.int64, TAIL), inputs.integers(torch.int64, TAIL)),
    "bool_with_int": lambda: (torch.tensor([[False], [True]]), whole(-3, 3)),
    "strided": lambda: (bits(5, 4).t(), bits(4, 11)[:, 1::2]),
    "empty": lambda: (bits(2, 0, 3), bits(3)),
    "zero_dim": lambda: (torch.tensor(12), torch.tensor(-6)),
}
BITWISE_SCALARS: Table = {
    "negative": lambda: (bits(TAIL), -6),
    "past_2_53": lambda: (inputs.integers(torch.int64, TAIL), 2**60 + 2**35 + 5),
    "bool_with_int": lambda: (torch.tensor([False, True]), 3),
}

#: For an op that hands its input on unchanged.
UNCHANGED: Table = {
    **inputs.moved(2, 3, 4, 5),
    **inputs.DEGENERATE,
    "float16": lambda: plain().half(),
    "float64": lambda: doubles(TAIL),
}

#: A tensor and the type to convert it to. Floats that become integers are in range, as the rest is undefined.
CASTS: Table = {
    "ordinary": lambda: (whole(-9, 9, torch.int32), torch.float32),
    "truncates_toward_zero": lambda: (around(-3, -1.5, -0.5, 0.5, 1, 2.5, 2.75), torch.int32),
    "float_to_int64_past_2_31": lambda: (torch.tensor([3e9, -5e12, 1e18]), torch.int64),
    "float_to_uint8": lambda: (torch.tensor([0.0, 0.9, 127.5, 128.0, 200.7, 255.0]), torch.uint8),
    "float_to_bool": lambda: (torch.cat([TRUTH["fractions"](), non_finite()]), torch.bool),
    "int_to_bool": lambda: (TRUTH["integers"](), torch.bool),
    "bool_to_float": lambda: (inputs.booleans(TAIL), torch.float32),
    "narrowing_wraps": lambda: (torch.tensor([-129, -1, 127, 128, 300, 2**40 + 5]), torch.int8),
    "uint8_widens_unsigned": lambda: (extremes(torch.uint8), torch.int32),
    "int32_widens_exactly": lambda: (inputs.past(24, TAIL).int(), torch.int64),
    "int64_to_float64": lambda: (inputs.past(40, TAIL), torch.float64),
    "half_ties_and_overflow": lambda: (torch.tensor([2049.0, 2051.0, -2051.0, 65519.0, 65520.0, -1e6]), torch.float16),
    "non_finite_widens": lambda: (non_finite(), torch.float64),
    "to_bfloat16": lambda: (plain(), torch.bfloat16),
    "float64_non_finite": lambda: (torch.cat([non_finite().double(), doubles(2).sign() * 1e300]), torch.float32),
    "strided": lambda: (inputs.sliced(4, 5).t(), torch.float64),
    "empty": lambda: (torch.randn(2, 0, 3), torch.int64),
    "zero_dim": lambda: (torch.tensor(-2.75), torch.int64),
}

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def every_float8(dtype: torch.dtype) -> torch.Tensor:
    return torch.arange(256, dtype=torch.uint8).view(dtype)


def _float8_casts(dtype: torch.dtype) -> Table:
    limits = torch.finfo(dtype)

    def halfway() -> torch.Tensor:
        values = every_float8(dtype)[:128].float()
        values = values[values.isfinite()]
        middles = around(*((values[1:] + values[:-1]) / 2).tolist())
        return torch.cat([middles, -middles])

    cases: Table = {
        "rounds_to_nearest": lambda: plain() * 8,
        "ties_go_to_even": halfway,
        "denormals": lambda: between(-1, 1) * limits.tiny,
        "past_the_largest": lambda: torch.tensor([[1.0], [-1.0]]) * torch.tensor([1, 1.03, 1.1, 1.3, 100]) * limits.max,
        "non_finite": non_finite,
        "from_bfloat16": lambda: (plain() * 8).bfloat16(),
    }
    name = str(dtype).partition("_")[2]
    return {f"{name}_{case}": functools.partial(lambda make: (make(), dtype), make) for case, make in cases.items()}


#: As `CASTS`.
FLOAT8_CASTS: Table = {**_float8_casts(E4M3), **_float8_casts(E5M2)}
#: The same, where a float8 tensor goes in or comes out.
FLOAT8_ENDS: Table = {
    **inputs.only(FLOAT8_CASTS, "e4m3fn_rounds_to_nearest", "e5m2_rounds_to_nearest"),
    "every_e4m3fn_widens": lambda: (every_float8(E4M3), torch.float32),
    "every_e5m2_widens": lambda: (every_float8(E5M2), torch.float16),
}

#: A tensor whose shape a factory takes, and the `dtype` argument.
TEMPLATES: Table = {
    "ordinary": lambda: (torch.randn(3, 4, 5), None),
    "dtype": lambda: (torch.randn(3, 5), torch.int32),
    "empty": lambda: (torch.randn(2, 0, 3), None),
    "zero_dim": lambda: (torch.randn(()), torch.float64),
}
#: The same for the `*_like` factories, which also take the tensor's type, and must not read its values.
LIKE_TEMPLATES: Table = {
    **TEMPLATES,
    "non_finite": lambda: (non_finite(), None),
    "keeps_int32": lambda: (whole(-3, 3, torch.int32), None),
    "keeps_float16": lambda: (plain().half(), None),
    "keeps_bool": lambda: (inputs.booleans(3, 5), None),
    "transposed": lambda: (inputs.transposed(3, 5), None),
}
#: A tensor and a number to fill it with.
FILLS: Table = {
    "ordinary": lambda: (torch.randn(3, TAIL), -1.7),
    "nan": lambda: (torch.randn(3, 5), NAN),
    "infinity": lambda: (torch.randn(3, 5), -INF),
    "over_non_finite": lambda: (non_finite(), 2),
    "truncated_for_integers": lambda: (whole(-3, 3, torch.int32), -2.75),
    "int_past_2_53": lambda: (whole(-3, 3), 2**53 + 1),
    "bool": lambda: (torch.tensor([False, True, False]), 0.5),
    "float16": lambda: (plain().half(), 0.1),
    "float64": lambda: (doubles(3, 5), 0.1),
    "strided": lambda: (inputs.sliced(4, 5), 3.0),
    "empty": lambda: (torch.randn(2, 0, 3), 1.0),
    "zero_dim": lambda: (torch.randn(()), 2.5),
}
#: One element, to be read as a Python number.
SINGLE_VALUES: Table = {
    "ordinary": lambda: torch.tensor(-7),
    "float": lambda: torch.tensor(-2.75),
    "float64": lambda: torch.tensor(2**24 + 1.1, dtype=torch.float64),
    "int64_past_2_53": lambda: torch.tensor(2**53 + 1),
    "two_dims_at_an_offset": lambda: whole(1, 6).view(2, 3)[1:, 2:],
}

POSITIVE_PERMUTED = inputs.permuted(inputs.uniform(1.1, 9))
FRACTIONS_PERMUTED = inputs.permuted(inputs.uniform(-0.9, 0.9))
COMPARED_OPERANDS = inputs.operands(inputs.ties, inputs.ties)
LOGICAL_OPERANDS = inputs.operands(inputs.booleans, inputs.booleans)
BITWISE_OPERANDS = inputs.operands(bits, bits)


def partly_finite(*shape: int) -> torch.Tensor:
    return non_finite()[torch.randint(8, shape)]


#: As `ALPHAS`. A backend that swaps the operands to broadcast or to convert them may scale the wrong one.
PAIRED_ALPHAS: Table = {
    "first_broadcasts": lambda: (torch.randn(5), torch.randn(3, 4, 5), -0.3),
    "second_is_zero_dim": lambda: (plain(), torch.tensor(1.75), 2.5),
    "fraction_of_integers": lambda: (torch.randn(3, 9), whole(-4, 4), 0.5),
}
#: Two tensors and a rounding mode.
PAIRED_ROUNDING: Table = {
    "floor_of_integers_by_zero_dim": lambda: (whole(-7, 7), torch.tensor(-3), "floor"),
    "trunc_of_zero_dim_by_floats": lambda: (torch.tensor(-7.25), torch.tensor([-3.0, -0.75, 0.5, 2.0]), "trunc"),
    "floor_of_transposed_int8": lambda: (inputs.integers(torch.int8, 5, 4).t(), whole(2, 6, torch.int8), "floor"),
    "trunc_of_floats_by_integers": lambda: (whole(-7, 7).unsqueeze(1) + 0.5, torch.tensor([-3, 2]), "trunc"),
}


def shift_counts(*shape: int) -> torch.Tensor:
    return torch.randint(32, shape, dtype=torch.int32)


def _every_shift(dtype: torch.dtype) -> Pair:
    return extremes(dtype).unsqueeze(1), whole(0, torch.iinfo(dtype).bits - 1, dtype)


#: Counts stay below the type's width, past which processors disagree.
SHIFTS: Table = {
    "ordinary": lambda: (bits(3, TAIL), shift_counts(3, TAIL)),
    "uint8": lambda: _every_shift(torch.uint8),
    "int8": lambda: _every_shift(torch.int8),
    "int64": lambda: _every_shift(torch.int64),
    "uint8_widens_first": lambda: (extremes(torch.uint8).unsqueeze(1), whole(0, 7, torch.int32)),
    "empty": lambda: (bits(2, 0, 3), shift_counts(3)),
    "zero_dim": lambda: (torch.tensor(-13), torch.tensor(2)),
}
SHIFT_SCALARS: Table = {
    "both_signs": lambda: (whole(-9, 9, torch.int32), 2),
    "packed_nibbles": lambda: (inputs.integers(torch.uint8, TAIL), 4),
    "past_32_bits": lambda: (inputs.integers(torch.int64, TAIL), 37),
}
