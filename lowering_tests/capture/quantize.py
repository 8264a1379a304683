"""Quantizes an exported program to int8 with PT2E."""

import importlib.util
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils import _pytree as pytree

from lowering_tests.capture.export import from_unlifted, quiet
from lowering_tests.common import internals
from lowering_tests.errors import CaptureError, UsageError, summarize
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.program import Program


@dataclass
class Recipe:
    scheme: str
    #: Makes the vendor's quantizer, or gives None for the default one.
    vendors: Callable[[], Any] = lambda: None
    #: Whether weights are stored in int8, or stay floats with a `quantize` node behind them.
    folds_weights: bool = True

    def __post_init__(self) -> None:
        if importlib.util.find_spec("torchao") is None:
            raise UsageError('--quantize needs torchao: pip install ".[quantize]" in a checkout of lowering_tests')
        with quiet():
            internals.require(internals.INT8)

    def quantizer(self) -> Any:
        with quiet():
            return self.vendors() or default_quantizer(self.scheme)


def default_quantizer(scheme: str) -> Any:
    """torchao's own copy of XNNPACK's. It is the only one there that is not made for one processor."""
    from torchao.testing.pt2e._xnnpack_quantizer import XNNPACKQuantizer, get_symmetric_quantization_config

    config = get_symmetric_quantization_config(is_per_channel=scheme != "per-tensor", is_dynamic=scheme == "dynamic")
    return XNNPACKQuantizer().set_global(config)


def quantize(
    exported: torch.export.ExportedProgram, input_sets: Sequence[Sequence[torch.Tensor]], recipe: Recipe
) -> Program | None:
    """Calibrated on all the inputs. None if the quantizer takes none of the ops."""
    quantizer = recipe.quantizer()
    with quiet(), warnings.catch_warnings(action="ignore"), torch.no_grad():
        from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

        try:
            prepared = prepare_pt2e(_own_copy(exported), quantizer)
            if not prepared.graph.find_nodes(op="call_module"):
                return None
            for inputs in input_sets:
                torch.fx.Interpreter(prepared).run(*_arguments(prepared, inputs), enable_io_processing=False)
            program = from_unlifted(convert_pt2e(prepared, fold_quantize=recipe.folds_weights))
        except Exception as error:
            raise CaptureError(f"{type(quantizer).__name__} cannot quantize it: {summarize(error, 300)}") from None
    return program if is_int8(program) else None


def _own_copy(exported: torch.export.ExportedProgram) -> GraphModule:
    """Calibration runs the module, and folding a batch norm rewrites weights."""
    module = exported.module(check_guards=False)
    for part in module.modules():
        for store in (part._parameters, part._buffers):
            store.update(pytree.tree_map_only(torch.Tensor, _cloned, dict(store)))
    # XNNPACK's quantizer makes a float32 tensor of each number in an `add` or a `mul`, even among positions.
    for op in (torch.ops.aten.add, torch.ops.aten.mul):
        for node in module.graph.find_nodes(op="call_function", target=op.Tensor):
            if node.meta["val"].dtype != torch.float32 and not isinstance(node.args[1], Node) and not node.kwargs:
                node.target = op.Scalar
    module.recompile()
    return module


def _cloned(weight: torch.Tensor) -> torch.Tensor:
    copy = weight.detach().clone()
    return torch.nn.Parameter(copy, weight.requires_grad) if isinstance(weight, torch.nn.Parameter) else copy


def _arguments(module: GraphModule, tensors: Sequence[torch.Tensor]) -> list[Any]:
    remaining = iter(tensors)

    def argument(node: Node) -> Any:
        return next(remaining).clone() if torch.is_tensor(node.meta.get("val")) else node.meta.get("val")

    return list(map(argument, module.graph.find_nodes(op="placeholder")))
