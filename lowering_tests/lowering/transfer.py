"""Carries tensors to a backend's device and back."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.graph.facts import facts
from lowering_tests.graph.schema import is_getitem
from lowering_tests.graph.tensors import cloned, copy_tensors, is_plain, share_memory


def copies_on(device: torch.device, tensors: Sequence[Tensor]) -> list[Tensor]:
    """With their strides, offsets and overlaps."""
    # PyTorch's compilers find the memory that inputs share through their common base.
    overlap = share_memory(tensors)
    if device.type == "cpu" and all(each.is_cpu for each in tensors):
        return copy_tensors(tensors, as_views=overlap)
    if overlap:
        return copy_tensors(tensors, lambda storage: storage.to(device, copy=True), as_views=True)
    return [_alone_on(device, each) for each in tensors]


def _alone_on(device: torch.device, tensor: Tensor) -> Tensor:
    """A dense one needs no view, which a new device may lack, and which a lazy one computes."""
    if (
        is_plain(tensor)
        and tensor.is_contiguous()
        and (not tensor.is_cpu or tensor.nbytes == tensor.untyped_storage().nbytes())
    ):
        return tensor.detach().to(device, copy=True)
    return copy_tensors([tensor], lambda storage: storage.to(device, copy=True))[0]


def copy_on_the_host(tensor: Tensor) -> Tensor:
    """A runtime may reuse its output buffers in the next call."""
    return cloned(tensor.detach()) if tensor.is_cpu else tensor.detach().cpu()


def as_on_the_cpu(node: Node, value: Tensor) -> Tensor:
    """A norm saves its statistics for its own backward kernel, and each device in a form of its own.

    CUDA keeps them in float32 for a half type, and gives them outside training too, where the CPU's are empty.
    """
    source: Any = node.args[0] if is_getitem(node) else None
    if not (isinstance(source, Node) and facts(source).saves_statistics and node.args[1] in (1, 2)):
        return value
    expected = node.meta["val"]
    if not expected.numel():
        return torch.empty(expected.shape, dtype=expected.dtype)
    return value.to(expected.dtype) if value.dtype == torch.float32 and expected.element_size() == 2 else value
