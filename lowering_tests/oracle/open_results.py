"""Judges the results that depend on a choice which PyTorch leaves to the backend.

A result of the choosing op itself is held to what is promised of it. For a result that is computed further, the graph
is run with other right choices: an element that none of them moves is judged as usual.
"""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Graph, Node

from lowering_tests.common.opnames import NO_OPS, VIEW_OPS
from lowering_tests.graph.aliasing import downstream, fed_by, memory_roots, upstream, written_arguments
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program, Step, Values, call_target
from lowering_tests.graph.schema import bind, is_getitem, op_name
from lowering_tests.graph.tensors import as_tensor, describe, tensors_in
from lowering_tests.oracle import choices
from lowering_tests.oracle.budget import Budget, Budgets, of_one_op
from lowering_tests.oracle.choices import Choice
from lowering_tests.oracle.compare import Comparison, compare
from lowering_tests.oracle.factorisations import FACTORISATIONS, Factorisation, Property
from lowering_tests.oracle.precision import Precision
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact
from lowering_tests.oracle.symptom import Kind, Symptom

_KINDS: dict[str, type[Choice]] = {
    "writes": choices.RepeatedWrites,
    "undefined": choices.UndefinedElements,
    "ties": choices.TiedIndices,
    "mode": choices.TiedModes,
    "unique": choices.UnsortedUnique,
    **FACTORISATIONS,
}
# As many as an int64 has bits to spare for. Large results get fewer.
_DRAWS = 62
_MOST_VARIANTS, _MOST_ELEMENTS = 4096, 2**24


def choice_of(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Choice | None:
    """None if the call has one right result."""
    if not facts(node).choice or not isinstance(node.target, OpOverload):
        return None
    call = bind(node.target, args, kwargs)
    if not choices.has_plain_operands(call):
        return None
    choice = _KINDS[facts(node).choice](node, call)
    return choice if choice.is_open else None


class OpenResults:
    def __init__(
        self, program: Program, inputs: Sequence[Tensor], eager: Values, made: Mapping[Node, Choice], step: Step
    ) -> None:
        """`made` holds the choices of the run that gave `eager`, and `step` runs a node as that run did."""
        self._program, self._inputs, self._eager, self._choices, self._step = program, inputs, eager, made, step
        self._nodes = [*program.outputs, *program.placeholders]
        self._starts = [node for choice in made.values() for node in choice.open_nodes]
        #: The nodes whose values may depend on a choice.
        self.nodes = downstream(program.graph, self._starts)
        self._fed = fed_by(program.graph, self._starts)
        self._errors: dict[tuple[Node, Precision], Tensor] = {}

    @property
    def words(self) -> str:
        return " and ".join(dict.fromkeys(choice.words for choice in self._choices.values()))

    def source_of(self, node: Node) -> tuple[Choice, int] | None:
        """The choice of which the node is a result, and which one, if no other choice or write has a say in it."""
        producer: Any = node.args[0] if is_getitem(node) else node
        if producer not in self._choices or producer in self._fed or node in self._overwritten:
            return None
        if not torch.is_tensor(self._eager[node]) or not self._eager[node].numel():
            return None
        return self._choices[producer], node.args[1] if is_getitem(node) else 0  # type: ignore[return-value]

    @functools.cached_property
    def _overwritten(self) -> set[Node]:
        """The nodes whose memory a later one writes to."""
        roots, written, found = memory_roots(self._program.graph), set[Node](), set[Node]()
        for node in reversed(self._program.calls):
            if roots[node] & written:
                found.add(node)
            written = written.union(*(roots[target] for target in written_arguments(node)))
        return found

    def is_a_factor(self, node: Node) -> bool:
        """Whether the node is judged by properties in place of a budget."""
        choice, part = self.source_of(node) or (None, 0)
        return isinstance(choice, Factorisation) and any(
            each.is_proof and choice.names[part] in each.factors.split() and self._can_read(choice, each)
            for each in choice.properties
        )

    def _positions(self, choice: Choice) -> dict[int, int]:
        """For each of its results that is an output, which output."""
        sources = {position: self.source_of(node) for position, node in enumerate(self._program.outputs)}
        return {found[1]: position for position, found in sources.items() if found and found[0] is choice}

    def _can_read(self, choice: Factorisation, wanted: Property) -> bool:
        return set(wanted.factors.split()) <= {choice.names[part] for part in self._positions(choice)}

    def _parts(self, choice: Choice, position: int, results: Sequence[Any]) -> dict[int, int]:
        """As `_positions`, without results of the wrong shape or type, which have their own symptom."""
        source = self.source_of(self._nodes[position])
        assert source is not None
        positions = self._positions(choice) | {source[1]: position}
        return {part: at for part, at in positions.items() if describe(results[at]) == describe(self._at(at))}

    def _at(self, position: int) -> Any:
        return self._eager[self._nodes[position]]

    def settled(self, position: int, results: Sequence[Any]) -> Tensor | None:
        """The result, with eager's choice in place of any other right one. None if the outputs do not show it."""
        if (source := self.source_of(self._nodes[position])) is None:
            return None
        choice, part = source
        got = {each: results[at] for each, at in self._parts(choice, position, results).items()}
        return choice.settled(part, got, self._eager[choice.node])

    def missing_property(self, position: int, results: Sequence[Any], precision: Precision) -> Symptom | None:
        """None if the result is no factor."""
        choice, part = self.source_of(self._nodes[position]) or (None, 0)
        if not isinstance(choice, Factorisation):
            return None
        factors = {choice.names[each]: at for each, at in self._parts(choice, position, results).items()}
        wanted = [each for each in choice.properties if choice.names[part] in each.factors.split()]
        if not (wanted := [each for each in wanted if set(each.factors.split()) <= factors.keys()]):
            return None
        given = choice.given(self._eager[choice.node])
        names = given | {name: widen(results[at]) for name, at in factors.items()}
        operand = choice.node.all_input_nodes[0]
        limit = torch.tensor(choice.limit(precision.inner(self._eager[operand].dtype)), dtype=torch.float64)
        error = self._error_in(operand, precision).expand(choice.matrix.shape)
        inherited = (_norm(error) / _norm(choice.matrix)).nan_to_num(0.0, 0.0)
        for each in wanted:
            allowed = limit + inherited if "A" in each.scale else limit
            try:
                residual, scale = (_norm(eval(text, {"torch": torch}, names)) for text in (each.residual, each.scale))
            except RuntimeError:  # Pivots out of range, or NaN.
                residual, scale = torch.tensor(torch.nan), torch.tensor(1.0)
            if not ((residual <= allowed * scale) & residual.isfinite()).all():
                return _told(each, (residual / scale).max().item(), allowed.max().item(), given, factors)
        return None

    def _error_in(self, node: Node, precision: Precision) -> Tensor:
        """How far a right backend's value of an inner node may be from eager's."""
        if node.op != "call_function":
            return torch.zeros((), dtype=torch.float64)
        if (node, precision) not in self._errors:
            graph, copies = Graph(), dict[Node, Node]()
            graph.graph_copy(self._program.graph, copies)
            graph.output((copies[node],))
            values = {copies[each]: value for each, value in self._eager.items()}
            program = replace(self._program, graph=graph, derivation=None)
            limits = Budgets(program, self._inputs, values, precision, call_target).at(0, thorough=True)
            jumps = False if limits.undecided is None else limits.undecided
            self._errors[node, precision] = limits.allowed + widen(self._eager[node]).abs().max() * jumps
        return self._errors[node, precision]

    def compare(
        self, position: int, got: Any, expected: Any, limits: Budget, others: Sequence[Any]
    ) -> tuple[Comparison, bool]:
        """For a result that differs from eager's. Also tells whether every element of it is free."""
        got, expected = as_tensor(got), as_tensor(expected)
        runs = [as_tensor(run[position]) for run in self._runs]
        if not runs or expected.is_quantized or any(run.shape != expected.shape for run in runs):
            return Comparison(), True
        drawn = torch.stack(runs).to(expected.dtype)
        moved = ~_near(drawn, expected, limits.allowed / 2)
        allowed = limits.allowed + (of_one_op(drawn).allowed if is_inexact(drawn) else 0)
        matches, is_open = _near(drawn, got, allowed), moved.any(0)
        if self._keeps_elements_apart(self._nodes[position]):
            listed, right = is_open, matches.any(0)
        else:
            listed = self._has_two_values(drawn, moved, allowed) & is_open
            right = _takes_one_side(moved[-_DRAWS:], matches[-_DRAWS:], listed)
        free = is_open & ~listed
        if limits.undecided is not None:
            free |= is_open & limits.undecided
        comparison = compare(expected.where(free | (is_open & right), got), expected, lambda: limits, others)
        symptom = comparison.symptom
        if symptom and symptom.total and is_open[symptom.index]:
            at: Any = (slice(None), *symptom.index)
            comparison.symptom = _with_right_values(symptom, drawn[at], allowed.expand(drawn.shape)[at], matches[at])
        return comparison, bool(free.all())

    def told(self, position: int, symptom: Symptom) -> Symptom:
        """The symptom of a result that was settled, with a condition that any right choice meets."""
        choice, part = self.source_of(self._nodes[position]) or (None, 0)
        if not choice or len(symptom.index) != self._at(position).dim():
            return symptom
        if not choice.reorders:
            seen = self._at(position), *(run[position] for run in self._runs)
            values = torch.stack([each[symptom.index] for each in seen])
            return _with_right_values(symptom, values, torch.tensor(symptom.allowed or 0), torch.tensor(False))
        nearest = "(actual.reshape(-1, 1) - expected.flatten()).abs().amin(0)"
        condition = f"{nearest}.max() <= {symptom.allowed or 0:.2g}" if part == 0 else ""
        return replace(symptom, detail=f"in eager's order {symptom.detail}", condition=condition)

    def may_change_shape(self, position: int) -> bool:
        shape = as_tensor(self._at(position)).shape
        is_open = self._nodes[position] in self.nodes
        return is_open and any(as_tensor(run[position]).shape != shape for run in self._runs)

    @functools.cached_property
    def _counts(self) -> tuple[int, int]:
        """How many draws go through the variants one by one, and how many more are random."""
        results = [self._eager[node] for node in self._nodes if node in self.nodes]
        elements = sum(each.numel() for result in results for each in tensors_in(result))
        room = _MOST_ELEMENTS // max(elements, 1)
        variants = max(choice.variants for choice in self._choices.values())
        fewest = max(choice.fewest_draws for choice in self._choices.values())
        return min(variants, _MOST_VARIANTS, max(room, fewest)), _DRAWS if room >= _DRAWS else fewest

    @functools.cached_property
    def _runs(self) -> list[dict[int, Any]]:
        """The results that may depend on a choice, by position, under other right choices."""
        runs, (variants, random) = [], self._counts
        skipped = max(choice.variants for choice in self._choices.values())
        for number in [*range(variants), *range(skipped, skipped + random)]:
            step = functools.partial(self._drawing, number, torch.Generator().manual_seed(number))
            # A later op may reject what was drawn, as an index out of range.
            with contextlib.suppress(RuntimeError, IndexError), torch.random.fork_rng(devices=[]):
                values = self._program.evaluate(self._inputs, step)
                runs.append({at: values[node] for at, node in enumerate(self._nodes) if node in self.nodes})
        return runs

    def _drawing(
        self, number: int, generator: torch.Generator, node: Node, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        choice = choice_of(node, args, kwargs) if node in self._fed else self._choices.get(node)
        result = self._step(node, args, kwargs)
        return choice.draw(result, number, generator) if choice else result

    def _choices_behind(self, node: Node) -> list[Choice]:
        graph = self._program.graph
        return [choice for choice in self._choices.values() if node in downstream(graph, choice.open_nodes)]

    def _keeps_elements_apart(self, node: Node) -> bool:
        """Whether each element comes from one chosen element, of which the draws have shown every right value."""
        behind = self._choices_behind(node)
        if len(behind) != 1 or not 0 < behind[0].variants <= self._counts[0]:
            return False
        writers = [each for each in self._fed if each.op == "call_function" and written_arguments(each)]
        for each in upstream([node, *writers]) & self._fed:
            moves = op_name(each) in VIEW_OPS | NO_OPS or is_getitem(each) or facts(each).casts
            is_elementwise = moves or torch.Tag.pointwise in getattr(each.target, "tags", ())
            if not is_elementwise or (not moves and len(self.nodes.intersection(each.all_input_nodes)) > 1):
                return False
        return True

    def _has_two_values(self, drawn: Tensor, moved: Tensor, allowed: Tensor) -> Tensor:
        """The elements that hang on one coin, such as a vector's sign. Both its sides have come up often."""
        if len(drawn) < _DRAWS or not all(choice.is_discrete for choice in self._choices.values()):
            return torch.zeros_like(moved[0])
        other = drawn.gather(0, moved.byte().argmax(0, keepdim=True))
        share = moved[-_DRAWS:].double().mean(0)
        return (~moved | _near(drawn, other, allowed / 2)).all(0) & (share > 0.2) & (share < 0.8)


def _takes_one_side(moved: Tensor, matches: Tensor, listed: Tensor) -> Tensor:
    """Elements that move in the very same draws hang on the same coin, so they must all show one side of it."""
    bits = 2 ** torch.arange(len(moved)).view(-1, *[1] * listed.dim())
    coins = (moved * bits).sum(0).unique(return_inverse=True)[1]
    sides = [(matches & side).any(0) for side in (~moved, moved)]
    votes = [coins.flatten().bincount((side & listed).flatten().double())[coins] for side in sides]
    return sides[0].where(votes[0] >= votes[1], sides[1])


def _near(one: Tensor, other: Tensor, allowed: Tensor) -> Tensor:
    same = (one == other) | (one.isnan() & other.isnan())
    return same | ((widen(one) - widen(other)).abs() <= allowed) if is_inexact(one) else same


def _norm(matrices: Tensor) -> Tensor:
    return matrices.abs().double().norm(dim=(-2, -1))


def _with_right_values(symptom: Symptom, values: Tensor, allowed: Tensor, matches: Tensor) -> Symptom:
    """For an element that has several right values."""
    if matches.any():
        detail = "the elements follow no one choice, such as one sign for a whole vector"
        return Symptom(Kind.PROPERTY, detail=detail, condition="torch.allclose(actual, expected, 1e-3, 1e-5)")
    right = list({repr(each): each for each in values.tolist() if each == each and abs(each) != torch.inf}.values())
    if len(right) == 1 and values.isfinite().all():
        return symptom
    element = f"actual[{', '.join(map(str, symptom.index)) or '()'}].item()"
    return replace(
        symptom,
        detail=f"{symptom.detail}, whichever of the right results is meant",
        condition=f"any(abs({element} - right) <= {allowed.max().item():.2g} for right in {right})",
    )


def _told(
    wanted: Property, error: float, allowed: float, given: Mapping[str, Tensor], factors: Mapping[str, int]
) -> Symptom:
    read = {name for text in (wanted.residual, wanted.scale) for name in compile(text, "", "eval").co_names}
    needed = {name: value for name, value in given.items() if name in read}
    setup = [f"{name} = torch.tensor({value.tolist()}, dtype={value.dtype})" for name, value in needed.items()]
    for name in wanted.factors.split():
        wider = "" if name == "pivots" else f".to(torch.promote_types(outputs[{factors[name]}].dtype, torch.float64))"
        setup.append(f"{name} = outputs[{factors[name]}]{wider}")
    residual, scale = (f"({text}).norm(dim=(-2, -1))" for text in (wanted.residual, wanted.scale))
    return Symptom(
        Kind.PROPERTY,
        detail=f"{wanted.failure}: the relative error is {error:.2g}, over {allowed:.2g}",
        condition=f"({residual} <= {allowed:.2g} * {scale}).all()",
        setup=tuple(setup),
    )
