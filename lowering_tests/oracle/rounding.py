"""How each op rounds: not at all, once, or many times over."""

import math
from typing import Any

import torch
from torch.fx import Node

from lowering_tests import opnames
from lowering_tests.graph.program import Values
from lowering_tests.graph.schema import bound_arguments, op_name
from lowering_tests.graph.tensors import tensors_in


def _names(text: str) -> frozenset[str]:
    return frozenset(map(opnames.canonical, text.split()))


#: Ops with one right result for given inputs, which no rounding error may move to a neighbour.
STEPS = _names("ceil floor round trunc fix sign sgn heaviside")
CASTS = _names("to _to_copy type_as copy")
_SELECTING = _names(
    "abs neg relu relu6 hardtanh clamp clamp_min clamp_max threshold hardshrink where masked_fill masked_scatter "
    "masked_select fill zero nan_to_num copysign nextafter maximum minimum fmax fmin max min amax amin aminmax cummax "
    "cummin sort topk median nanmedian kthvalue mode cat stack repeat repeat_interleave tile flip roll tril triu "
    "gather index index_select take embedding slice_scatter select_scatter diagonal_scatter pixel_shuffle "
    "pixel_unshuffle pad constant_pad_nd full full_like new_full scalar_tensor zeros zeros_like ones ones_like"
)
_SELECTING_FAMILIES = ("max_pool", "adaptive_max_pool", "upsample_nearest", "_upsample_nearest", "reflection_pad")
_JUMPING = _names("floor_divide fmod remainder frac grid_sampler grid_sampler_2d grid_sampler_3d atan2 threshold")
_NORMALISING = ("layer_norm", "group_norm", "batch_norm", "instance_norm", "rms_norm")
_GATED = _names("gelu silu mish glu")
_GATE_RANGE = 20
# Up to this many terms, the budget covers every order of summation as it is.
_SHORT_SUM = 64


def rounding_unit(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).eps / 2


def is_inexact(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def result_dtype(node: Node, eager: Values) -> torch.dtype | None:
    """The type of the node's first float result."""
    return next((tensor.dtype for tensor in tensors_in(eager[node]) if is_inexact(tensor)), None)


def rounds(node: Node, eager: Values) -> bool:
    """Whether two right implementations may give different floats. Casts are settled apart."""
    name = op_name(node)
    if name in ("aten::arange", "aten::linspace") or (name == "aten::round" and node.kwargs):
        return result_dtype(node, eager) is not None
    if name == "" or opnames.is_foldable(name) or name in STEPS | CASTS | _SELECTING:
        return not isinstance(node.target, torch._ops.OpOverload) and name != "" and bool(result_dtype(node, eager))
    if name.removeprefix("aten::").startswith(_SELECTING_FAMILIES) and "backward" not in name:
        return False
    return result_dtype(node, eager) is not None


def may_jump(node: Node, eager: Values) -> bool:
    """Whether a tiny change of a float input may change the result by a lot."""
    name = op_name(node)
    if name in STEPS | _JUMPING or node.kwargs.get("rounding_mode") or "nearest" in name or name.startswith("prim::"):
        return True
    takes_floats = any(is_inexact(tensor) for source in node.all_input_nodes for tensor in tensors_in(eager[source]))
    return takes_floats and result_dtype(node, eager) is None


def narrows(node: Node, eager: Values) -> bool:
    """Whether the node is a cast that drops digits."""
    if op_name(node) not in CASTS or (target := result_dtype(node, eager)) is None:
        return False
    source = eager.get(node.args[1] if op_name(node) == "aten::copy" else node.args[0])  # type: ignore[arg-type]
    if not is_inexact(source):
        return target != torch.float64
    return source.dtype != target and rounding_unit(source.dtype) < rounding_unit(target)  # type: ignore[union-attr]


def noise(node: Node, eager: Values) -> float:
    """The relative error that a right implementation of the node may make in each of its operands."""
    dtype = result_dtype(node, eager)
    assert dtype is not None
    unit = rounding_unit(dtype)
    # A plain loop over n terms is a right sum, and drifts by the root of n. Half types accumulate in float32.
    accumulator = min(unit, rounding_unit(torch.float32))
    return max(unit, accumulator * math.sqrt(_terms(node, eager) / _SHORT_SUM))


def gate_error(node: Node, eager: Values) -> torch.Tensor | None:
    """For `x * gate(x)`, the absolute error of a gate that rounds near 1, as `1 + erf(x)` does, in units of `noise`."""
    name = op_name(node)
    if name not in _GATED or torch.Tag.inplace in node.target.tags:  # type: ignore[union-attr]
        return None
    factor = eager[node.args[0]].double()  # type: ignore[index]
    gate_input = factor
    if name == "aten::glu":
        factor, gate_input = factor.chunk(2, bound_arguments(node)["dim"])
    # Far out, a right gate is exactly 0 or 1.
    error = (factor.abs() / 2).nan_to_num(0.0, 0.0).where(gate_input.abs() < _GATE_RANGE, 0.0)
    return error * min(1.0, rounding_unit(torch.float32) / noise(node, eager))


def _terms(node: Node, eager: Values) -> float:
    """About how many terms are summed into one result."""
    if not isinstance(node.target, torch._ops.OpOverload) or torch.Tag.pointwise in node.target.tags:
        return 1
    name = op_name(node)
    operands = [tensor for source in node.all_input_nodes for tensor in tensors_in(eager[source]) if tensor.dim()]
    result = next(tensors_in(eager[node]))
    if not operands or not result.numel() or torch.Tag.inplace in node.target.tags:
        return 1
    arguments = bound_arguments(node)
    if "embedding_bag" in name and "indices" in arguments:
        return eager[arguments["indices"]].numel()
    if "conv" in name and "backward" not in name and len(operands) > 1:
        return operands[1].numel() / max(1, min(operands[1].shape[:2]))
    if name in ("aten::addmm", "aten::baddbmm"):
        return operands[-1].shape[-2]
    if name in ("aten::mm", "aten::bmm", "aten::matmul", "aten::linear", "aten::mv", "aten::dot"):
        return operands[0].shape[-1]
    if "normalized_shape" in arguments:
        return math.prod(size for size in arguments["normalized_shape"] if isinstance(size, int))
    if any(word in name for word in _NORMALISING):
        in_inference = "no_training" in name or arguments.get("training") is False
        return 1 if in_inference else math.prod(operands[0].shape[2:])
    if isinstance(dim := arguments.get("dim"), int) and operands[0].shape == result.shape:
        return result.shape[dim]
    if "attention" in name:
        return max(operands[1].shape[-2:])
    return operands[0].numel() / result.numel()
