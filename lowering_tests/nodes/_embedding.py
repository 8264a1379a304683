"""Cases for bags of embeddings."""

import torch

from lowering_tests import inputs

#: In the order of the numbers that ATen gives them.
MODES = "sum", "mean", "max"
ROWS = 10


def indices() -> torch.Tensor:
    """With repeats, and with the table's first and last row."""
    return torch.tensor([9, 2, 2, 0, 5, 2, 7, 9, 1, 4, 2])


def offsets() -> torch.Tensor:
    """The second bag is empty, and the fourth holds only row 2."""
    return torch.tensor([0, 3, 3, 5, 6])


def bags(width: int = 19) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return torch.randn(ROWS, width), indices(), offsets()


BAGS: inputs.Table = {
    "negative_values": lambda: (-1 - torch.rand(ROWS, 5), indices(), offsets()),
    "infinity": lambda: (inputs.planted(inputs.INF, ROWS, 5), indices(), offsets()),
    "strided_table": lambda: (inputs.transposed(ROWS, 5), indices(), offsets()),
    "int32_indices": lambda: (torch.randn(ROWS, 5), indices().int(), offsets().int()),
    "last_bag_empty": lambda: (torch.randn(ROWS, 5), indices(), torch.tensor([0, 4, 11])),
}

INVALID_BAGS: inputs.Table = {
    "index_past_table": lambda: (torch.randn(ROWS - 1, 5), indices(), offsets()),
    "offset_past_indices": lambda: (torch.randn(ROWS, 5), indices(), torch.tensor([0, 3, 20])),
}
