"""The graphs of `fuzz --like`: near misses of the user's own block, and parts of it inside larger graphs."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lowering_tests.diagnose import seeded
from lowering_tests.engine.case import Calls, Case
from lowering_tests.errors import UsageError
from lowering_tests.fuzz import changes, growth
from lowering_tests.fuzz.changes import Change
from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.tape import MOST_ELEMENTS, Graph
from lowering_tests.graph.cut import Activations
from lowering_tests.graph.program import Values
from lowering_tests.graph.tensors import tensors_in
from lowering_tests.model.capturing import capture_model
from lowering_tests.model.target import load_target
from lowering_tests.run.seeding import seed_everything
from lowering_tests.scan.spaces import Discarded

#: One graph in so many is a larger one.
_LARGER = 6
_ROUNDS = 6
_ATTEMPTS = 200
# A block with a larger tensor is mostly tried at smaller sizes.
_CHEAP_ELEMENTS = 2**16


def block_of(target: str) -> Graph:
    seed_everything("like")
    model = capture_model(load_target(target))
    program, inputs = replace(model.program, state=[]), [*model.input_sets[0], *model.program.state]
    block = Graph(program, [inputs], ["the block"], max(MOST_ELEMENTS, 4 * _most_elements(program.evaluate(inputs))))
    try:
        return changes.replayed(block, [], Rng(0))
    except Discarded as reason:
        raise UsageError(f"{target} cannot be varied, because of one of its calls: {reason}") from None


def _most_elements(values: Values) -> int:
    return max(map(torch.numel, tensors_in(list(values.values()))))


class NearMisses:
    """`graphs[i]` depends on the seed, the block and `i`. The first have one change each, in turn."""

    def __init__(self, seed: int, block: Graph) -> None:
        self._seed, self._block = seed, block
        is_cheap = _most_elements(block.program.evaluate(block.input_sets[0])) <= _CHEAP_ELEMENTS
        resized = [graph for graph in (self._with_one_size(), self._with_small_sizes()) if graph]
        #: Where all sizes agree, a change of axis still gives a valid graph. Where they differ, a mix-up shows.
        self._forms = [*resized[:1], block, *resized[1:]] if is_cheap or not resized else resized
        self._made: list[Graph] = []
        self._sweep = self._distinct(self._in_turn())

    def __getitem__(self, index: int) -> Graph:
        turn, place = divmod(index, _LARGER)
        number, is_larger = index - turn, place == _LARGER - 1
        self._made += itertools.islice(self._sweep, max(0, number + 1 - len(self._made)))
        if number < len(self._made) and not is_larger:
            return self._made[number]
        rng = Rng(self._seed, index)
        for _ in range(_ATTEMPTS):
            with contextlib.suppress(Discarded):
                form = rng.among(self._forms)
                if is_larger:
                    return _inside_a_larger_graph(form, rng)
                return changes.changed(form, [changes.at_random(form, rng) for _ in range(rng.among((1, 2, 2)))], rng)
        return self._block

    def _distinct(self, graphs: Iterator[Graph]) -> Iterator[Graph]:
        seen = set()
        for graph in graphs:
            tensors = [*graph.input_sets[0], *graph.program.weights.values()]
            outline = [(each.shape, each.stride(), each.dtype) for each in tensors]
            if (key := f"{graph.program.text} {outline} {graph.origin[-1]}") not in seen:
                seen.add(key)
                yield graph

    def _in_turn(self) -> Iterator[Graph]:
        yield from dict.fromkeys([self._block, *self._forms])
        rng = Rng(self._seed, "sweep")
        for turn in range(_ROUNDS):
            forms = self._forms[turn % 2 :] + self._forms[: turn % 2]
            places = [changes.every_change(form, turn) for form in forms]
            # The forms have the same calls, so a place is the same change in each.
            for alternatives in rng.shuffled(list(zip(*places, strict=False))):
                yield from itertools.islice(_valid(zip(forms, alternatives, strict=True), rng), 1)

    def _sizes(self) -> list[int]:
        values = self._block.program.evaluate(self._block.input_sets[0])
        return sorted({size for tensor in tensors_in(list(values.values())) for size in tensor.shape if size > 1})

    def _with_one_size(self) -> Graph | None:
        width = (self._block.input_sets[0][0].shape or [4])[-1]
        found = (self._resized(dict.fromkeys(self._sizes(), size)) for size in (width, 8, 4) if size > 2)
        return next((graph for graph in found if graph and graph.most_elements == MOST_ELEMENTS), None)

    def _with_small_sizes(self) -> Graph | None:
        return self._resized(dict(zip(self._sizes(), itertools.cycle((2, 3, 5, 4, 7, 6)))))

    def _resized(self, lengths: dict[int, int]) -> Graph | None:
        """With as many of the new sizes as the block takes. One that is a product of two others may have to stay so."""
        products = dict(lengths)
        for size in sorted(lengths):
            factors = [(one, size // one) for one in lengths if one * (size // one) == size and size // one in lengths]
            if factors:
                products[size] = products[factors[-1][0]] * products[factors[-1][1]]
        for whole in (lengths, products):
            if graph := self._at(whole):
                return graph
        taken: dict[int, int] = {}
        for size, length in lengths.items():
            taken |= {size: length} if size != length and self._at(taken | {size: length}) else {}
        return self._at(taken) if taken else None

    def _at(self, lengths: Mapping[int, int]) -> Graph | None:
        with contextlib.suppress(Discarded, RuntimeError, IndexError, ValueError):
            case = seeded.resized(Case(self._block.program, Calls(self._block.input_sets)), lengths, None)
            most = _most_elements(case.program.evaluate(case.input_sets[0]))
            if most <= max(_CHEAP_ELEMENTS, self._block.most_elements // 4):
                origin = ["the block at other sizes"]
                graph = Graph(
                    case.program, case.input_sets, origin, MOST_ELEMENTS if most <= MOST_ELEMENTS else 4 * most
                )
                return changes.replayed(_with_other_floats(graph), [], Rng(0))
        return None


def _with_other_floats(graph: Graph) -> Graph:
    """A dimension that has grown repeats its elements, and a mix-up of equal ones would not show."""
    rng = Rng(0)

    def stirred(x: Tensor) -> Tensor:
        is_rich = x.is_floating_point() and len(x.unique()) > 2
        return (x * (1 + 0.25 * rng.normal(x.shape).clamp(-2, 2))).to(x.dtype) if is_rich else x

    constants = {name: stirred(value) for name, value in graph.program.constants.items()}
    program = replace(graph.program, constants=constants)
    return replace(graph, program=program, input_sets=[list(map(stirred, graph.input_sets[0]))])


def _valid(candidates: Iterator[tuple[Graph, Sequence[Change]]], rng: Rng) -> Iterator[Graph]:
    for form, alternatives in candidates:
        for change in alternatives:
            with contextlib.suppress(Discarded):
                yield changes.changed(form, [change], rng)


def _inside_a_larger_graph(block: Graph, rng: Rng) -> Graph:
    """The block or a run of its calls, with an op before it and a few after."""
    ops, part = block.program.ops, block
    if len(ops) > 2 and rng.chance(0.5):
        length = rng.among(range(2, len(ops)))
        start = rng.index(len(ops) - length + 1)
        piece = Activations(block.program, block.input_sets[0]).cut(ops[start : start + length])
        program, inputs = replace(piece.program, state=[]), [*piece.inputs, *piece.program.state]
        part = Graph(program, [inputs], [f"{length} calls of the block"], block.most_elements)
    with contextlib.suppress(Discarded):
        part = changes.changed(part, [changes.with_an_op_before(part, rng)], rng)
    return growth.grown(rng, start=part)
