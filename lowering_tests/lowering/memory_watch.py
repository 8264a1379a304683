"""Watches whose memory a backend's results are in."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.graph.tensors import are_huge, identical
from lowering_tests.lowering.transfer import copy_on_the_host


class MemoryWatch:
    def __init__(self) -> None:
        #: Names of the outputs that shared memory with an input, though eager's do not.
        self.aliased: set[str] = set()
        #: Names of the inputs and outputs of one call that a later call changed.
        self.overwritten: set[str] = set()
        # Of the first call and the latest: each tensor as the backend left it, and a copy.
        self._held: list[list[tuple[Node, Tensor, Tensor]]] = []

    def after_call(self, inputs: Mapping[Node, Tensor], outputs: Mapping[Node, Any], eager: Mapping[Node, int]) -> None:
        """`eager` says which memory each node has in eager."""
        for held in self._held:
            self.overwritten.update(node.name for node, tensor, copy in held if not identical(tensor.cpu(), copy))
        tensors = {node: value for node, value in outputs.items() if isinstance(value, Tensor)}
        for node, output in tensors.items():
            owners = [source for source, tensor in inputs.items() if _lies_in(output, tensor)]
            if node in eager and any(eager.get(owner, eager[node]) != eager[node] for owner in owners):
                self.aliased.add(node.name)
        watched = [] if are_huge(inputs.values()) else [*inputs.items(), *tensors.items()]
        self._held[1:] = [[(node, tensor, copy_on_the_host(tensor)) for node, tensor in watched]]


def _lies_in(tensor: Tensor, other: Tensor) -> bool:
    """By address, since a tensor that comes back through NumPy or DLPack has a storage object of its own."""
    if not (tensor.numel() and tensor.layout == other.layout == torch.strided and tensor.device == other.device):
        return False
    # A lazy device's tensors have no memory to look at.
    if not (torch._C._has_storage(tensor) and tensor.data_ptr() and other.data_ptr()):
        return False
    storage = other.untyped_storage()
    return 0 <= tensor.data_ptr() - storage.data_ptr() < storage.nbytes()
