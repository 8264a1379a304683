"""All that is expected of one program on one set of inputs."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.errors import summarize
from lowering_tests.graph.aliasing import memory_roots, written_arguments
from lowering_tests.graph.program import Program, Values, call_target
from lowering_tests.graph.schema import bind, op_name
from lowering_tests.graph.tensors import copy_tensors, identical, is_scalar
from lowering_tests.oracle import budget, unspecified
from lowering_tests.oracle.budget import Budget, as_tensor
from lowering_tests.oracle.compare import Comparison, Tolerance, compare
from lowering_tests.oracle.symptom import Kind, Symptom

_UNINITIALISED = {f"aten::{name}" for name in ("empty", "empty_like", "empty_strided", "empty_permuted", "new_empty")}
_UNINITIALISED.add("aten::new_empty_strided")


@dataclass
class Judgement:
    symptoms: list[Symptom] = field(default_factory=list)
    budget_used: float | None = None
    #: Results that derive from random numbers in a way that has no property to check.
    unverifiable: list[str] = field(default_factory=list)

    def add(self, position: int, label: str, comparison: Comparison) -> None:
        if comparison.symptom:
            self.symptoms.append(replace(comparison.symptom, position=position, place=label))
        if comparison.budget_used is not None:
            self.budget_used = max(self.budget_used or 0.0, comparison.budget_used)


class Expectation:
    def __init__(self, program: Program, inputs: Sequence[Tensor], eager_results: Sequence[Any] | None = None) -> None:
        """`eager_results` are the module's own outputs and inputs after its call. Without them the graph's stand."""
        self.program, self.inputs = program, inputs
        self._random_arguments: dict[Node, dict[str, Any]] = {}
        #: How the captured graph alone, with no backend, differs from the module.
        self.capture_problem: str | None = None
        try:
            self.values = program.evaluate(inputs, functools.partial(self._step, 0))
        except Exception as error:
            self.capture_problem = summarize(error)
            return
        self.expected = program.results(self.values)
        self._unset = self._find_unset()
        self._random = self._find_random()
        if eager_results is not None:
            self._adopt(eager_results)

    def _step(self, filler: int, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            # Attention and dropout carry the tag even where they draw nothing.
            arguments = bind(node.target, copy_tensors(args), kwargs)  # type: ignore[arg-type]
            before = torch.get_rng_state()
            result = call_target(node, args, kwargs)
            if not torch.equal(before, torch.get_rng_state()):
                self._random_arguments[node] = arguments
            return result
        result = call_target(node, args, kwargs)
        if op_name(node) in _UNINITIALISED and not result.is_quantized:
            flat = result.as_strided((result.untyped_storage().nbytes() // result.element_size(),), (1,))
            flat.fill_(torch.nan if filler and result.is_floating_point() else filler)
        return result

    def _find_unset(self) -> list[Tensor | None]:
        """The elements that show what `empty` happened to hold."""
        if not any(op_name(node) in _UNINITIALISED for node in self.program.ops):
            return [None] * len(self.expected)
        others = self.program.results(self.program.evaluate(self.inputs, functools.partial(self._step, 1)))
        pairs = [(as_tensor(one), as_tensor(other)) for one, other in zip(self.expected, others, strict=True)]
        return [None if identical(one, other) else (one != other) & ~one.isnan() for one, other in pairs]

    def _find_random(self) -> set[Node]:
        if not self._random_arguments:
            return set()
        roots = memory_roots(self.program.graph)
        memory: set[Node] = set()
        for node in self.program.calls:
            if node in self._random_arguments or any(roots[source] & memory for source in node.all_input_nodes):
                memory |= {node}.union(*(roots[target] for target in written_arguments(node)))
        return {node for node in roots if roots[node] & memory}

    def _adopt(self, eager_results: Sequence[Any]) -> None:
        """From here on the module's results are the expected ones, provided the graph's agree with them."""
        from_module = [*eager_results, *self.expected[len(self.expected) - len(self.program.state) :]]
        if len(from_module) != len(self.expected):
            outputs = len(eager_results) - len(self.inputs)
            self.capture_problem = f"it has {len(self.program.outputs)} outputs, eager {outputs}"
            return
        from_graph, self.expected = self.expected, from_module
        self.capture_problem = "; ".join(map(str, self.judge(from_graph, is_capture=True).symptoms)) or None

    @functools.cached_property
    def budgets(self) -> list[Budget | None]:
        return budget.derive(self.program, self.inputs, self.values)

    def budget_at(self, position: int, tolerance: Tolerance, with_exact: bool = True) -> Budget:
        """The graph's float64 result is no witness for the graph itself, nor for a reference that a test gives."""

        def derived() -> Budget:
            found = self.budgets[position] or Budget(torch.zeros(()))
            return found if with_exact else Budget(found.allowed)

        return tolerance.budget(as_tensor(self.expected[position]), derived)

    def is_specified(self, position: int) -> bool:
        """Whether every right backend gives this result the same values."""
        return not self.is_random(position) and self._unset[position] is None

    def is_random(self, position: int) -> bool:
        return [*self.program.outputs, *self.program.placeholders][position] in self._random

    def label(self, position: int) -> str:
        outputs = len(self.program.outputs)
        if position < outputs:
            return f"output {position}: " if outputs > 1 else ""
        if position < outputs + len(self.inputs):
            return f"input {position - outputs} after the call: "
        return f"buffer {position - outputs - len(self.inputs)} after the call: "

    def judge(
        self,
        results: Sequence[Any],
        tolerance: Tolerance = Tolerance(),  # noqa: B008 (frozen)
        also_right: Sequence[Any] = (),
        is_capture: bool = False,
    ) -> Judgement:
        """`results` as `Program.results` orders them. `also_right` holds other values that a float result may match."""
        judgement = Judgement()
        nodes = [*self.program.outputs, *self.program.placeholders]
        outputs = dict(zip(self.program.outputs, results, strict=False))
        for position, (node, got, expected) in enumerate(zip(nodes, results, self.expected, strict=True)):
            label = self.label(position)
            alike = is_scalar(got) or is_scalar(expected) or (got.shape, got.dtype) == (expected.shape, expected.dtype)
            limits: Any = functools.partial(self.budget_at, position, tolerance, with_exact=not is_capture)
            if alike and node in self._random:
                if not is_capture:
                    self._judge_random(position, node, got, outputs, judgement)
                continue
            if alike and (unset := self._unset[position]) is not None:
                got = as_tensor(expected).where(unset, got)
            elif alike and not identical(got, expected) and (rule := unspecified.ordering_rule(node, self.values)):
                try:
                    got, expected = rule(got, outputs)  # type: ignore[misc]
                except unspecified.Violation as violation:
                    judgement.add(position, label, Comparison(Symptom(Kind.PROPERTY, detail=str(violation))))
                    continue
                label += "in sorted order, " if got.dtype == self.values[node].dtype else "at these indices, "
                limits = functools.partial(budget.of_selection, expected)
            others = [other for other in also_right[position : position + 1] if _same_shape(other, expected)]
            comparison = compare(got, expected, limits, others)
            if position >= len(self.program.outputs) and not self.program.mutates:
                comparison.budget_used = None
            judgement.add(position, label, comparison)
        return judgement

    def _judge_random(self, position: int, node: Node, got: Any, outputs: Values, judgement: Judgement) -> None:
        label = self.label(position)
        # An input that a random op overwrote is judged as that op's result.
        writers = [user for user in node.users if user in self._random_arguments and node in written_arguments(user)]
        rule = unspecified.random_rule(writers[0] if writers else node, self._random_arguments)
        if rule is None:
            judgement.unverifiable.append(label.removesuffix(": ") or "the output")
            return
        try:
            rule(got, outputs)
        except unspecified.Violation as violation:
            judgement.add(position, label, Comparison(Symptom(Kind.PROPERTY, detail=str(violation))))


def _same_shape(one: Any, other: Any) -> bool:
    return isinstance(one, Tensor) and isinstance(other, Tensor) and one.shape == other.shape
