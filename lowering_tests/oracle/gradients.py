"""What is expected of a backward pass, beyond what is of any program: PyTorch leaves some gradients open.

Its autograd notes fix the gradient at a kink, and the docs of `amax` and `max` fix it at a tie. They call it arbitrary
where the function is not defined, and say nothing of which of several equal elements a sort or a pooling picks.
"""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.graph.branches import with_branches_taken
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program, Values, call_target
from lowering_tests.graph.rewriting import Rewriting
from lowering_tests.graph.schema import bind, is_getitem, op_name, shortest_call
from lowering_tests.graph.tensors import are_large, as_tensor, has_arithmetic, is_plain, tensors_in
from lowering_tests.oracle import unspecified
from lowering_tests.oracle.budget import Budget
from lowering_tests.oracle.compare import Comparison, Tolerance, compare
from lowering_tests.oracle.estimate import Estimate
from lowering_tests.oracle.expectation import Expectation, Judgement
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact
from lowering_tests.oracle.slices import SlicedExpectation
from lowering_tests.oracle.symptom import Kind, Symptom
from lowering_tests.oracle.traits import traits_of

aten = torch.ops.aten
_DERIVED = Tolerance()
# The first two prefer the first and the last of tied elements, and the rest choose at random.
_TIE_BREAKS = 16


def expectation_of(program: Program, inputs: Sequence[Tensor], eager: Sequence[Any] | None = None) -> Expectation:
    if program.derivation:
        return GradientExpectation(program, inputs)
    kind = SlicedExpectation if are_large(inputs) else Expectation
    return kind(with_branches_taken(program, inputs), inputs, eager)


class GradientExpectation(Expectation):
    _NOTHING_DECIDED = "PyTorch leaves every element of the gradients open, or rounding can put it across a jump"

    def __init__(self, program: Program, inputs: Sequence[Tensor]) -> None:
        assert program.derivation is not None
        self._derivation = program.derivation
        self._given = dict(zip((node.name for node in program.placeholders), inputs, strict=True))
        super().__init__(program, inputs)

    @functools.cached_property
    def _forward(self) -> dict[str, Any]:
        """Each value of the forward pass, by name."""
        with torch.random.fork_rng(devices=[]):
            values = self._derivation.forward.evaluate([self._given[name] for name in self._derivation.inputs])
        return {node.name: value for node, value in values.items()}

    def _leaf(self, position: int) -> Tensor | None:
        """The input whose gradient this result is, as it was before the call."""
        name = self._derivation.gradients.get(self._nodes[position].name)
        return next((self._given[ours] for ours, theirs in self._derivation.leaves.items() if theirs == name), None)

    def label(self, position: int) -> str:
        derivation, name = self._derivation, self._nodes[position].name
        forward = derivation.forward
        labels = {node.name: f"output {at}" for at, node in enumerate(forward.outputs)}
        labels |= {node.name: node.meta.get("label", node.name) for node in forward.placeholders}
        if name in derivation.gradients:
            return f"gradient of {labels[derivation.gradients[name]]}: "
        if name in derivation.shown:
            return f"{labels.get(derivation.shown[name], 'the result of dropout')} of the forward pass: "
        given = labels[derivation.inputs[name]] if name in derivation.inputs else "an output gradient"
        return f"{given} after the call: "

    @functools.cached_property
    def traits(self) -> set[str]:
        """Those of the forward pass, since autograd's own scalars and empty buffers are nothing unusual."""
        forward = self._derivation.forward
        values = {node: self._forward[node.name] for node in forward.graph.nodes if node.name in self._forward}
        found = traits_of(forward, [self._given[name] for name in self._derivation.inputs], values)
        own = {"random": self.draws_random_numbers, "non_finite": not all_finite(self.expected)}
        own["int64"] = any(each.dtype == torch.int64 for each in tensors_in(list(self.values.values())))
        return found | {name for name, holds in own.items() if holds}

    def _estimate(self, tolerance: Tolerance) -> Estimate | None:
        estimate = super()._estimate(tolerance)
        return None if estimate and self._undefined else estimate

    def _proves_something(self, position: int) -> bool:
        return self._leaf(position) is not None

    def budget_at(self, position: int, tolerance: Tolerance, with_exact: bool = True, thorough: bool = True) -> Budget:
        limits = super().budget_at(position, tolerance, with_exact, thorough)
        for mask in (self._undefined.get(position), self._tied.get(position) if thorough else None):
            limits = limits if mask is None else limits.leaving_open(mask)
        return limits

    @functools.cached_property
    def _undefined(self) -> dict[int, Tensor]:
        """By position, the elements that a NaN or an infinity of the forward pass has a say in."""
        if all_finite([*self._forward.values(), *self.expected]):
            return {}
        poisoned = {
            ours: self._given[ours].where(as_tensor(self._forward[theirs]).isfinite(), torch.nan)
            for ours, theirs in self._derivation.seeds.items()
        }
        with torch.random.fork_rng(devices=[]):
            reached = self.program.results(self.program.evaluate(list((self._given | poisoned).values()), _spreading))
        return {
            position: as_tensor(reached[position]).isnan() | as_tensor(result).isnan() | ~leaf.isfinite()
            for position, result in enumerate(self.expected)
            if (leaf := self._leaf(position)) is not None
        }

    @functools.cached_property
    def _at_other_ties(self) -> list[list[Any]]:
        """The results when ties are broken in other ways."""
        if not any(facts(node).picks for node in self.program.ops) or self.draws_random_numbers:
            return []
        steps = (functools.partial(_breaking_ties, draw) for draw in range(_TIE_BREAKS))
        return [self.program.results(self.program.evaluate(self.inputs, step)) for step in steps]

    @functools.cached_property
    def _tied(self) -> dict[int, Tensor]:
        """By position, the elements that depend on how a tie is broken."""
        found = {}
        for position, expected in enumerate(self.expected if self._at_other_ties else ()):
            if (leaf := self._leaf(position)) is not None and is_plain(expected):
                moved = torch.stack([run[position] != expected for run in self._at_other_ties]).any(0)
                groups = _Groups(leaf)
                found[position] = groups.total(moved) > 0 if self._ties_lie_in(position, groups) else moved
        return found

    def _ties_lie_in(self, position: int, groups: "_Groups") -> bool:
        """Whether breaking a tie only moves gradient between equal elements of the input itself."""
        right, allowed = groups.total(self.expected[position]), groups.total(self._allowed(position))
        return not any(((groups.total(run[position]) - right).abs() > allowed).any() for run in self._at_other_ties)

    def _allowed(self, position: int) -> Tensor:
        return super().budget_at(position, _DERIVED, thorough=False).allowed.expand(self.expected[position].shape)

    def _compare(
        self,
        position: int,
        got: Any,
        outputs: Values,
        limits: Callable[..., Budget],
        others: Sequence[Any],
        precision: str | None,
    ) -> Comparison:
        comparison = super()._compare(position, got, outputs, limits, others, precision)
        leaf, expected = self._leaf(position), self.expected[position]
        # In a declared precision, elements tie that differ in eager.
        if comparison.symptom or precision or leaf is None or not any(facts(node).picks for node in self.program.ops):
            return comparison
        if compare(got, expected, lambda: Budget(self._allowed(position))).symptom and position in self._tied:
            self._insist_on_a_subgradient(position, got, _Groups(leaf))
        return comparison

    def _insist_on_a_subgradient(self, position: int, got: Tensor, groups: "_Groups") -> None:
        """Tied elements may share their gradient in any way, but must not lose any, nor get more than there is."""
        if not self._ties_lie_in(position, groups) or self._budgets.computed & _picked_from(self.program):
            return
        runs = torch.stack([run[position].double() for run in self._at_other_ties])
        allowed = groups.total(self._allowed(position))
        judged = self._tied[position] & (groups.total(self._undefined.get(position, torch.zeros_like(got))) == 0)
        lost = (groups.total(got) - groups.total(self.expected[position])).abs()
        least, most = groups.total(runs.amin(0).clamp(max=0)), groups.total(runs.amax(0).clamp(min=0))
        excess = torch.maximum(got - most, least - got)
        if (wrong := judged & ~(torch.maximum(lost, excess) <= allowed)).any():
            at = ", ".join(map(str, wrong.nonzero()[0].tolist()))
            raise unspecified.Violation(
                f"the tied elements that equal the one at [{at}] do not share eager's gradient among them",
                "torch.allclose(actual, expected)",
            )

    def judge(
        self,
        results: Sequence[Any],
        tolerance: Tolerance = _DERIVED,
        also_right: Sequence[Any] = (),
        is_capture: bool = False,
    ) -> Judgement:
        """With dropout, the gradients are those of the masks that the backend's own forward pass used."""
        shown = {node.args[0]: at for at, node in enumerate(self.program.outputs) if _is_first_result(node)}
        alike = all(_is_like(results[at], self.expected[at]) for at in shown.values())
        shows_masks = all(_is_dropout(node) and node in shown for node in self._random_arguments)
        if not (self._random_arguments and alike and shows_masks):
            return super().judge(results, tolerance, also_right, is_capture)
        kept = {node: results[shown[node]] != 0 for node in self._random_arguments}
        pinned = _WithMasks(self.program, self.inputs, kept)
        judgement = pinned.judge(results, tolerance)
        for node, mask in kept.items():
            try:
                unspecified.share_kept(mask[pinned.shows_in[node]], self._random_arguments[node]["p"])
            except unspecified.Violation as violation:
                symptom = Symptom(Kind.PROPERTY, detail=violation.args[0], condition=violation.args[1])
                judgement.add(shown[node], self.label(shown[node]), Comparison(symptom))
        judgement.doubts += filter(None, [pinned.weakness(tolerance)])
        return judgement


class _WithMasks(GradientExpectation):
    """The same backward pass with given masks in place of dropout's own."""

    def __init__(self, program: Program, inputs: Sequence[Tensor], kept: dict[Node, Tensor]) -> None:
        pinned, sources = _pinned(program, kept)
        super().__init__(pinned, inputs)
        by_name = {node.name: value for node, value in self.values.items()}
        #: For each dropout, the elements of which its result tells whether they were kept. A zero stays zero anyway.
        self.shows_in = {node: by_name[name] != 0 for node, name in sources.items()}
        other = _pinned(program, {node: mask | ~self.shows_in[node] for node, mask in kept.items()})[0]
        self._if_kept = other.results(other.evaluate(inputs))

    def budget_at(self, position: int, tolerance: Tolerance, with_exact: bool = True, thorough: bool = True) -> Budget:
        limits = super().budget_at(position, tolerance, with_exact, thorough)
        unknown = self._if_kept[position] != self.expected[position]
        return limits.leaving_open(unknown) if self._leaf(position) is not None else limits


def _pinned(program: Program, kept: dict[Node, Tensor]) -> tuple[Program, dict[Node, str]]:
    """Also gives the name that each dropout's input has there."""
    assert program.derivation is not None
    rewriting = Rewriting(program.placeholders, program.weights)
    for node in program.calls:
        if node in kept:
            source, p = rewriting.translated(node.args[:2])
            masked = rewriting.call(aten.mul.Tensor, (source, mask := rewriting.constant(kept[node])))
            masked.meta["dropout"] = node
            rewriting.copies[node] = rewriting.call(aten.mul.Tensor, (masked, 1 / (1 - p))), mask
        else:
            rewriting.copy(node)
    pinned = rewriting.giving(program.outputs)
    names = {old.name: new.name for old, new in zip(program.outputs, pinned.outputs, strict=True)}
    gradients, shown = (
        {names[name]: theirs for name, theirs in part.items()}
        for part in (program.derivation.gradients, program.derivation.shown)
    )
    pinned.derivation = replace(program.derivation, gradients=gradients, shown=shown)
    return pinned, {node.meta["dropout"]: str(node.args[0]) for node in pinned.ops if "dropout" in node.meta}


def _is_dropout(node: Node) -> bool:
    return op_name(node) == "aten::native_dropout"


def _is_first_result(node: Node) -> bool:
    return is_getitem(node) and node.args[1:] == (0,)


def _is_like(got: Any, expected: Tensor) -> bool:
    return torch.is_tensor(got) and (got.shape, got.dtype) == (expected.shape, expected.dtype)


def all_finite(values: Sequence[Any]) -> bool:
    floats = filter(is_inexact, tensors_in(values))
    return all((each if has_arithmetic(each) else widen(each)).isfinite().all() for each in floats)


def _spreading(node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Runs a node. Whether a gate such as `hardtanh_backward` opens for NaN depends even on eager's vector width."""
    result = call_target(node, args, kwargs)
    if facts(node).jumps and op_name(node).endswith("_backward") and is_inexact(result):
        for saved in tensors_in(args[1:]):
            result = result.where(~saved.isnan(), torch.nan) if saved.shape == result.shape else result
    return result


def _picked_from(program: Program) -> set[Any]:
    return {node.args[0] for node in program.ops if facts(node).picks}


class _Groups:
    """The elements of a tensor, in groups of equal value."""

    def __init__(self, tensor: Tensor) -> None:
        self._groups = tensor.double().unique(return_inverse=True)[1]

    def total(self, values: Tensor) -> Tensor:
        """For each element, the sum of `values` over its group."""
        sums = torch.zeros(self._groups.numel(), dtype=torch.float64)
        return sums.index_add(0, self._groups.flatten(), values.double().flatten())[self._groups]


def _breaking_ties(draw: int, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """Runs a node. One that picks elements gives its own values, with the indices of some other right choice."""
    result = call_target(node, args, kwargs)
    if not facts(node).picks or not isinstance(result, tuple) or kwargs.get("stable"):
        return result
    arguments = bind(node.target, args, kwargs)  # type: ignore[arg-type]
    source, generator = arguments["self"], torch.Generator().manual_seed(draw)
    rising = torch.arange(source.numel(), dtype=torch.float64).view(source.shape) / max(1, source.numel())
    nudges = (rising, 1 - rising)[draw] if draw < 2 else torch.rand(source.shape, generator=generator).double()
    with contextlib.suppress(IndexError):  # A 0-d or empty tensor has no ties.
        if op_name(node) == "aten::mode":
            dim = arguments["dim"]
            found = source == (result[0] if arguments["keepdim"] else result[0].unsqueeze(dim))
            return result[0], (found + nudges / 2).argmax(dim, arguments["keepdim"])
        ranks = source.double().unique(return_inverse=True)[1] + nudges / 2
        nudged = shortest_call(node.target, arguments | {"self": ranks.where(~source.isnan(), torch.nan)})  # type: ignore[arg-type]
        indices = call_target(node, list(nudged[0]), nudged[1])[1]
        return (source.gather(arguments["dim"], indices) if arguments.get("sorted") is False else result[0]), indices
    return result
