"""Compile-time help from PyTorch: its shape checks, and its decompositions for ops that have no kernel here."""

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses import fake_tensor

from lowering_tests.backends.base import dynamic_dims
from lowering_tests.backends.interpreter.registry import KERNELS, QUANTIZED_KERNELS, find_kernel
from lowering_tests.errors import Unsupported, summarize
from lowering_tests.graph.branches import COND
from lowering_tests.graph.decompose import decompose

_NEEDS_DATA = (
    fake_tensor.DataDependentOutputException,
    fake_tensor.DynamicOutputShapeException,
    fake_tensor.UnsupportedFakeTensorException,
    fake_tensor.UnsupportedOperatorException,
)


def check_shapes(graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> None:
    """Raises on a call that PyTorch's shape functions reject. Nodes that arrive with a shape have passed them."""
    if all("val" in node.meta for node in graph.graph.nodes if node.op == "call_function"):
        return
    if graph.graph.find_nodes(op="call_function", target=COND):
        return
    if any(node.meta["val"].is_quantized for node in graph.graph.nodes if torch.is_tensor(node.meta.get("val"))):
        return
    try:
        with fake_tensor.FakeTensorMode(allow_non_fake_inputs=True) as mode:
            torch.fx.Interpreter(graph).run(*map(mode.from_tensor, example_inputs))
    except _NEEDS_DATA:
        return  # The kernels check what depends on values.
    except TypeError as error:
        # Some shape functions of torch 2.9 trip over the message with which they reject a call.
        raise RuntimeError(f"PyTorch's shape check fails: {error}") from error


def _lacks_kernel(op: Any) -> bool:
    tables = KERNELS, QUANTIZED_KERNELS
    return isinstance(op, torch._ops.OpOverload) and not any(find_kernel(op, table) for table in tables)


def _decomposition(op: torch._ops.OpOverload) -> Callable[..., Any] | None:
    if not _lacks_kernel(op):
        return None
    if op._can_decompose():
        return op.decompose
    return torch._decomp.decomposition_table.get(op)


def expand_composites(graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> torch.fx.GraphModule:
    """`graph` with only ops that have kernels. Raises `Unsupported` if there is no such form."""
    lacking = {node.target for node in graph.graph.nodes if _lacks_kernel(node.target)}
    if not lacking:
        return graph
    names = ", ".join(sorted(map(str, lacking)))
    if any(dynamic_dims(graph)):
        raise Unsupported(f"the Interpreter has no kernel for {names}, and a decomposition would fix the sizes")
    try:
        graph = decompose(graph, example_inputs, _decomposition)
    except Exception as error:
        raise Unsupported(f"the Interpreter has no kernel for {names}: {summarize(error, 200)}") from error
    if remaining := {str(node.target) for node in graph.graph.nodes if _lacks_kernel(node.target)}:
        raise Unsupported(f"the Interpreter has no kernel for {', '.join(sorted(remaining))}")
    return graph
