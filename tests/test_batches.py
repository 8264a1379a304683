"""What a shared compile does when the backend declines it."""

import pytest
import torch

from lowering_tests import Unsupported
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture import Subject, capture
from lowering_tests.lowering.batch import execute_all
from lowering_tests.lowering.job import Job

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
    outcomes = execute_all([Job(capture(Subject(Unary(op), (x,)), "export"), [[x]]) for op in OPS], backend)
    for op, outcome in zip(OPS, outcomes, strict=True):
        if op == "exp":
            assert (outcome.failure, outcome.shared_compile) == ("unsupported", False)
        else:
            torch.testing.assert_close(outcome.results[0][0], getattr(torch, op)(x))
    return backend.compiles


@pytest.mark.parametrize("message", ["no rule for aten.exp.default", "Missing operator: aten::exp", "['exp.default']"])
def test_the_case_that_the_message_names_goes_alone_and_the_rest_stay_together(message):
    assert compiles_needed(message) == 3


@pytest.mark.parametrize("message", ["no", "no rule for aten.sin.default"])
def test_a_silent_or_misleading_message_costs_only_compiles(message):
    assert compiles_needed(message) > 3
