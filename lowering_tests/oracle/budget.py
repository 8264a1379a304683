"""The error that each element of each result may have. `docs/error-budget.md` gives the rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_aggregate

from lowering_tests.graph.aliasing import downstream
from lowering_tests.graph.facts import facts
from lowering_tests.graph.int8 import is_int8
from lowering_tests.graph.program import Program, Step, Values, call_target
from lowering_tests.graph.tensors import as_tensor, copy_tensors, is_float8
from lowering_tests.oracle import quantized
from lowering_tests.oracle.int8 import Slack, Steps
from lowering_tests.oracle.precision import FULL, Precision
from lowering_tests.oracle.reference import Reference, widen
from lowering_tests.oracle.rounding import is_inexact, rounding_unit, units

# How far the tensor's typical unit may exceed an element's own, so that large elements do not excuse small ones.
NEIGHBOUR_LIMIT = 8
# A change of more than this many budgets under rounding is no slope, but a jump or a kink.
_NOT_A_SLOPE = 3


@dataclass(frozen=True)
class Budget:
    #: For a quantized result, in steps.
    allowed: Tensor
    #: The float64 result, which is as right as eager's.
    exact: Tensor | None = None
    #: The elements that rounding can put on either side of a jump, and how far from eager they may then be.
    undecided: Tensor | None = None
    reach: Tensor | float = torch.inf
    #: Even the result's shape is undecided.
    any_shape: bool = False
    #: For a result that is dequantized: the size of one step.
    step: Tensor | float | None = None
    #: The most that the root mean square of the errors may be, where that says more than `allowed` does.
    overall: float | None = None

    def leaving_open(self, elements: Tensor) -> "Budget":
        """These elements may be anything."""
        undecided = elements if self.undecided is None else self.undecided | elements
        reach = torch.as_tensor(self.reach, dtype=torch.float64).where(~elements, torch.inf)
        return replace(self, undecided=undecided, reach=reach)


class Budgets:
    """One for each of `Program.results`."""

    def __init__(
        self, program: Program, inputs: Sequence[Tensor], eager: Values, precision: Precision, call: Step
    ) -> None:
        self._program, self._inputs, self._eager, self._precision = program, inputs, eager, precision
        self._reference = Reference(program, inputs, eager, precision, call)
        self._results = list(map(as_tensor, self._reference.results(eager)))
        self._steps = Steps(program, inputs, eager, self._reference.computed) if is_int8(program) else None

    def at(self, position: int, thorough: bool) -> Budget:
        if position in self._reference.untouched:
            return Budget(torch.zeros((), dtype=torch.float64))
        return (self._thorough if thorough or self._reference.forks else self._from_slopes)[position]

    @property
    def computed(self) -> set[Node]:
        """The nodes whose values rounding may have moved."""
        return self._reference.computed

    @property
    def without_float64(self) -> set[Node]:
        return self._reference.without_float64

    @cached_property
    def _thorough(self) -> list[Budget]:
        """Also allows for kinks and poles. They seldom matter, so this is only needed where slopes fall short."""
        if not (self._reference.forks or self._reference.is_chained) or (self._steps and self._steps.suffice):
            return self._from_slopes
        changes = [_Change(result, budget) for result, budget in zip(self._results, self._from_slopes, strict=True)]
        for run in self._reference.rough_runs():
            for change, result in zip(changes, run, strict=True):
                change.add(as_tensor(result))
        forked = downstream(self._program.graph, self._reference.forks)
        nodes = [*self._program.outputs, *self._program.placeholders]
        budgets = [
            change.past_a_fork(self._steps_once(node)) if node in forked else change.past_kinks()
            for node, change in zip(nodes, changes, strict=True)
        ]
        return [
            replace(
                new if old.undecided is None else new.leaving_open(old.undecided),
                any_shape=new.any_shape or old.any_shape,
            )
            for new, old in zip(budgets, self._from_slopes, strict=True)
        ]

    def _steps_once(self, node: Node) -> bool:
        """Whether the node is the only jump on its way, and elementwise, so that the runs have shown both its sides."""
        elementwise = facts(node).casts or torch.Tag.pointwise in getattr(node.target, "tags", ())
        earlier = downstream(self._program.graph, self._reference.forks - {node})
        return elementwise and node in self._reference.forks and node not in earlier

    @cached_property
    def _from_slopes(self) -> list[Budget]:
        by_steps_alone = self._steps and self._steps.suffice
        budgets = list(map(of_selection, self._results)) if by_steps_alone else self._of_floats()
        if self._steps:
            budgets = list(map(_with_slack, budgets, self._results, self._steps.slack()))
        if self._precision != FULL and (emulated := self._precision.emulated(self._program, self._inputs)):
            budgets = list(map(_allowing_for, budgets, self._results, map(as_tensor, emulated)))
        return budgets

    def _of_floats(self) -> list[Budget]:
        program, reference, results, precision = self._program, self._reference, self._results, self._precision
        if not reference.rounds:
            strict = any(facts(node).jumps and facts(node).exact for node in program.ops)
            budgets = [of_selection(result, strict and precision == FULL, precision) for result in results]
        else:
            exact, spreads = reference.measure()
            if any(result.dtype == torch.float64 for result in results):
                _add_float32_error(program, self._inputs, results, spreads)
            budgets = [
                _of_computation(result, as_tensor(wide), spread, reference.is_smooth, precision)
                for result, wide, spread in zip(results, exact, spreads, strict=True)
            ]
            for position, node in enumerate(program.outputs):
                if isinstance(self._eager[node], float):
                    # `.item()` of a float32 is a float64 that was rounded as a float32.
                    narrow = results[position].to(_narrowest_float(self._eager))
                    budgets[position] = _of_computation(
                        narrow, as_tensor(exact[position]), None, reference.is_smooth, precision
                    )
        for position, slack in enumerate(quantized.slack(program, self._inputs, self._eager, reference.computed)):
            step = quantized.step_of(program.outputs[position], self._eager) if program.outputs[position:] else None
            budgets[position] = replace(budgets[position], allowed=budgets[position].allowed + slack, step=step)
        return budgets


def _with_slack(budget: Budget, result: Tensor, slack: Slack) -> Budget:
    if not is_inexact(result):
        reach = slack.allowed if slack.step is not None else torch.inf
        return replace(budget, undecided=slack.allowed > 0, reach=reach)
    return replace(budget, allowed=budget.allowed + slack.allowed, step=slack.step, overall=slack.overall)


def _allowing_for(budget: Budget, result: Tensor, emulated: Tensor) -> Budget:
    """What an overflow, an underflow or a pole does to an element depends on where the backend has it."""
    if result.shape != emulated.shape:
        return replace(budget, any_shape=True)
    moved = _distance(_numbers(emulated), _numbers(result)) > budget.allowed / 2
    return budget.leaving_open(moved) if moved.any() else budget


class _Change:
    """The most that each element of one result has moved in the rough runs."""

    def __init__(self, result: Tensor, budget: Budget) -> None:
        self._result, self._budget = result, budget
        self._base = _numbers(result if budget.exact is None else budget.exact)
        self._largest = torch.zeros(result.shape, dtype=torch.float64)
        #: The elements that have been both a number and NaN or an infinity.
        self._flipped = torch.zeros(result.shape, dtype=torch.bool)
        self._reshaped = False

    def add(self, other: Tensor) -> None:
        if other.shape != self._base.shape:
            self._reshaped = True
        else:
            distance = _distance(_numbers(other), self._base)
            self._flipped |= distance.isinf()
            torch.maximum(self._largest, distance.nan_to_num(posinf=0.0), out=self._largest)

    def past_kinks(self) -> Budget:
        """A zero out of relu, say, hides the error of a value that went in just below zero."""
        budget = self._budget
        if not is_inexact(self._result):
            return budget
        kinked = self._largest > _NOT_A_SLOPE * budget.allowed
        allowed = budget.allowed + 2 * self._largest.where(kinked, 0.0)
        # At the edge of a domain, as for the root of a difference near zero, NaN is as right as a number.
        return replace(budget, allowed=allowed, undecided=self._flipped, reach=allowed)

    def past_a_fork(self, bounded: bool) -> Budget:
        budget = self._budget
        largest = torch.maximum(self._largest, _distance(_numbers(self._result), self._base))
        undecided = (largest > _NOT_A_SLOPE * budget.allowed) | self._flipped
        allowed = torch.maximum(budget.allowed, self._largest.where(~undecided, 0.0))
        reach = largest * (1.5 if is_inexact(self._result) else 1) + allowed if bounded else torch.inf
        return replace(budget, allowed=allowed, undecided=undecided, reach=reach, any_shape=self._reshaped)


def _numbers(tensor: Tensor) -> Tensor:
    return tensor.int_repr().long() if tensor.is_quantized else widen(tensor) if is_inexact(tensor) else tensor.long()


def _distance(one: Tensor, other: Tensor) -> Tensor:
    """Infinite between a number and NaN or an infinity."""
    same = (one == other) | (one.isnan() & other.isnan())
    return (one - other).abs().double().nan_to_num(torch.inf, torch.inf).where(~same, 0.0)


def _add_float32_error(program: Program, inputs: Sequence[Tensor], results: list[Tensor], spreads: list[Any]) -> None:
    """In float64 nothing wider shows eager's own error. Its error in float32, scaled down, stands in for it."""

    def narrow(value: Any) -> Any:
        return value.float() if isinstance(value, Tensor) and value.dtype == torch.float64 else value

    def in_float32(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return call_target(node, *map_aggregate((args, kwargs), narrow))

    try:
        narrowed = program.results(program.evaluate(copy_tensors(inputs, narrow), in_float32))
    except Exception:  # A custom op may refuse float32 in any way.
        return
    for result, rough, spread in zip(results, map(as_tensor, narrowed), spreads, strict=True):
        if result.dtype == torch.float64 and spread is not None and rough.shape == result.shape:
            error = (rough - result).abs() * (rounding_unit(torch.float64) / rounding_unit(torch.float32))
            # More than this is a jump or an overflow, and no rounding.
            limit = units(result.dtype) * (spread + spread.mean() + rounding_unit(torch.float64) * result.abs())
            spread += error.where((error <= limit) & error.isfinite(), 0.0)


def _narrowest_float(eager: Values) -> torch.dtype:
    dtypes = (value.dtype for value in eager.values() if is_inexact(value) and not value.is_complex())
    return max(dtypes, key=rounding_unit, default=torch.float64)


def underflow(dtype: torch.dtype, precision: Precision = FULL) -> float:
    """Backends flush denormals to zero. In float16 and float8 they are ordinary, so only their spacing is allowed."""
    dtype = precision.range if dtype == torch.float32 else dtype
    limits = torch.finfo(dtype)
    return limits.tiny * limits.eps if dtype == torch.float16 or is_float8(dtype) else limits.tiny


def of_selection(result: Tensor, strict: bool = False, precision: Precision = FULL) -> Budget:
    """For a graph that only moves, selects or rounds to integers."""
    # A unit of float8 is a whole step, and given data has only one nearest.
    if not is_inexact(result) or (is_float8(result.dtype) and precision == FULL):
        return Budget(torch.zeros((), dtype=torch.float64))
    magnitude = widen(result).abs().nan_to_num(0.0, 0.0)
    inner = precision.inner(result.dtype)
    share = 0.0 if strict else units(inner) * rounding_unit(inner)
    return Budget(magnitude * share + underflow(result.dtype, precision))


def _of_computation(
    result: Tensor, exact: Tensor, spread: Tensor | None, smooth: bool, precision: Precision = FULL
) -> Budget:
    if exact.shape != result.shape or not is_inexact(exact) or not is_inexact(result):
        return of_selection(result)
    inner = precision.inner(result.dtype)
    eager, epsilon, count = widen(result), rounding_unit(inner), units(inner)
    # Where eager overflows on the way, the result that it misses is right too, as far as the type can hold it.
    held = widen(exact.to(result.dtype))
    exact = exact.where(held.isfinite() | eager.isfinite(), held)
    exact = exact.where(exact.isfinite() | (exact.isinf() & eager.isnan()), eager)
    own = (epsilon * exact.abs()).nan_to_num(0.0, 0.0)
    unit = own + (0.0 if spread is None else spread.nan_to_num(0.0, 0.0))
    gap = (eager - exact).abs().nan_to_num(0.0, 0.0)
    # Eager's own error hints at rounding inside the op. Where it is far larger it is a jump, and no rounding at all.
    is_rounding = gap <= count * (unit + _typical(unit, epsilon))
    # In a half type that error is mostly the last rounding, which is counted already.
    unit = unit + ((gap - own).clamp(min=0) if result.element_size() <= 2 else gap) * is_rounding
    allowed = count * (unit + _typical(unit, epsilon)) + underflow(result.dtype, precision)
    if smooth:
        allowed += gap * ~is_rounding
    return Budget(allowed, exact)


def _typical(unit: Tensor, epsilon: float) -> Tensor:
    """The median unit, as a floor for elements whose own is small by chance, or whose formula has an absolute error."""
    positive = unit[unit > 0]
    return (unit * NEIGHBOUR_LIMIT).clamp(min=epsilon).clamp(max=positive.median()) if positive.numel() else unit


def of_one_op(result: Tensor) -> Budget:
    """For a result whose graph is unknown."""
    if result.is_quantized:
        return Budget(torch.ones(()))
    return Budget(_of_computation(result, widen(result), None, smooth=True).allowed)
