"""Cases for bags of embeddings."""

from functools import partial
from typing import Any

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


def bags() -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return torch.randn(ROWS, 19), indices(), offsets()


def _call(mode: str, weighted: bool = False, **changes: Any) -> dict[str, Any]:
    """The op's settings, and `tensors`: those of `bags`, unless `changes` has a function to make another."""
    usual = zip(("table", "indices", "offsets"), bags(), strict=True)
    tensors = [changes.pop(name)() if name in changes else tensor for name, tensor in usual]
    return {"tensors": tensors + [torch.randn(len(tensors[1]))] * weighted, "mode": mode, **changes}


def _offsets_with_last() -> torch.Tensor:
    return torch.tensor([0, 3, 3, 7, 11])


CALLS: inputs.Table = {
    **{mode: partial(_call, mode) for mode in MODES},
    **{f"{mode}_leaves_out_padding_idx": partial(_call, mode, padding_idx=2) for mode in MODES},
    **{
        f"{mode}_include_last_offset": partial(_call, mode, offsets=_offsets_with_last, include_last_offset=True)
        for mode in ("sum", "mean")
    },
    "per_sample_weights": partial(_call, "sum", weighted=True),
    "per_sample_weights_with_padding_idx": partial(_call, "sum", weighted=True, padding_idx=0),
    "nan": partial(_call, "sum", table=lambda: inputs.planted(inputs.NAN, ROWS, 5)),
    "infinity": partial(_call, "mean", table=lambda: inputs.planted(inputs.INF, ROWS, 5)),
    "max_of_negative_values": partial(_call, "max", table=lambda: -1 - torch.rand(ROWS, 5)),
    "strided_table": partial(_call, "sum", table=lambda: inputs.transposed(ROWS, 5)),
    "int32_indices": partial(_call, "mean", indices=lambda: indices().int(), offsets=lambda: offsets().int()),
    "last_bag_empty": partial(_call, "mean", offsets=_offsets_with_last),
}

INVALID_BAGS: inputs.Table = {
    "index_past_table": lambda: (torch.randn(ROWS - 1, 5), indices(), offsets()),
    "offset_past_indices": lambda: (torch.randn(ROWS, 5), indices(), torch.tensor([0, 3, 20])),
}
