"""Writes down the ops that PyTorch dispatches while it runs on real tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.weights import marked_meta


class Recorder(TorchDispatchMode):
    def __init__(self, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.builder = ProgramBuilder(len(inputs))
        #: The call that is under way, or that has raised.
        self.current: Node | None = None
        # Tensors hash by identity, and being keys keeps them alive.
        self.nodes = dict(zip(inputs, self.builder.inputs, strict=True))

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        return self.record(op, args, kwargs or {})

    def record(self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        operands = pytree.tree_map_only((torch.Tensor, torch.ScriptObject), self.node_of, (args, kwargs))
        self.current = node = self.builder.call(op, *operands)
        self.describe(node)
        result = op(*args, **kwargs)
        self.current = None
        if isinstance(result, torch.Tensor):
            self.nodes[result] = node
        elif isinstance(result, list | tuple):
            items = {index: item for index, item in enumerate(result) if isinstance(item, torch.Tensor)}
            self.nodes.update({item: self.builder.item(node, index) for index, item in items.items()})
        return result

    def describe(self, node: Node) -> None:
        """For a subclass to fill in the new node's `meta`."""

    def node_of(self, value: Any) -> Node:
        if torch.is_tensor(value) and value in self.nodes:
            return self.nodes[value]
        return self.builder.constant(value, marked_meta(value))
