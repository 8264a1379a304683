"""Compiles a graph to a list of NumPy kernel calls, and runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.fx.node import map_aggregate

from lowering_tests.backends.base import Backend, Compiled, marshalling
from lowering_tests.backends.interpreter import kernels  # noqa: F401 (registers them)
from lowering_tests.backends.interpreter.composites import check_shapes, expand_composites
from lowering_tests.backends.interpreter.quantized_values import QuantizedArray
from lowering_tests.backends.interpreter.registry import KERNELS, QUANTIZED_KERNELS, Kernel, find_kernel
from lowering_tests.backends.interpreter.tensors import to_array, to_constant, to_tensor
from lowering_tests.errors import Unsupported
from lowering_tests.graph.aliasing import aliased_arguments
from lowering_tests.graph.branches import COND
from lowering_tests.graph.schema import bound_arguments, op_name

_IGNORED_ARGUMENTS = {"device", "layout", "pin_memory", "non_blocking", "generator"}
_LAYOUT_MATTERS = "aten::as_strided", "aten::contiguous"


@dataclass
class _Step:
    node: torch.fx.Node
    kernel: Kernel | None
    quantized_kernel: Kernel | None
    args: Sequence[Any]
    kwargs: dict[str, Any]


class Interpreter(Backend):
    name = "interpreter"
    packages = ("scipy",)
    folds_constants = False
    takes_overlapping_inputs = True

    def compile(self, graph: torch.fx.GraphModule, example_inputs: list[torch.Tensor]) -> Compiled:
        check_shapes(graph, example_inputs)
        graph = expand_composites(graph, example_inputs)
        placeholders = graph.graph.find_nodes(op="placeholder")
        weights = {node: to_constant(getattr(graph, node.target)) for node in graph.graph.find_nodes(op="get_attr")}
        for node in graph.graph.find_nodes(op="call_function", target=COND):
            weights |= {branch: self._branch(weights[branch], node.args[3]) for branch in node.args[1:3]}
        steps = [_plan(node) for node in graph.graph.nodes if node.op == "call_function"]
        # What `as_strided` reads, and whether `contiguous` copies, go by the layout that eager has.
        follows_eager = any(op_name(step.node) in _LAYOUT_MATTERS for step in steps)
        outputs: Any = graph.graph.output_node().args[0]

        def run(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            with marshalling():
                values = weights | dict(zip(placeholders, map(to_constant, inputs), strict=True))
            with np.errstate(all="ignore"):
                for step in steps:
                    _execute(step, values)
                    if follows_eager and not aliased_arguments(step.node):
                        values[step.node] = _laid_out_as(step.node.meta.get("val"), values[step.node])
            with marshalling():
                return tuple(to_tensor(values[node]) for node in outputs)

        return run

    def _branch(self, graph: torch.fx.GraphModule, operands: Sequence[Any]) -> Callable[..., list[Any]]:
        values = [each.meta["val"] if isinstance(each, torch.fx.Node) else each for each in operands]
        examples = [torch.zeros_like(each, device="cpu") if torch.is_tensor(each) else each for each in values]
        compiled = Interpreter.compile(self, graph, examples)

        def run(*arrays: Any) -> list[Any]:
            with marshalling():
                tensors = (to_tensor(each) if isinstance(each, np.ndarray) else each for each in arrays)
                return list(map(to_array, compiled(*tensors)))

        return run


def _plan(node: torch.fx.Node) -> _Step:
    op: Any = node.target
    if op is COND:
        return _Step(node, _cond, _cond, node.args, {})
    if not isinstance(op, torch._ops.OpOverload):
        # `getitem`, or arithmetic on sizes.
        return _Step(node, op, op, node.args, dict(node.kwargs))
    args, kwargs = [], {}
    for argument, value in zip(op._schema.arguments, bound_arguments(node).values(), strict=True):
        if argument.name in _IGNORED_ARGUMENTS:
            continue
        if isinstance(value, int) and (length := getattr(argument, "N", None)):
            value = [value] * length
        if argument.kwarg_only:
            kwargs[argument.name] = map_aggregate(value, to_constant)
        else:
            args.append(map_aggregate(value, to_constant))
    return _Step(node, find_kernel(op, KERNELS), find_kernel(op, QUANTIZED_KERNELS), args, kwargs)


def _cond(predicate: Any, if_true: Kernel, if_false: Kernel, operands: Sequence[Any]) -> Any:
    return (if_true if predicate else if_false)(*operands)


def _execute(step: _Step, values: dict[torch.fx.Node, Any]) -> None:
    args = [_resolve(argument, values.__getitem__) for argument in step.args]
    kwargs = {name: _resolve(argument, values.__getitem__) for name, argument in step.kwargs.items()}
    first = args[0][0] if args and isinstance(args[0], list) and args[0] else next(iter(args), None)
    quantized = isinstance(first, QuantizedArray)
    kernel = step.quantized_kernel if quantized else step.kernel
    if kernel is None:
        raise Unsupported(f"the Interpreter has no {'quantized ' if quantized else ''}kernel for {step.node.target}")
    result = _as_arrays(kernel(*args, **kwargs))
    if getattr(kernel, "rebinds_first_argument", False):
        values.update({node: result for node, value in values.items() if value is first})
    values[step.node] = result


def _laid_out_as(eagers: Any, result: Any) -> Any:
    if isinstance(result, list) and isinstance(eagers, list | tuple):
        return list(map(_laid_out_as, eagers, result))
    if not (type(result) is np.ndarray and torch.is_tensor(eagers) and result.ndim == eagers.dim()):
        return result
    order = sorted(range(result.ndim), key=lambda dim: -eagers.stride()[dim])
    return result.transpose(order).copy().transpose(np.argsort(order).tolist())


def _resolve(argument: Any, value_of: Callable[[torch.fx.Node], Any]) -> Any:
    if isinstance(argument, list | tuple):
        return [_resolve(item, value_of) for item in argument]
    return value_of(argument) if isinstance(argument, torch.fx.Node) else argument


def _as_arrays(result: Any) -> Any:
    """NumPy hands back scalars where PyTorch has 0-d tensors."""
    if isinstance(result, list | tuple):
        return [_as_arrays(item) for item in result]
    return np.asarray(result) if isinstance(result, np.generic) else result
