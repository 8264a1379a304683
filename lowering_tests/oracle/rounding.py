"""How far a right kernel's rounding can move one call: not at all, once, or many times over."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node

from lowering_tests.common.opnames import SHAPE_OPS
from lowering_tests.graph.aliasing import written_arguments
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Values, resolve
from lowering_tests.graph.schema import bound_arguments, is_in_place, op_name
from lowering_tests.graph.tensors import is_float8, tensors_in
from lowering_tests.oracle.precision import Precision

# Half types get fewer units: their kernels compute in float32 and round once, and each unit is large.
_UNITS = {torch.float16: 4, torch.bfloat16: 2}
_DEFAULT_UNITS = 16
_GATE_RANGE = 20
# Up to this many terms, the budget covers every order of summation as it is.
_SHORT_SUM = 64
# How many of an operand's elements are looked at for repeats.
_SAMPLE = 2**16
# Winograd's F(4x4, 3x3) rounds relative to the largest values of a tile, and its transforms magnify that so much.
_WINOGRAD_UNITS = 6
_WINOGRAD_REACH = 7
# The budget multiplies this by 16, which covers the roundings of a scale, a product and a difference.
_PLACE_UNITS = 0.25


class Noise(NamedTuple):
    """Relative errors that a right implementation of a node may make."""

    #: In each operand.
    operands: dict[Node, float]
    result: float
    #: The part of `result` that a long sum adds.
    drift: float


def rounding_unit(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).eps / 2


def units(dtype: torch.dtype) -> int:
    """How many rounding units of error a result of this type may have."""
    return 1 if is_float8(dtype) else _UNITS.get(dtype, _DEFAULT_UNITS)


def is_half(dtype: torch.dtype) -> bool:
    return dtype in _UNITS


def is_inexact(value: Any) -> bool:
    return isinstance(value, Tensor) and (value.is_floating_point() or value.is_complex())


def produced(node: Node, result: Any, values: Values) -> Iterator[Tensor]:
    """The tensors in `result`. An op that returns nothing, as `_foreach_add_` does, produces those that it writes."""
    return tensors_in([values[each] for each in written_arguments(node)] if result is None else result)


def result_dtype(node: Node, eager: Values) -> torch.dtype | None:
    """The type of the node's first float result."""
    return next((tensor.dtype for tensor in produced(node, eager[node], eager) if is_inexact(tensor)), None)


def rounds(node: Node, eager: Values) -> bool:
    """Whether two right implementations may give different floats. Casts are settled apart."""
    if not op_name(node) or result_dtype(node, eager) is None:
        return False
    to_decimals = op_name(node) == "aten::round" and bool(node.kwargs)
    return to_decimals or not facts(node).exact or not isinstance(node.target, OpOverload)


def may_jump(node: Node, eager: Values) -> bool:
    """Whether a tiny change of a float input may change the result by a lot."""
    rounds = facts(node).jumps or node.kwargs.get("rounding_mode")
    if rounds or op_name(node).startswith(("prim::", "aten::fake_quant")):
        return True
    if op_name(node) in SHAPE_OPS - {"aten::item"} or facts(node).int8:
        return False
    takes_floats = any(is_inexact(tensor) for source in node.all_input_nodes for tensor in tensors_in(eager[source]))
    results = list(tensors_in(eager[node]))
    return takes_floats and (isinstance(eager[node], int) or not all(map(is_inexact, results)))


def narrows(node: Node, eager: Values) -> bool:
    """Whether the node is a cast that drops digits."""
    if not facts(node).casts or (target := result_dtype(node, eager)) is None:
        return False
    source = eager.get(node.args[1] if op_name(node) == "aten::copy" else node.args[0])  # type: ignore[arg-type]
    if not is_inexact(source):
        return target != torch.float64
    # One float8 type has more digits, and the other more range.
    return source.dtype != target and (is_float8(target) or rounding_unit(source.dtype) < rounding_unit(target))  # type: ignore[union-attr]


def noise(node: Node, eager: Values, is_alone: bool, precision: Precision) -> Noise:
    """`is_alone` says that nothing else in the graph rounds, so that there is nothing to regroup the node with."""
    dtype, known = result_dtype(node, eager), facts(node)
    assert dtype is not None
    unit, terms = rounding_unit(dtype), _terms(node, eager)
    operands = [each for source in node.all_input_nodes for each in tensors_in(eager[source]) if is_inexact(each)]
    if precision.covers(dtype):
        return _noise_in(precision.digits, node, terms, _bias_of_repeats(operands, terms))
    # A plain loop over n terms is a right sum, and drifts by the root of n. Half types accumulate in float32.
    growth = max(1.0, math.sqrt(terms / _SHORT_SUM), _bias_of_repeats(operands, terms))
    summed = min(unit, rounding_unit(torch.float32)) * growth * _DEFAULT_UNITS / units(dtype)
    result = max(unit, summed, rounding_unit(torch.float32) * known.has_float32_constant)
    sizes = dict.fromkeys(node.all_input_nodes, result)
    if is_alone and known.rounds_once and not node.kwargs:
        sizes = {}
    elif (is_half(dtype) or is_float8(dtype)) and not known.staged and (terms > 1 or _is_one_function(node, operands)):
        # The operands are exact in their type, and meet in float32.
        arguments = bound_arguments(node)
        sizes = {each: result if each in map(arguments.get, known.addends) else summed for each in sizes}
    return Noise(sizes, result, result - unit)


def _noise_in(dtype: torch.dtype, node: Node, terms: float, bias: float) -> Noise:
    """In a declared precision every operand is rounded, and so is each step of a sum."""
    unit = rounding_unit(dtype)
    size = unit * max(1.0, math.sqrt(terms / 2) / units(dtype), bias * _DEFAULT_UNITS / units(dtype))
    return Noise(dict.fromkeys(node.all_input_nodes, size), size, size - unit)


def _is_one_function(node: Node, operands: Sequence[Tensor]) -> bool:
    """Unlike `lerp` or `addcmul`, which right backends spell as several ops that each round."""
    return torch.Tag.pointwise in getattr(node.target, "tags", ()) and (len(operands) == 1 or facts(node).jumps)


def _bias_of_repeats(operands: Sequence[Tensor], terms: float) -> float:
    """In rounding units. Equal terms all round the same way, so a loop over them drifts by their number."""
    if terms <= _SHORT_SUM:
        return 0.0
    repeats, exact = terms, True
    for operand in operands:
        sample = (
            operand.to_dense().flatten()[:_SAMPLE].to(torch.complex128 if operand.is_complex() else torch.float64).abs()
        )
        sample = sample[(sample != 0) & sample.isfinite()]
        if len(sample) > 1:
            repeats = min(repeats, len(sample) / len(sample.unique()))
            # Small whole numbers, say, add up with no rounding at all.
            last_place = (
                2
                * rounding_unit(torch.float32 if is_float8(operand.dtype) else operand.dtype)
                * 2 ** (terms * sample.max()).log2().floor()
            )
            exact = exact and not (sample / last_place).frac().any()
    # The budget multiplies this by 32, which makes it the bound of half a unit per term.
    return 0.0 if exact or repeats < 2 else math.sqrt(terms * repeats) / 64


def absolute_error(node: Node, eager: Values) -> Tensor | None:
    """An error of the result that does not shrink with the element, as a multiple of the float32 rounding unit."""
    if not isinstance(node.target, OpOverload) or is_in_place(node):
        return None
    if facts(node).gated:
        return _gate_error(node, eager)
    if facts(node).interpolates:
        return _resize_error(node, eager)
    return _winograd_error(node, eager) if "conv" in op_name(node) and torch.is_tensor(eager[node]) else None


def _gate_error(node: Node, eager: Values) -> Tensor:
    """For `x * gate(x)`, where the gate rounds near 1 as `1 + erf(x)` does."""
    factor = gate_input = eager[node.args[0]].double()  # type: ignore[index]
    if op_name(node) == "aten::glu":
        factor, gate_input = factor.chunk(2, bound_arguments(node)["dim"])
    # Far out, a right gate is exactly 0 or 1.
    return (factor.abs() / 2).nan_to_num(0.0, 0.0).where(gate_input.abs() < _GATE_RANGE, 0.0)


def _resize_error(node: Node, eager: Values) -> Tensor | None:
    """A sample's place rounds relative to its distance from the first element, and the slope there passes that on."""
    (given, *rest), keywords, result = resolve(node.args, eager), resolve(node.kwargs, eager), eager[node]
    if written_arguments(node) or not (given.is_floating_point() and given.numel() and result.numel()):
        return None
    given, is_backward = given.double().nan_to_num(0.0, 0.0, 0.0), op_name(node).endswith("_backward")
    # Backward, a weight that is off brings in so much of the gradient itself.
    image = node.target(given.abs(), *rest, **keywords).abs() * 2 if is_backward else given  # type: ignore[operator]
    largest_nearby = getattr(torch, f"max_pool{image.dim() - 2}d")
    error = torch.zeros_like(image)
    for dim in range(2, image.dim()):
        has_exact_places = math.log2(result.shape[dim] / given.shape[dim]).is_integer()
        if bound_arguments(node).get("align_corners") or not has_exact_places:
            slope = image if is_backward else image.diff(dim=dim, append=image.narrow(dim, -1, 1)).abs()
            places = torch.arange(1, image.shape[dim] + 1).reshape(-1, *[1] * (image.dim() - dim - 1))
            error += _PLACE_UNITS * places * largest_nearby(slope, 3, 1, 1)
    return error if is_backward else node.target(error, *rest, **keywords).abs()  # type: ignore[operator]


def _winograd_error(node: Node, eager: Values) -> Tensor | None:
    call, result = resolve(bound_arguments(node), eager), eager[node]
    weight, steps = call.get("weight"), [*call.get("stride", ()), *call.get("dilation", ())]
    if not torch.is_tensor(weight) or weight.shape[2:] != (3, 3) or set(steps) - {1} or not result.numel():
        return None
    magnitude = result.abs().double().nan_to_num(0.0, 0.0)
    return _WINOGRAD_UNITS * torch.max_pool2d(magnitude, _WINOGRAD_REACH, 1, _WINOGRAD_REACH // 2)


def _terms(node: Node, eager: Values) -> float:
    """About how many terms are summed into one result."""
    if not isinstance(node.target, OpOverload) or torch.Tag.pointwise in node.target.tags or is_in_place(node):
        return 1
    operands = [tensor for source in node.all_input_nodes for tensor in tensors_in(eager[source]) if tensor.dim()]
    result = next(produced(node, eager[node], eager))
    if not operands or not result.numel():
        return 1
    arguments = resolve(bound_arguments(node), eager)
    if count := facts(node).terms:
        return count(arguments)
    if isinstance(dim := arguments.get("dim"), int) and operands[0].shape == result.shape:
        return result.shape[dim]
    return operands[0].numel() / result.numel()
