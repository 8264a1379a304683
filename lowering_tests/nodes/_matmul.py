"""Cases for matrix products. `batch` is the leading dimensions of both factors."""

import functools

import torch

from lowering_tests import inputs


def _zero_times_infinity(*batch: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A product that skips zeros misses the NaN."""
    a = torch.randn(*batch, 5, 7)
    a[..., 0, :] = 0
    return a, inputs.planted(inputs.INF, *batch, 7, 4)


def factors(*batch: int) -> inputs.Table:
    """Pairs whose product is [*batch, 5, 4]."""
    left, right = (*batch, 5, 7), (*batch, 7, 4)
    return {
        "nan": lambda: (inputs.planted(inputs.NAN, *left), torch.randn(right)),
        "infinity": lambda: _zero_times_infinity(*batch),
        "large_by_small": lambda: (torch.randn(left) * 1e20, torch.randn(right) * 1e-20),
        "transposed": lambda: (inputs.transposed(*left), inputs.transposed(*right)),
        "sliced_by_expanded": lambda: (inputs.sliced(*left), inputs.expanded(*right)),
        "long_inner": lambda: (torch.randn(*batch, 5, 515), torch.randn(*batch, 515, 4)),
        "empty_inner": lambda: (torch.randn(*batch, 5, 0), torch.randn(*batch, 0, 4)),
    }


def integer_factors(*batch: int) -> inputs.Table:
    left, right = (*batch, 5, 7), (*batch, 7, 4)
    return {
        "int8_wraps": lambda: (inputs.integers(torch.int8, *left), inputs.integers(torch.int8, *right)),
        "int32_past_2_24": lambda: (inputs.past(24, *left).int(), torch.randint(-9, 10, right).int()),
        "int64_past_2_53": lambda: (inputs.past(53, *left), torch.randint(-9, 10, right)),
    }


def shapes(*batch: int) -> inputs.Table:
    sizes = {"tails": (19, inputs.TAIL, 35), "one_row": (1, 7, 4), "no_rows": (0, 7, 4)}

    def pair(rows: int, inner: int, columns: int) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.randn(*batch, rows, inner), torch.randn(*batch, inner, columns)

    return {name: functools.partial(pair, *size) for name, size in sizes.items()}


def invalid_factors(*batch: int) -> inputs.Table:
    return {
        "inner_sizes_differ": lambda: (torch.randn(*batch, 5, 7), torch.randn(*batch, 6, 4)),
        "types_differ": lambda: (torch.randn(*batch, 5, 7), torch.ones(*batch, 7, 4, dtype=torch.int64)),
    }


#: For ops of the form `beta * bias + alpha * product`.
SCALES = {
    "alpha": {"alpha": -0.3},
    "beta": {"beta": 2.7},
    "zero_alpha": {"alpha": 0.0, "beta": 0.5},
}


def blocks(*batch: int) -> inputs.Table:
    """Pairs with every size just past a block of 16, 32, 64 or 256, and pairs whose strides differ."""

    def pair(rows: int, inner: int, columns: int) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.randn(*batch, rows, inner), torch.randn(*batch, inner, columns)

    return {
        "inner_17": lambda: pair(33, 17, 65),
        "inner_33": lambda: pair(65, 33, 17),
        "inner_65": lambda: pair(3, 65, 257),
        "inner_257": lambda: pair(17, 257, 33),
        "one_output": lambda: (torch.randn(*[1] * len(batch), 1, 33), torch.randn(*[1] * len(batch), 33, 1)),
        # Square, so that a mix-up of rows and columns still has the right shape. BLAS takes both layouts uncopied.
        "transposed_by_rows_with_gaps": lambda: (torch.randn(*batch, 7, 7).mT, torch.randn(*batch, 7, 12)[..., 2:9]),
        "contiguous_by_transposed": lambda: (torch.randn(*batch, 7, 7), torch.randn(*batch, 7, 7).mT),
    }


#: For the ops that broadcast their batches.
BATCHES: inputs.Table = {
    "rank_5": lambda: (torch.randn(2, 1, 3, 5, 7), torch.randn(4, 1, 7, 2)),
    "rank_6": lambda: (torch.randn(2, 1, 3, 1, 5, 7), torch.randn(1, 4, 1, 2, 7, 3)),
    "channels_last": lambda: (inputs.channels_last(2, 3, 5, 7), torch.randn(2, 3, 7, 4)),
}

#: The shape of a bias for a product of [5, 4], with scales. A bias of one row is what backends fuse.
PAIRED_SCALES = {
    "alpha_alone_with_row": {"shape": (4,), "alpha": -0.3},
    "zero_beta_with_column": {"shape": (5, 1), "beta": 0},
    "zero_alpha_with_row": {"shape": (4,), "alpha": 0, "beta": -2.0},
}
