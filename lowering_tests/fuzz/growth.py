"""Grows a graph call by call, running each in eager, so that every graph is valid."""

import contextlib
import functools
import math
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from lowering_tests.fuzz import changes, declared, memory, rules, suite_calls
from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.rules import Rule
from lowering_tests.fuzz.tape import Graph, Tape
from lowering_tests.graph.facts import facts_of
from lowering_tests.scan.spaces import Discarded

_TRIES_FOR_A_CALL = 8
_REPEATS = "repeats"
# Most rewrites of a compiler are about these.
_FAVOURED = ["arithmetic", "arithmetic", "views", "views", "writes", "reductions", "constants", _REPEATS]


@functools.cache
def families() -> dict[str, list[Rule]]:
    written = rules.FAMILIES | {"views": [*rules.FAMILIES["views"], *memory.VIEWS], "positions": memory.POSITIONS}
    drawn = declared.families()
    return {name: [*written.get(name, ()), *drawn.get(name, ())] for name in written | drawn} | {_REPEATS: [_again]}


def grown(rng: Rng, wanted: Sequence[Rule] = (), start: Graph | None = None) -> Graph:
    """One of its calls comes from `wanted`. With a `start`, a few calls are added to that graph."""
    tape = Tape(rng, one_size=rng.among((None, None, 3, 4)))
    chosen = list(dict.fromkeys(rng.among([*families(), *_FAVOURED]) for _ in range(rng.among((2, 3, 3, 4)))))
    steps = [families()[rng.among(chosen)] for _ in range(rng.among((1, 2) if start else range(3, 9)))]
    if wanted:
        steps[rng.index(len(steps))] = list(wanted)
    with tape.recording():
        if start:
            tape.kept += changes.replay(start, tape)
        else:
            _begin(tape, "layers" in chosen, steps[0])
        for step in steps:
            _add_a_call(tape, step)
        if rng.chance(0.25):
            tape.kept.append(rng.among(tape.values))
        graph = tape.finish(tape.loose_ends())
    if len(graph.program.ops) < 2:
        raise Discarded("it has one op")
    graph.origin = [*(start.origin if start else ()), f"grown from {', '.join(chosen)}"]
    return graph


def around_a_test(rng: Rng, files: Sequence[Path]) -> Graph:
    """A call of a node test, between other ops."""
    tape = Tape(rng)
    with torch.random.fork_rng(devices=[]), tape.recording():
        suite_calls.called(tape, file := rng.among(files))
        # What follows one of several right results could not be judged.
        is_open = any(facts_of(op).choice or torch.Tag.nondeterministic_seeded in op.tags for op, _ in tape.calls)
        for _ in range(0 if is_open else rng.among((1, 2))):
            _add_a_call(tape, [*rules.EVERYDAY, *memory.VIEWS, *memory.POSITIONS], on_the_last=1)
        graph = tape.finish(tape.loose_ends())
    graph.origin = [f"a call of {file.name} between other ops"]
    return graph


def short_chains(rng: Rng) -> Graph:
    """Everyday ops, a few in a row. In one long chain, later ops would hide what a rewrite does to the first."""
    tape = Tape(rng, one_size=rng.among((None, 3)))
    with tape.recording():
        for _ in range(3):
            # So that a second operand comes from the same chain.
            earlier, tape.values = tape.values, []
            tape.x(*(1 if rng.chance(0.12) else size for size in tape.sizes(rng.among((2, 3, 3)))), scale=2)
            for _ in range(rng.among((2, 3, 3, 4))):
                _add_a_call(tape, [*rules.EVERYDAY, *rules.FAMILIES["constants"] * 2, _again, _again], on_the_last=1)
            tape.values = [*earlier, *tape.values]
        graph = tape.finish(tape.loose_ends())
    graph.origin = ["short chains of everyday ops"]
    return graph


def _begin(tape: Tape, with_an_image: bool, step: Sequence[Rule]) -> None:
    rng = tape.rng
    # Some scans fit hardly any tensor but one of their own.
    if isinstance(rule := rng.among(step), functools.partial) and rule.func is declared.drawn_call:
        with contextlib.suppress(Discarded), tape.attempt():
            return rule(tape, None)
    shape = [rng.among((1, 2)), *tape.sizes(3)] if with_an_image else tape.sizes(rng.among((1, 2, 2, 2, 3, 3, 4)))
    if len(shape) in (2, 3) and rng.chance(0.1):
        shape[-2:] = rng.among((16, 17)), rng.among((17, 33))
    with tape.paused():
        x = rng.normal([2, *shape]) * rng.among((1, 1, 3))
        if rng.chance(0.25):
            # Ties, which tell `>` from `>=`, or integers.
            x = (x * 2).round().to(rng.among((torch.float32, torch.float32, torch.int32, torch.int64)))
        elif rng.chance(0.05):
            x.view(-1)[:3], tape.allows_nan = torch.tensor([math.nan, math.inf, -math.inf])[: x.numel()], True
        overlapping = x.view(-1)[1 : 1 + x[0].numel()].view(shape)
        inputs = [x[0], rng.among((x[0], overlapping))] if rng.chance(0.06) else [x[0].clone()]
    tape.inputs(inputs)


def _add_a_call(tape: Tape, options: Sequence[Rule], on_the_last: float = 0.65) -> None:
    rng = tape.rng
    for _ in range(_TRIES_FOR_A_CALL):
        with contextlib.suppress(Discarded), tape.attempt():
            rng.among(options)(tape, tape.values[-1] if rng.chance(on_the_last) else rng.among(tape.values))
            return


def _again(tape: Tape, _: Tensor) -> None:
    """An earlier call once more, or nearly, for a compiler to take for the same."""
    op, arguments = tape.rng.among(tape.calls)
    tape.rng.among(changes.NEARLY_THE_SAME)(tape, op, arguments)


def with_dynamic_shapes(graph: Graph, rng: Rng) -> Graph:
    """Two more sets of inputs, in which one size has grown."""
    inputs = graph.input_sets[0]
    size = rng.among([size for x in inputs for size in x.shape if size > 1])
    anywhere = rng.chance(0.5)

    def longer(x: Tensor, length: int) -> Tensor:
        for dim in [dim for dim in range(x.dim()) if x.shape[dim] == size][: None if anywhere else 1]:
            x = x.index_select(dim, rng.integers(0, size, [length]))
        return x.clone()

    input_sets = [[longer(x, length) for x in inputs] for length in (size + 2, 2 * size + 1)]
    for others in input_sets:
        with (tape := Tape(rng)).recording():
            changes.replay(graph, tape, inputs=others)
    return Graph(graph.program, [input_sets[0], inputs, input_sets[1]], [*graph.origin, "dynamic shapes"])
