"""What a shared compile does when the backend declines it."""

import pytest
import torch

from lowering_tests import Unsupported, Verdict
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture import Subject, capture
from lowering_tests.engine import batch
from lowering_tests.engine.case import Calls, Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.settings import Settings

OPS = ["sin", "cos", "tan", "exp", "abs", "neg", "tanh", "erf"]


class DeclinesExp(Interpreter):
    batch_size = len(OPS)

    def __init__(self, message):
        self.message, self.compiles = message, 0

    def compile(self, graph, example_inputs):
        self.compiles += 1
        if any(node.target is torch.ops.aten.exp.default for node in graph.graph.nodes):
            raise Unsupported(self.message)
        return super().compile(graph, example_inputs)


class Unary(torch.nn.Module):
    def __init__(self, op):
        super().__init__()
        self.op = getattr(torch, op)

    def forward(self, x):
        return self.op(x)


def compiles_needed(message):
    x, backend = torch.randn(5), DeclinesExp(message)
    cases = [Case(capture(Subject(Unary(op), (x,)), "export"), Calls([[x]])) for op in OPS]
    for result in Engine(Settings(backend)).check_together(cases):
        if result.case.ops == ["aten::exp"]:
            assert (result.verdict, result.outcome.sharers) == ("unsupported", 1)
        else:
            assert result.verdict == "pass"
    return backend.compiles


@pytest.mark.parametrize("message", ["no rule for aten.exp.default", "Missing operator: aten::exp", "['exp.default']"])
def test_the_case_that_the_message_names_goes_alone_and_the_rest_stay_together(message):
    assert compiles_needed(message) == 3


def test_a_message_may_name_what_an_op_was_decomposed_into():
    x = torch.randn(1, 2, 6)
    modules = [torch.nn.MaxPool1d(2), *map(Unary, OPS)]
    pool, *others = (Case(capture(Subject(module, (x,)), "export"), Calls([[x]])) for module in modules)
    assert batch._worth_another_try([pool, *others], "no aten.max_pool2d_with_indices.default") == [others]


@pytest.mark.parametrize("message", ["no", "no rule for aten.sin.default"])
def test_a_silent_or_misleading_message_costs_only_compiles(message):
    assert compiles_needed(message) > 3


class FusesIntoAten(Interpreter):
    """It hands `mm` with the `add` after it to PyTorch's `addmm`, and says nothing."""

    batch_size = 4

    def compile(self, graph, example_inputs):
        aten = torch.ops.aten

        def run(*inputs):
            values = dict(zip(graph.graph.find_nodes(op="placeholder"), inputs, strict=True))
            for node in graph.graph.nodes:
                if node.target is aten.add.Tensor:
                    values[node] = torch.addmm(values[node.args[1]], *map(values.get, node.args[0].args))
                elif node.target is aten.addmm.default:
                    values[node] = torch.addmm(*map(values.get, node.args))
                elif node.target is aten.neg.default:
                    values[node] = torch.from_numpy(-values[node.args[0]].numpy())
            return [values[node] for node in graph.graph.output_node().args[0]]

        return run


def test_a_kernel_that_a_neighbour_accounts_for_is_still_a_fallback():
    inputs = [torch.randn(3, 3) for _ in range(3)]
    functions = [lambda a, b, c: torch.addmm(a, b, c), lambda a, b, c: a.mm(b) + c, lambda a, b, c: -a]
    cases = [Case(capture(Subject.of(function, inputs), "export"), Calls([inputs])) for function in functions]
    verdicts = {result.case: result.verdict for result in Engine(Settings(FusesIntoAten)).check_together(cases)}
    assert [verdicts[case] for case in cases] == ["fallback", "fallback", "pass"]


class OwnsUpToSum(Interpreter):
    """It leaves `sum` to PyTorch and says so. Every other op it runs itself."""

    batch_size, compiles = 4, 0

    def compile(self, graph, example_inputs):
        self.compiles += 1
        run = super().compile(graph, example_inputs)

        def with_the_sum(*inputs):
            for _ in self.placement(graph, run):
                inputs[0].sum()
            return run(*inputs)

        return with_the_sum

    def placement(self, graph, compiled):
        return {node.name: "fallback" for node in graph.graph.nodes if node.target is torch.ops.aten.sum.default}


def test_cases_that_were_blamed_for_a_neighbours_kernel_share_their_next_compile():
    x, backend = torch.randn(5), OwnsUpToSum()
    cases = [
        Case(capture(Subject.of(op, (x,)), "export"), Calls([[x]])) for op in (torch.sum, torch.mean, torch.nanmean)
    ]
    verdicts = {result.case: result.verdict for result in Engine(Settings(backend)).check_together(cases)}
    assert [verdicts[case] for case in cases] == ["fallback", "pass", "pass"] and backend.compiles == 2


class KeepsTheExample(Interpreter):
    batch_size = 4

    def compile(self, graph, example_inputs):
        run = super().compile(graph, example_inputs)
        return lambda *inputs: run(*example_inputs)


def test_a_case_whose_inputs_cannot_vary_does_not_shield_its_neighbours():
    modules = [(Unary("nonzero"), torch.ones(3, dtype=torch.bool)), (Unary("sin"), torch.randn(3))]
    cases = [Case(capture(Subject(module, (x,)), "export"), Calls([[x]])) for module, x in modules]
    results = Engine(Settings(KeepsTheExample, allow=frozenset({Verdict.FALLBACK}))).check_together(cases)
    found = {result.case.ops[0]: (result.verdict, result.outcome.sharers) for result in results}
    assert found == {"aten::nonzero": ("pass", 2), "aten::sin": ("fallback", 2)}
