"""Traces a call that eager rejects. The tracer needs a result, so this records the ops up to the one that raises."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode

from lowering_tests.capture.subject import Subject
from lowering_tests.errors import CaptureError, summarize
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.program import Program


def first_result(builder: ProgramBuilder, node: Node) -> Node:
    """A tensor that a call would return, had it not raised."""
    results = node.target._schema.returns  # type: ignore[union-attr]
    several = len(results) > 1 or isinstance(results[0].type, torch.ListType)
    return builder.item(node, 0) if several else node


class _Recorder(TorchDispatchMode):
    def __init__(self, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()
        self.builder = ProgramBuilder(len(inputs))
        self.raised: Node | None = None
        # Tensors hash by identity, and being keys keeps them alive.
        self._nodes = dict(zip(inputs, self.builder.inputs, strict=True))

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        operands = pytree.tree_map_only(torch.Tensor, self._node_of, (args, kwargs))
        node = self.builder.call(op, *pytree.tree_map_only(torch.ScriptObject, self.builder.constant, operands))
        self.raised = node
        result = op(*args, **(kwargs or {}))
        self.raised = None
        if isinstance(result, torch.Tensor):
            self._nodes[result] = node
        elif isinstance(result, list | tuple):
            self._nodes.update({item: self.builder.item(node, index) for index, item in enumerate(result)})
        return result

    def _node_of(self, tensor: torch.Tensor) -> Node:
        return self._nodes[tensor] if tensor in self._nodes else self.builder.constant(tensor)


def trace_until_rejected(subject: Subject) -> Program:
    # In inference mode composite ops reach the recorder whole, under the names that the user wrote.
    with torch.inference_mode():
        scratch = subject.copy()
        recorder = _Recorder(scratch.tensors)
        try:
            with recorder:
                scratch.module(*scratch.args)
        except Exception as error:
            if recorder.raised is None:
                raise CaptureError(f"the call is rejected before it reaches an op: {summarize(error, 200)}") from error
    if recorder.raised is None:
        raise CaptureError("the traced call raised nothing")
    return recorder.builder.finish([first_result(recorder.builder, recorder.raised)])
