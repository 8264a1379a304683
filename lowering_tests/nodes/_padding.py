"""Cases for padding that copies from the input. Amounts are for three axes, and a lower rank takes the first ones."""

import torch

from lowering_tests import inputs

_EXTENT = 4, 5, 11


def shape(rank: int) -> tuple[int, ...]:
    return 2, 3, *_EXTENT[-rank:]


def uneven(rank: int) -> tuple[int, ...]:
    return (3, 1, 2, 4, 1, 2)[: 2 * rank]


def amounts(rank: int) -> dict[str, tuple[tuple[int, ...]]]:
    table = {
        "from_nothing_to_nearly_the_size": (0, 10, 4, 0, 3, 3),
        "negative_crops": (-2, 3, 2, -1, -1, -1),
    }
    return {name: (values[: 2 * rank],) for name, values in table.items()}


def images(rank: int) -> inputs.Table:
    return {
        **inputs.without(inputs.moved(*shape(rank)), "ordinary", "transposed", "sliced", "bool"),
        "strided_unbatched": lambda: inputs.sliced(*shape(rank)[1:]),
        "empty_batch": lambda: torch.randn(0, *shape(rank)[1:]),
    }
