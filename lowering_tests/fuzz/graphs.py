"""Which graph has which number."""

import contextlib
import itertools
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from lowering_tests.common import opnames
from lowering_tests.errors import UsageError, did_you_mean
from lowering_tests.fuzz import changes, declared, growth, idioms, memory
from lowering_tests.fuzz.changes import Change
from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.rules import FAMILIES, Rule
from lowering_tests.fuzz.tape import Graph, Tape
from lowering_tests.graph.schema import is_known_op, known_ops, op_name
from lowering_tests.run.selection import suite_files
from lowering_tests.scan.spaces import Chooser, Discarded

#: Of each `_ROUND` graphs, so many are near misses while the sweep lasts, and after it.
_ROUND, _IN_THE_SWEEP, _LATER = 7, 4, 2
#: So many, at the end, are about memory. The rest are grown.
_OF_MEMORY = 2
_ATTEMPTS = 200


class Graphs:
    """`graphs[i]` depends on the seed, the ops and `i`, and on nothing else. Each graph holds one of the ops."""

    def __init__(self, seed: int, ops: Sequence[str] = ()) -> None:
        self._seed, self._ops = seed, sorted(ops)

    def __getitem__(self, index: int) -> Graph:
        turn, place = divmod(index, _ROUND)
        number = turn * _IN_THE_SWEEP + place
        is_near_miss = place < (_IN_THE_SWEEP if number < len(self._sweep) else _LATER) and bool(self._idioms)
        rng = Rng(self._seed, index)
        candidates = self._sweep[number] if is_near_miss and number < len(self._sweep) else []
        for idiom, change in candidates:
            with contextlib.suppress(Discarded):
                if self._suits(graph := changes.changed(idiom, [change], rng) if change else idiom):
                    return graph
        for attempt in range(_ATTEMPTS):
            with contextlib.suppress(Discarded):
                if place >= _ROUND - _OF_MEMORY and attempt < _ATTEMPTS / 20:
                    graph = memory.stories(rng)
                else:
                    graph = self._near_miss(rng) if is_near_miss and attempt < _ATTEMPTS / 2 else self._grown(rng)
                if self._suits(graph):
                    return graph
        raise UsageError(f"no graph with {' or '.join(self._ops)} could be made; a scan in its node file would help")

    def _suits(self, graph: Graph) -> bool:
        return not self._ops or any(_holds(graph, op) for op in self._ops)

    @cached_property
    def _idioms(self) -> list[str]:
        if not self._ops:
            return list(idioms.IDIOMS)
        return [name for name in idioms.IDIOMS if any(map(self._suits, idioms.spellings(name, Rng(0))))]

    @cached_property
    def _sweep(self) -> list[list[tuple[Graph, Change | None]]]:
        """The first near misses leave nothing to chance: each idiom as it is, and with each of its arguments changed.

        A place in the sweep has several candidates, since a change may be invalid.
        """
        rng = Rng(self._seed, "sweep")
        places: list[list[tuple[Graph, Change | None]]] = []
        for name in self._idioms:
            idiom = idioms.written(name, rng, Chooser())
            places.append([(idiom, None)])
            places += [[(idiom, change) for change in options] for options in changes.of_arguments(idiom)]
        return rng.shuffled(places)

    def _near_miss(self, rng: Rng) -> Graph:
        idiom = idioms.written(rng.among(self._idioms), rng, one_size=rng.among((idioms.ONE_SIZE, 3, None)))
        if rng.chance(0.08):
            return growth.grown(rng, start=idiom)
        count = rng.among((0, 1, 1, 1, 1, 1, 1, 2, 2, 2))
        # The idiom stays while changes are tried, or those that are hard to change would come up less.
        for _ in range(8 if count else 0):
            with contextlib.suppress(Discarded):
                return changes.changed(idiom, [changes.at_random(idiom, rng) for _ in range(count)], rng)
        return idiom

    def _grown(self, rng: Rng) -> Graph:
        if self._node_files and rng.chance(0.25):
            return growth.around_a_test(rng, self._node_files)
        graph = growth.short_chains(rng) if not self._ops and rng.chance(0.4) else growth.grown(rng, self._rules)
        if rng.chance(0.12):
            with contextlib.suppress(Discarded):
                return growth.with_dynamic_shapes(graph, rng)
        return graph

    @cached_property
    def _node_files(self) -> list[Path]:
        return suite_files(self._ops, ["nodes"])

    @cached_property
    def _rules(self) -> list[Rule]:
        """Those that can call one of the ops."""
        rules: list[Rule] = []
        for op in self._ops:
            written = [rule for rule in itertools.chain(*FAMILIES.values()) if _can_call(rule, op)]
            rules += declared.rules_by_op().get(op) or written or declared.by_schema(op)
        return rules


def check_ops(ops: Sequence[str]) -> None:
    for op in ops:
        if not is_known_op(op):
            raise UsageError(f"there is no op {op}.{did_you_mean(op, known_ops())}")


def _holds(graph: Graph, op: str) -> bool:
    return any(opnames.same_op(op_name(node), op) for node in graph.program.ops)


def _can_call(rule: Rule, op: str) -> bool:
    for seed in range(12):
        tape = Tape(Rng(seed))
        with contextlib.suppress(Discarded), tape.recording():
            if _holds(tape.finish(rule(tape, tape.x(1, 4, 4))), op):
                return True
    return False
