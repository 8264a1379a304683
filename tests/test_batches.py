"""What a shared compile does when the backend declines it."""

import pytest
import torch

from lowering_tests import Unsupported
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture import Subject, capture
from lowering_tests.engine.case import Case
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
    cases = [Case(capture(Subject(Unary(op), (x,)), "export"), [[x]]) for op in OPS]
    for result in Engine(Settings(backend)).check_together(cases):
        if result.case.ops == ["aten::exp"]:
            assert (result.verdict, result.outcome.sharers) == ("unsupported", 1)
        else:
            assert result.verdict == "pass"
    return backend.compiles


@pytest.mark.parametrize("message", ["no rule for aten.exp.default", "Missing operator: aten::exp", "['exp.default']"])
def test_the_case_that_the_message_names_goes_alone_and_the_rest_stay_together(message):
    assert compiles_needed(message) == 3


@pytest.mark.parametrize("message", ["no", "no rule for aten.sin.default"])
def test_a_silent_or_misleading_message_costs_only_compiles(message):
    assert compiles_needed(message) > 3
