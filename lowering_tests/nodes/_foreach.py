"""Cases for the `_foreach_*` ops. Each list holds three tensors, which a module takes as three arguments."""

import torch

from lowering_tests import inputs
from lowering_tests.inputs import INF, NAN, TAIL, Table

Tensors = tuple[torch.Tensor, ...]


def parameters(make: inputs.Maker = torch.randn) -> Tensors:
    """Of three ranks, as a model's are."""
    return make(3, TAIL), make(5), make(2, 3, 4)


def long_ones() -> Tensors:
    """A kernel that takes the whole list deals it out in chunks of up to 65,536 elements."""
    return torch.randn(70_001), torch.randn(256, 512), torch.randn(4097)


def _mixed_layouts() -> Tensors:
    return inputs.transposed(3, TAIL), inputs.sliced(5), inputs.channels_last(2, 3, 4)


#: One list each. A backend that joins the tensors into one buffer has to keep them apart.
LISTS: Table = {
    "equal_shapes": lambda: (torch.randn(17), torch.randn(17), torch.randn(17)),
    "one_is_long": lambda: (torch.randn(1), torch.randn(4099), torch.randn(33)),
    "empty_and_zero_dim": lambda: (torch.randn(2, 0), torch.randn(()), torch.randn(5)),
    "zero_dim_first": lambda: (torch.randn(()), torch.randn(5), torch.randn(1)),
    "non_finite": lambda: (inputs.planted(NAN, 9), torch.randn(9), inputs.planted(INF, 9)),
    "mixed_types": lambda: (torch.randn(9), torch.randn(9, dtype=torch.float64), torch.randn(9)),
    "mixed_layouts": _mixed_layouts,
}


def narrower(tensors: Tensors) -> Tensors:
    """As the first list, it does not decide the results' type."""
    return tuple(each.half() for each in tensors)


def like(tensors: Tensors, make: inputs.Maker = torch.randn) -> Tensors:
    """A contiguous list of the same shapes and types."""
    return tuple(make(each.numel()).view(each.shape).to(each.dtype) for each in tensors)
