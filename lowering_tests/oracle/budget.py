"""The error that each element of each result may have. `docs/verdicts.md` gives the rule and its measurement."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.graph.program import Program, Values, call_target
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import copy_tensors
from lowering_tests.oracle import rounding
from lowering_tests.oracle.reference import Reference, widen
from lowering_tests.oracle.rounding import is_inexact, rounding_unit

# Half types get fewer units: their kernels compute in float32 and round once, and each unit is large.
_UNITS = {torch.float16: 4, torch.bfloat16: 2}
_DEFAULT_UNITS = 16
# How far the tensor's typical unit may exceed an element's own, so that large elements do not excuse small ones.
_NEIGHBOUR_LIMIT = 8


@dataclass
class Budget:
    allowed: Tensor
    #: The float64 result, which is as right as eager's.
    exact: Tensor | None = None


def units(dtype: torch.dtype) -> int:
    return _UNITS.get(dtype, _DEFAULT_UNITS)


def derive(program: Program, inputs: Sequence[Tensor], eager: Values) -> list[Budget | None]:
    """One budget per result; None for a result that is not float."""
    results = [as_tensor(result) for result in program.results(eager)]
    reference = Reference(program, inputs, eager)
    if not reference.rounding_nodes:
        strict = any(op_name(node) in rounding.STEPS for node in program.ops)
        budgets = [of_selection(result, strict) if is_inexact(result) else None for result in results]
    else:
        exact, spreads = reference.measure()
        if any(result.dtype == torch.float64 for result in results):
            _add_float32_error(program, inputs, results, spreads)
        smooth = not any(rounding.may_jump(node, eager) for node in program.ops)
        chained = len(program.ops) > 1
        budgets = [
            _of_computation(result, as_tensor(wide), spread, smooth, chained) if is_inexact(result) else None
            for result, wide, spread in zip(results, exact, spreads, strict=True)
        ]
        for position, node in enumerate(program.outputs):
            if isinstance(eager[node], float):
                # `.item()` of a float32 is a float64 that was rounded as a float32.
                narrow = results[position].to(_narrowest_float(eager))
                budgets[position] = _of_computation(narrow, as_tensor(exact[position]), None, smooth, chained)
    for budget, slack in zip(budgets, _quantization_slack(program, inputs, eager), strict=False):
        if budget is not None:
            budget.allowed = budget.allowed + slack
    return budgets


def _add_float32_error(program: Program, inputs: Sequence[Tensor], results: list[Tensor], spreads: list[Any]) -> None:
    """In float64 nothing wider shows eager's own error. Its error in float32, scaled down, stands in for it."""

    def narrow(value: Any) -> Any:
        return value.float() if isinstance(value, Tensor) and value.dtype == torch.float64 else value

    def in_float32(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return call_target(node, *map_aggregate((args, kwargs), narrow))

    try:
        narrowed = program.results(program.evaluate(copy_tensors(inputs, narrow), in_float32))
    except RuntimeError:
        return
    for result, rough, spread in zip(results, map(as_tensor, narrowed), spreads, strict=True):
        if result.dtype == torch.float64 and spread is not None and rough.shape == result.shape:
            error = (rough - result).abs() * (rounding_unit(torch.float64) / rounding_unit(torch.float32))
            # More than this is a jump or an overflow, and no rounding.
            limit = units(result.dtype) * (spread + spread.mean() + rounding_unit(torch.float64) * result.abs())
            spread += error.where((error <= limit) & error.isfinite(), 0.0)


def as_tensor(value: Any) -> Tensor:
    """A result as a dense tensor. A Python scalar becomes a 0-d one."""
    if isinstance(value, Tensor):
        return value if value.layout == torch.strided else value.to_dense()
    return torch.tensor(value, dtype=torch.float64 if isinstance(value, float) else None)


def _narrowest_float(eager: Values) -> torch.dtype:
    dtypes = (value.dtype for value in eager.values() if is_inexact(value) and not value.is_complex())
    return max(dtypes, key=rounding_unit, default=torch.float64)


def _underflow(dtype: torch.dtype) -> float:
    """Backends flush denormals to zero. In float16 those are ordinary sizes, so only their spacing is allowed."""
    limits = torch.finfo(dtype)
    return limits.tiny * limits.eps if dtype == torch.float16 else limits.tiny


def of_selection(result: Tensor, strict: bool = False) -> Budget:
    """For a graph that only moves, selects or rounds to integers."""
    magnitude = widen(result).abs().nan_to_num(0.0, 0.0)
    share = 0.0 if strict else units(result.dtype) * rounding_unit(result.dtype)
    return Budget(magnitude * share + _underflow(result.dtype))


def _of_computation(result: Tensor, exact: Tensor, spread: Tensor | None, smooth: bool, chained: bool) -> Budget:
    eager = widen(result)
    if exact.shape != eager.shape or not is_inexact(exact):
        return of_selection(result)
    exact = exact.where(exact.isfinite() & eager.isfinite(), eager)
    epsilon, count = rounding_unit(result.dtype), units(result.dtype)
    unit = (epsilon * exact.abs() + (0.0 if spread is None else spread)).nan_to_num(0.0, 0.0)
    gap = (eager - exact).abs().nan_to_num(0.0, 0.0)
    # Eager's own error hints at rounding inside the op. Where it is far larger it is a jump, and no rounding at all.
    is_rounding = gap <= count * (unit + _typical(unit, epsilon, chained))
    unit = unit + gap * is_rounding
    allowed = count * (unit + _typical(unit, epsilon, chained)) + _underflow(result.dtype)
    if smooth:
        allowed += gap * ~is_rounding
    return Budget(allowed, exact)


def _typical(unit: Tensor, epsilon: float, chained: bool) -> Tensor:
    """The median unit, as a floor for elements whose own is small by chance, or whose formula has an absolute error."""
    positive = unit[unit > 0]
    if not positive.numel():
        return unit
    median = positive.median()
    floor = (unit * _NEIGHBOUR_LIMIT).clamp(min=epsilon).clamp(max=median)
    # A zero out of relu hides the error of the value that went in.
    return floor.where(unit > 0, median) if chained else floor


def _quantization_slack(program: Program, inputs: Sequence[Tensor], eager: Values) -> list[Tensor]:
    """How far float results move when a quantized value on the way to them is off by one step."""
    steps = {node: step for node in program.ops if (step := _step_size(node, eager)) is not None}
    if not steps:
        return []
    results = [as_tensor(result) for result in program.results(eager)]
    slack = [torch.zeros(result.shape, dtype=torch.float64) for result in results]
    for signs in itertools.islice(itertools.product((1, -1), repeat=len(steps)), 8):
        shifts = {node: sign * step for sign, (node, step) in zip(signs, steps.items(), strict=True)}

        def shifted(node: Node, args: list[Any], kwargs: dict[str, Any], shifts: Any = shifts) -> Any:
            value = call_target(node, args, kwargs)
            return (value + shifts[node]).to(value.dtype) if node in shifts else value

        for worst, old, new in zip(slack, results, program.results(program.evaluate(inputs, shifted)), strict=True):
            if is_inexact(old) and old.shape == as_tensor(new).shape:
                torch.maximum(worst, (widen(as_tensor(new)) - widen(old)).abs().nan_to_num(0.0, 0.0), out=worst)
    return slack


def _step_size(node: Node, eager: Values) -> Any:
    name = op_name(node)
    source: Any = node.args[0] if node.args else None
    if name == "aten::dequantize" and isinstance(source, Node) and source.op == "call_function":
        quantized = eager[source]
        if not quantized.is_quantized:
            return None
        if quantized.qscheme() == torch.per_tensor_affine:
            return quantized.q_scale()
        shape = [-1 if dim == quantized.q_per_channel_axis() else 1 for dim in range(quantized.dim())]
        return quantized.q_per_channel_scales().view(shape)
    if name in ("quantized::linear_dynamic", "quantized::linear_relu_dynamic") and eager[source].numel():
        # The op quantizes its input inside, to 7 bits at worst. One input that rounds the other way moves a result so.
        span = eager[source].max().clamp(min=0) - eager[source].min().clamp(max=0)
        weight = eager[node.args[1]].unpack()[0].dequantize()  # type: ignore[index]
        return span / 127 * weight.abs().amax(dim=1)
    return None


def of_one_op(result: Tensor) -> Budget:
    """For a result whose graph is unknown."""
    return Budget(_of_computation(result, widen(result), None, smooth=True, chained=False).allowed)
