"""The graphs that `fuzz` generates."""

import hashlib

import pytest
import support
import torch

from lowering_tests.common import opnames
from lowering_tests.fuzz import idioms, memory
from lowering_tests.fuzz.graphs import Graphs
from lowering_tests.fuzz.rng import Rng
from lowering_tests.fuzz.tape import Tape
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.schema import is_op, op_name
from lowering_tests.graph.state import state_nodes
from lowering_tests.graph.tensors import storage_id
from lowering_tests.graph.weights import Holding, holding_of
from lowering_tests.scan.spaces import Discarded, walks

NUMBERS = [*range(0, 60), *range(5000, 5060)]


def digest(seed, numbers):
    graphs, texts = Graphs(seed), {}
    for number in numbers:
        graph = graphs[number]
        tensors = [*graph.input_sets[0], *graph.program.constants.values()]
        texts[number] = f"{graph.program.graph} {[each.double().round(decimals=3).tolist() for each in tensors]}"
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()


def test_graph_depends_on_its_seed_and_number_alone(tmp_path):
    script = "import test_fuzz_graphs as t; print(t.digest(3, t.NUMBERS[::-1]))"
    elsewhere = {"PYTHONHASHSEED": "7", "ATEN_CPU_CAPABILITY": "default"}
    printed = support.python("-c", script, cwd=support.ROOT / "tests/fuzz", env=elsewhere).stdout.strip()
    assert printed == digest(3, NUMBERS) != digest(4, NUMBERS)


def test_every_spelling_of_every_idiom_is_valid():
    assert len(idioms.IDIOMS) >= 60
    for name in idioms.IDIOMS:
        for chooser in walks(lambda chooser, name=name: idioms.written(name, Rng(0), chooser)):
            assert idioms.written(name, Rng(1), type(chooser)(chooser.made)).program.ops


def test_growth_reaches_each_kind_of_graph():
    graphs = list(map(Graphs(0).__getitem__, range(5000, 7100, 7)))

    def repeats(graph):
        calls = [repr((node.target, node.args)) for node in graph.program.ops]
        return len(set(calls)) < len(calls)

    assert any(len(graph.input_sets) > 1 for graph in graphs)
    assert any(written_inputs(graph.program.graph) for graph in graphs)
    assert any(len(set(map(storage_id, graph.input_sets[0]))) < len(graph.input_sets[0]) for graph in graphs)
    assert any(graph.program.constants for graph in graphs) and any(map(repeats, graphs))
    assert any(sum(map(is_op, node.users)) > 1 for graph in graphs for node in graph.program.ops)


def test_stories_reach_views_writes_positions_and_state():
    programs = [memory.stories(Rng(number)).program for number in range(150)]
    ops = {op_name(node).removeprefix("aten::") for program in programs for node in program.ops}
    assert ops >= {"as_strided", "unfold", "diagonal", "expand", "index_put", "index_copy", "clone", "cat", "argmin"}
    assert {holding_of(node) for program in programs for node in state_nodes(program)} == set(Holding)


@pytest.mark.parametrize(
    "code", [lambda x: x[0].expand(3, 3).fill_(1), lambda x: x[1:].copy_(x[:-1].clone()), lambda x: x[0].add_(x[1])]
)
def test_a_write_with_one_right_answer_is_taken(code):
    with (tape := Tape(Rng(0))).recording():
        assert tape.finish(code(tape.x(3, 3))).program.mutates


@pytest.mark.parametrize("op", ["conv2d", "aten::Erf", "copy_", "topk", "atan2", "lstm"])
def test_op_steers_every_graph(op):
    graphs = Graphs(0, [opnames.canonical(op)])
    for number in range(10):
        assert any(opnames.same_op(op_name(node), opnames.canonical(op)) for node in graphs[number].program.ops)


@pytest.mark.parametrize(
    "code",
    [
        lambda t, x: x[1:].add_(x[:-1]),
        lambda t, x: x.t().reshape(-1).zero_(),
        lambda t, x: t.weight(3, 3).add_(x),
        lambda t, x: x[0].expand(3, 3).copy_(t.x(3, 3)),
        lambda t, x: x.index_put([torch.tensor([0, 0])], x[:2]),
        lambda t, x: (x - 100).log(),
        lambda t, x: torch.empty_like(x),
    ],
)
def test_call_with_no_one_right_answer_is_refused(code):
    with pytest.raises(Discarded), (tape := Tape(Rng(0))).recording():
        code(tape, tape.x(3, 3))
