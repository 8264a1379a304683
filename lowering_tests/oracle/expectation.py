"""All that is expected of one program on one set of inputs."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.errors import summarize
from lowering_tests.graph.aliasing import downstream, fed_by, upstream, written_arguments
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program, Step, Values, call_target
from lowering_tests.graph.schema import bind, is_custom, may_draw, op_name
from lowering_tests.graph.tensors import are_large, as_tensor, copy_tensors, identical, is_scalar
from lowering_tests.oracle import budget, unspecified
from lowering_tests.oracle.budget import Budget, Budgets
from lowering_tests.oracle.choices import Choice
from lowering_tests.oracle.compare import Comparison, Tolerance, compare
from lowering_tests.oracle.eager_bugs import EagerBug, call_around, find_eager_bugs
from lowering_tests.oracle.estimate import Estimate
from lowering_tests.oracle.open_results import OpenResults, choice_of
from lowering_tests.oracle.precision import BY_NAME
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact
from lowering_tests.oracle.symptom import Kind, Symptom
from lowering_tests.oracle.traits import traits_of, wraps

_DERIVED = Tolerance()
# If two draws differ in so many elements, three are the same by chance less than once in 10**9 times.
_SURELY_DIFFERENT = 20


@dataclass
class Judgement:
    symptoms: list[Symptom] = field(default_factory=list)
    budget_used: float | None = None
    #: Why some result could not be judged.
    doubts: list[str] = field(default_factory=list)

    def add(self, position: int, label: str, comparison: Comparison) -> None:
        if comparison.symptom:
            self.symptoms.append(replace(comparison.symptom, position=position, place=label))
        if comparison.budget_used is not None:
            self.budget_used = max(self.budget_used or 0.0, comparison.budget_used)


class Expectation:
    _NOTHING_DECIDED = "rounding can put every element of the result on either side of a jump"

    def __init__(self, program: Program, inputs: Sequence[Tensor], eager_results: Sequence[Any] | None = None) -> None:
        """`eager_results` are the module's own outputs and inputs after its call. Without them the graph's stand."""
        self.program, self.inputs = program, inputs
        self._nodes = [*program.outputs, *program.placeholders]
        #: The calls on which eager disagrees with itself. None until somebody has had a reason to look.
        self.eager_bugs: dict[Node, EagerBug] | None = None
        #: Runs one node as the expected results were computed.
        self.call: Step = call_target
        self._eager_results = eager_results
        #: How the captured graph alone, with no backend, differs from the module.
        self.capture_problem: str | None = None
        self._evaluate()
        if self.capture_problem:
            self.doubt_eager()

    def _evaluate(self) -> None:
        program, self.capture_problem = self.program, None
        self._random_arguments: dict[Node, dict[str, Any]] = {}
        self._open_calls: dict[Node, str] = {}
        self._choices: dict[Node, Choice] = {}
        self._wraps = False
        self._by_precision: dict[str | None, Budgets] = {}
        self._estimated: tuple[Sequence[Any], Estimate | None] = (), None
        try:
            self.values = program.evaluate(self.inputs, self._first_step)
        except Exception as error:
            self.capture_problem = summarize(error)
            return
        self.expected = program.results(self.values)
        self._unset = self._find_unset()
        self._random = downstream(program.graph, self._random_arguments)
        self._open = downstream(program.graph, self._open_calls)
        self._chosen = OpenResults(program, self.inputs, self.values, self._choices, functools.partial(self._step, 0))
        if self._eager_results is not None:
            self._adopt(self._eager_results)

    def doubt_eager(self) -> bool:
        """Whether eager turns out to be wrong on these inputs. Then its results on dense copies are expected."""
        if self.eager_bugs is not None:
            return False
        self.eager_bugs = find_eager_bugs(self.program, self.inputs)
        if self.eager_bugs:
            self.call = functools.partial(call_around, self.eager_bugs)
            with torch.random.fork_rng(devices=[]):
                self._evaluate()
        return bool(self.eager_bugs)

    def _first_step(self, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        # A backward pass has rules of its own for ties.
        if not (self.program.derivation and facts(node).picks) and (choice := choice_of(node, args, kwargs)):
            self._choices[node] = choice
        return self._step(0, node, args, kwargs)

    def _step(self, filler: int, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
        known = facts(node)
        self._wraps = self._wraps or wraps(node, args, kwargs)
        if known.open_because and (reason := known.open_because(bind(node.target, args, kwargs))):  # type: ignore[arg-type]
            self._open_calls[node] = reason
        if may_draw(node):
            # Attention and dropout carry the tag even where they draw nothing.
            arguments = bind(node.target, copy_tensors(args), kwargs)  # type: ignore[arg-type]
            before = torch.get_rng_state()
            result = self.call(node, args, kwargs)
            if not torch.equal(before, torch.get_rng_state()):
                self._random_arguments[node] = arguments
            return result
        result = (self.call if self.eager_bugs else self.program.remembered_call)(node, args, kwargs)
        if known.uninitialised and not result.is_quantized:
            flat = result.as_strided((result.untyped_storage().nbytes() // result.element_size(),), (1,))
            flat.fill_(torch.nan if filler and result.is_floating_point() else filler)
        return result

    def _find_unset(self) -> list[Tensor | None]:
        """The elements that show what `empty` happened to hold."""
        if not any(facts(node).uninitialised for node in self.program.ops):
            return [None] * len(self.expected)
        others = self.program.results(self.program.evaluate(self.inputs, functools.partial(self._step, 1)))
        pairs = [(as_tensor(one), as_tensor(other)) for one, other in zip(self.expected, others, strict=True)]
        return [None if identical(one, other) else (one != other) & ~one.isnan() for one, other in pairs]

    def _adopt(self, eager_results: Sequence[Any]) -> None:
        """From here on the module's results are the expected ones, provided the graph's agree with them."""
        from_module = [*eager_results, *self.expected[len(self.expected) - len(self.program.state) :]]
        if len(from_module) != len(self.expected):
            outputs = len(eager_results) - len(self.inputs)
            self.capture_problem = f"it has {len(self.program.outputs)} outputs, eager {outputs}"
            return
        # The module has met eager's bugs too.
        spoilt = downstream(self.program.graph, self.eager_bugs or ())
        for position, node in enumerate(self._nodes):
            if node in spoilt:
                from_module[position] = self.expected[position]
        from_graph, self.expected = self.expected, from_module
        for node, ours, theirs in zip(self.program.outputs, from_graph, from_module, strict=False):
            if are_large([ours]) and identical(ours, theirs) and not self.program.mutates and not facts(node).exact:
                self.values[node] = theirs
        self.capture_problem = "; ".join(map(str, self.judge(from_graph, is_capture=True).symptoms)) or None

    @property
    def _budgets(self) -> Budgets:
        return self._budgets_in(None)

    def _budgets_in(self, precision: str | None) -> Budgets:
        if precision not in self._by_precision:
            self._by_precision[precision] = Budgets(
                self.program, self.inputs, self.values, BY_NAME[precision], self.call
            )
        return self._by_precision[precision]

    def budget_at(self, position: int, tolerance: Tolerance, with_exact: bool = True, thorough: bool = True) -> Budget:
        """The graph's float64 result is no witness for the graph itself, nor for a reference that a test gives."""

        def derived() -> Budget:
            found = self._budgets_in(tolerance.precision).at(position, thorough)
            return found if with_exact else replace(found, exact=None)

        return tolerance.budget(as_tensor(self.expected[position]), derived)

    @property
    def draws_random_numbers(self) -> bool:
        return bool(self._random_arguments)

    @functools.cached_property
    def traits(self) -> set[str]:
        own = {"int_overflow": self._wraps, "random": self.draws_random_numbers}
        return traits_of(self.program, self.inputs, self.values) | {name for name, holds in own.items() if holds}

    @property
    def ops_without_float64(self) -> list[str]:
        """The custom ops for which the budget has no float64 result to go by."""
        has_any = any(map(is_custom, self.program.ops))
        return sorted(set(map(op_name, self._budgets.without_float64))) if has_any else []

    def has_one_answer(self, position: int) -> bool:
        """Like `is_specified`, and no order of ties or other choice of the backend's has a say in it."""
        return self._has_one_order(position) and self._nodes[position] not in self._chosen.nodes

    def _has_one_order(self, position: int) -> bool:
        node = self._nodes[position]
        is_unsorted = unspecified.unsorted_dim(node, self.values) is not None
        ordered = is_unsorted or unspecified.ordering_rule(node, self.values)
        return self.is_specified(position) and not ordered

    def is_specified(self, position: int) -> bool:
        """Whether every right backend gives this result the same values."""
        is_set = self._unset[position] is None
        return not self.is_random(position) and is_set and self._nodes[position] not in self._open

    def is_random(self, position: int) -> bool:
        return self._nodes[position] in self._random

    def label(self, position: int) -> str:
        outputs = len(self.program.outputs)
        if position < outputs and self.program.output_names:
            return f"{self.program.output_names[position]}: "
        if position < outputs:
            return f"output {position}: " if outputs > 1 else ""
        if position < outputs + len(self.inputs):
            return f"input {position - outputs} after the call: "
        return f"buffer {position - outputs - len(self.inputs)} after the call: "

    def _name(self, position: int) -> str:
        return self.label(position).removesuffix(": ") or "the output"

    def judge(
        self,
        results: Sequence[Any],
        tolerance: Tolerance = _DERIVED,
        also_right: Sequence[Any] = (),
        is_capture: bool = False,
    ) -> Judgement:
        """`results` as `Program.results` orders them. `also_right` holds other values that a float result may match."""
        estimate = None if all(map(identical, results, self.expected)) else self._estimate(tolerance)
        if estimate and (used := estimate.share_used(results)) is not None:
            return Judgement(budget_used=used)
        return self._judge(results, tolerance, also_right, is_capture)

    def _estimate(self, tolerance: Tolerance) -> Estimate | None:
        if tolerance != _DERIVED or not all(map(self.has_one_answer, range(len(self.expected)))):
            return None
        if self._estimated[0] is not self.expected:
            self._estimated = (
                self.expected,
                Estimate.of(self.program, self.inputs, self.values, self.expected, self.call),
            )
        return self._estimated[1]

    def _judge(
        self, results: Sequence[Any], tolerance: Tolerance, also_right: Sequence[Any], is_capture: bool
    ) -> Judgement:
        judgement = Judgement()
        outputs = dict(zip(self.program.outputs, results, strict=False))
        free: set[int] = set()
        for position, (node, got, expected) in enumerate(zip(self._nodes, results, self.expected, strict=True)):
            alike = is_scalar(got) or is_scalar(expected) or (got.shape, got.dtype) == (expected.shape, expected.dtype)
            limits = functools.partial(self.budget_at, position, tolerance, with_exact=not is_capture)
            others = [other for other in also_right[position : position + 1] if _same_shape(other, expected)]
            try:
                if not alike:
                    comparison = compare(got, expected, limits)
                    is_misshapen = comparison.symptom and comparison.symptom.kind == Kind.SHAPE
                    if is_misshapen and (limits(thorough=False).any_shape or self._chosen.may_change_shape(position)):
                        continue
                elif node in self._random or node in self._open:
                    if not is_capture:
                        judgement.doubts += self._judge_by_properties(position, got, outputs, tolerance.precision)
                    continue
                elif node in self._chosen.nodes:
                    comparison, is_free = self._compare_chosen(position, results, limits, others, tolerance.precision)
                    if is_free:
                        free.add(position)
                else:
                    comparison = self._compare(position, got, outputs, limits, others, tolerance.precision)
            except unspecified.Violation as violation:
                comparison = Comparison(Symptom(Kind.PROPERTY, detail=violation.args[0], condition=violation.args[1]))
            if position >= len(self.program.outputs) and not self.program.mutates:
                comparison.budget_used = None
            judgement.add(position, self.label(position), comparison)
        if free and free >= set(range(len(self.program.outputs))):
            judgement.doubts.append(f"PyTorch leaves every element of the result open, given {self._chosen.words}")
        return judgement

    def _compare_chosen(
        self,
        position: int,
        results: Sequence[Any],
        limits: Callable[..., Budget],
        others: Sequence[Any],
        precision: str | None,
    ) -> tuple[Comparison, bool]:
        """For a result that depends on a choice of the backend's. Also tells whether every element of it is free."""
        chosen, expected = self._chosen, self.expected[position]
        if results[position] is expected:
            return Comparison(), False
        # Eager's own tensor stands in for an output that the user has ruled out, and goes with no other choice.
        results = [None if got is right else got for got, right in zip(results, self.expected, strict=True)]
        if symptom := chosen.missing_property(position, results, BY_NAME[precision]):
            return Comparison(symptom), False
        if chosen.is_a_factor(self._nodes[position]):
            return Comparison(), False
        settled = chosen.settled(position, results)
        got = results[position] if settled is None else settled
        if (unset := self._unset[position]) is not None:
            got = as_tensor(expected).where(unset, got)
        outputs = {node: each for node, each in zip(self.program.outputs, results, strict=False) if each is not None}
        comparison = self._compare(position, got, outputs, limits, others, precision)
        if not comparison.symptom or not comparison.symptom.total:
            return comparison, False
        if settled is not None:
            return replace(comparison, symptom=chosen.told(position, comparison.symptom)), False
        return chosen.compare(position, got, expected, limits(), others)

    def _compare(
        self,
        position: int,
        got: Any,
        outputs: Values,
        limits: Callable[..., Budget],
        others: Sequence[Any],
        precision: str | None,
    ) -> Comparison:
        node, expected = self._nodes[position], self.expected[position]
        if (unset := self._unset[position]) is not None:
            got = as_tensor(expected).where(unset, got)
        elif identical(got, expected):
            pass
        elif (dim := unspecified.unsorted_dim(node, self.values)) is not None:
            return _in_sorted_order(got, expected, dim, limits())
        elif rule := unspecified.ordering_rule(node, self.values, BY_NAME[precision]):
            picked, wanted = rule(got, outputs)  # type: ignore[misc]
            allowance = functools.partial(budget.of_selection, wanted, False, BY_NAME[precision])
            comparison = compare(picked, wanted, allowance)
            # Computed values may tie in the backend where they differ in eager.
            is_given = node not in self._budgets_in(precision).computed
            if comparison.symptom and (is_given or compare(got, expected, limits).symptom):
                return _told_as(comparison, "picked by these indices")
            return Comparison()
        comparison = compare(got, expected, functools.partial(limits, thorough=False), others)
        return compare(got, expected, limits, others) if comparison.symptom else comparison

    def _judge_by_properties(self, position: int, got: Any, outputs: Values, precision: str | None) -> list[str]:
        """Raises `Violation`, or returns the doubt if there is no property to check."""
        node = self._nodes[position]
        if node in self._open:
            return [f"PyTorch leaves {self._name(position)} open, given {next(iter(self._open_calls.values()))}"]
        # An input that a random op overwrote is judged as that op's result.
        writers = [user for user in node.users if user in self._random_arguments and node in written_arguments(user)]
        # What a second random op gets differs from eager's, so its result cannot be held against that.
        later = fed_by(self.program.graph, self._random_arguments)
        first = {each: arguments for each, arguments in self._random_arguments.items() if each not in later}
        rule = unspecified.random_rule(writers[0] if writers else node, first, BY_NAME[precision])
        if rule is None:
            return [f"{self._name(position)} depends on random numbers, and cannot be judged"]
        rule(got, outputs)
        return []

    def repeated_draws(self, calls: Sequence[Sequence[Any]]) -> Iterator[Symptom]:
        """For the results of three calls on these inputs."""
        random = filter(self.is_random, range(len(self.expected)))
        stuck = [at for at in random if all(identical(calls[0][at], each[at]) for each in calls)]
        if not stuck:
            return
        with torch.random.fork_rng(devices=[]):
            draws = [self.program.results(self.program.evaluate(self.inputs)) for _ in range(3)]
        for position in stuck:
            one, other, third = (as_tensor(draw[position]) for draw in draws)
            if not one.shape == other.shape == third.shape:
                continue
            # An element with three values in three draws is no coin, and a float32 then has some 20 bits to differ in.
            wide = is_inexact(one) and one.element_size() >= 4
            rich = ((one != other) & (other != third) & (one != third)).sum() * (20 if wide else 2)
            if ((one != other) & ~one.isnan()).sum() + (rich if one.isfinite().all() else 0) >= _SURELY_DIFFERENT:
                detail = "every call gave the very same random numbers"
                yield Symptom(Kind.REPEATS, detail=detail, position=position, place=self.label(position))

    def weakness(self, tolerance: Tolerance, only: int | None = None) -> str:
        """Why a pass on these inputs would prove nothing, of all results or of one; empty if it would."""
        estimate, outputs = self._estimate(tolerance), range(len(self.program.outputs))
        if estimate and not self.program.mutates and all(map(estimate.rules_out_zeros, outputs)):
            return ""
        return self._weakness(tolerance, only)

    def _weakness(self, tolerance: Tolerance, only: int | None) -> str:
        decided, undecided = 0, 0
        made = upstream(self.program.outputs) - set(self.program.placeholders)
        for position, (node, result) in enumerate(zip(self._nodes, self.expected, strict=True)):
            expected = as_tensor(result)
            unchanged = (node not in made and not self.program.mutates) or only not in (None, position)
            if unchanged or not (expected.numel() and self.is_specified(position) and self._proves_something(position)):
                continue
            if self._chosen.is_a_factor(node):
                decided += 1
                continue
            has_floats = is_inexact(expected) or any(map(is_inexact, self.values.values()))
            if not has_floats or (are_large([expected]) and tolerance == _DERIVED and not self._budgets.computed):
                decided += 1
                continue
            limits = self.budget_at(position, tolerance, thorough=False)
            if limits.any_shape:
                return f"rounding decides the shape of {self._name(position)}"
            if not self._has_one_order(position):
                limits = replace(limits, undecided=None)
            if limits.undecided is not None and limits.undecided.all():
                undecided += 1
            elif _zeros_would_pass(expected, limits):
                return f"the budget of {self._name(position)} is too wide to mean anything: zeros would pass"
            else:
                decided += node in made or not identical(result, self._input_at(position))
        return self._NOTHING_DECIDED if undecided and not decided else ""

    def _proves_something(self, position: int) -> bool:
        """Whether this result being right says anything about the ops under test."""
        return True

    def _input_at(self, position: int) -> Any:
        return [*self.inputs, *self.program.state][self.program.placeholders.index(self._nodes[position])]


def _zeros_would_pass(expected: Tensor, limits: Budget) -> bool:
    """Where the answer is plainly not zero: no denormal, and not what rounding has left of a total cancellation."""
    if not is_inexact(expected) or expected.element_size() == 1:
        return False
    eager = widen(expected)
    plain = eager.isfinite() & (eager.abs() > 2 * budget.underflow(expected.dtype))
    if limits.exact is not None:
        plain &= (eager - limits.exact).abs() < eager.abs() / 2
    if limits.undecided is not None:
        plain &= ~limits.undecided
    if not plain.any() or (plain & (eager.abs() > 2 * limits.allowed)).any():
        return False
    return compare(torch.zeros_like(expected), expected, lambda: limits).symptom is None


def _in_sorted_order(got: Tensor, expected: Tensor, dim: int, limits: Budget) -> Comparison:
    wanted, order = expected.sort(dim)
    allowed = limits.allowed.expand(expected.shape).gather(dim, order)
    return _told_as(compare(got.sort(dim).values, wanted, lambda: Budget(allowed)), "in sorted order")


def _told_as(comparison: Comparison, view: str) -> Comparison:
    symptom = comparison.symptom
    return replace(comparison, symptom=replace(symptom, detail=f"{view} {symptom.detail}")) if symptom else comparison


def _same_shape(one: Any, other: Any) -> bool:
    return isinstance(one, Tensor) and isinstance(other, Tensor) and one.shape == other.shape
