"""Budgets for a graph that PT2E has quantized. `docs/error-budget.md` gives the rule.

An int8 kernel may put a value that is near the middle of two steps on either. The last such rounding may so be one
step off. What the earlier ones do to a result is measured, by running the graph with each of them nudged.
"""

import contextlib
import functools
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.graph import int8
from lowering_tests.graph.aliasing import depends_on_inputs, downstream, fed_by, written_inputs
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program, Values, call_target, resolve
from lowering_tests.graph.schema import bind, bound_arguments
from lowering_tests.graph.tensors import as_tensor
from lowering_tests.oracle.rounding import is_inexact

# Each is run up and down, so that every value within a quarter of a step of the middle goes over in one.
_DRAWS = 3
_MARGIN = 3
# How near to the middle, in steps, float32 can misplace a value that was given.
_HALFWAY = 2.0**-13


class Slack(NamedTuple):
    """For one result."""

    allowed: Tensor
    #: The size of a step, if the last rounding is the only one.
    step: Tensor | None
    #: The most that the root mean square of the errors may be.
    overall: float | None


class Steps:
    def __init__(self, program: Program, inputs: Sequence[Tensor], eager: Values, computed: Collection[Node]) -> None:
        self._program, self._inputs, self._eager = program, inputs, eager
        graph, varying = program.graph, depends_on_inputs(program.graph)
        quantizers = [node for node in program.ops if int8.quantizes(node) and node in varying]
        in_int8 = fed_by(graph, quantizers)
        # Where the scale is chosen as the model runs, backends choose finer ones.
        self._free = {
            node for node in quantizers if node in in_int8 or node.args[0] in computed or node.all_input_nodes[1:]
        }
        changing = [node for node in program.ops if int8.quantizes(node) or not facts(node).exact or facts(node).jumps]
        self._last = {node for node in self._free if fed_by(graph, [node]).isdisjoint(changing)}
        #: Whether steps are so much coarser than the floats that every output may be judged by them alone.
        self.suffice = not written_inputs(graph) and downstream(graph, self._free).issuperset(program.outputs)
        #: An int8 kernel holds its bias in multiples of the product of its operands' scales.
        self._biases = {
            node: math.prod(_largest_scale(source, eager) for source in node.all_input_nodes[:2]) / 2
            for node in program.ops
            if facts(node).terms and node.all_input_nodes[2:] and all(map(int8.dequantizes, node.all_input_nodes[:2]))
        }

    def slack(self) -> list[Slack]:
        base = self._run(0, 0)
        steps = list(map(_distance, self._run(0, 0, shift=1) if self._last else base, base))
        largest = [torch.zeros(each.shape, dtype=torch.float64) for each in base]
        overall = [0.0] * len(base)
        for draw in range(_DRAWS if self._free - self._last else 1):
            for sign in (1, -1):
                with contextlib.suppress(RuntimeError, IndexError):
                    for position, change in enumerate(map(_distance, self._run(draw, sign), base)):
                        torch.maximum(largest[position], change, out=largest[position])
                        overall[position] = max(overall[position], _root_mean_square(change))
        found = []
        for result, step, worst, typical in zip(self._results(self._eager), steps, largest, overall, strict=True):
            is_alone = not self._free - self._last
            noise = _MARGIN * (worst + (0 if is_alone else typical)) if is_inexact(result) else worst
            limit = None if is_alone or not typical else 2 * typical + _root_mean_square(step)
            found.append(Slack(step * 1.001 + noise, step if is_alone and step.all() else None, limit))
        return found

    def _results(self, values: Values) -> list[Tensor]:
        return list(map(as_tensor, self._program.results(values)))

    def _run(self, draw: int, sign: int, shift: int = 0) -> list[Tensor]:
        step = functools.partial(self._step, sign, shift, torch.Generator().manual_seed(draw))
        return self._results(self._program.evaluate(self._inputs, step))

    def _step(
        self, sign: int, shift: int, generator: torch.Generator, node: Node, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        """Steps travel as floats, so that the last rounding can be left out."""
        if int8.dequantizes(node) and node.all_input_nodes[0].op == "get_attr":
            return self._eager[node]
        if not (int8.quantizes(node) or int8.dequantizes(node)):
            result = call_target(node, args, kwargs)
            return result + sign * self._biases[node] if node in self._biases else result
        arguments = bind(node.target, args, kwargs)  # type: ignore[arg-type]
        if int8.dequantizes(node):
            # A backend may compute the value from the ends of the range, so that even 0 is not exact.
            return int8.dequantized(arguments | {"input": arguments["input"].float() + sign * _HALFWAY})
        scale, zero_point = int8.grid(arguments)
        steps = arguments["input"].float() / scale + zero_point
        if node in self._last:
            return steps.clamp(arguments["quant_min"], arguments["quant_max"]) + shift
        nudge: Any = _HALFWAY
        if node in self._free:
            nudge = torch.rand(steps.shape, generator=generator) / 2 - 0.25
            nudge += torch.full_like(nudge, 0.25).copysign(nudge)
        return (steps + sign * nudge).round().clamp(arguments["quant_min"], arguments["quant_max"])


def _largest_scale(node: Node, eager: Values) -> float:
    return torch.as_tensor(int8.grid(resolve(bound_arguments(node), eager))[0]).max().item()


def _distance(one: Tensor, other: Tensor) -> Tensor:
    return (one.double() - other.double()).abs().nan_to_num(0.0, 0.0)


def _root_mean_square(values: Tensor) -> float:
    return values.square().mean().sqrt().nan_to_num(0.0).item()
