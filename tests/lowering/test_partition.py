"""Random graphs with views and in-place ops keep their meaning however they are split."""

import random

import numpy as np
import pytest
import torch
from support import traced

from lowering_tests import marshalling
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph.aliasing import written_inputs

# All keep a 4 x 4 tensor of integers, so that any two values combine and every result is exact.
STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * 3,
    lambda a, b: a.t(),
    lambda a, b: a.reshape(-1).view(4, 4),
    lambda a, b: a.contiguous(),
    lambda a, b: a.flip(0),
    lambda a, b: a.mul_(2),
    lambda a, b: a.add_(b.clone()),
    lambda a, b: (a[1].sub_(5), a)[1],
    lambda a, b: (a.chunk(2, dim=1)[1].neg_(), b)[1],
    lambda a, b: a.copy_(b + 1),
]


class Copying(Interpreter):
    """As a vendor does, it works on separate copies of its inputs and writes back afterwards."""

    takes_overlapping_inputs = False

    def __init__(self, seed, forgets=False):
        self.choices, self.forgets = random.Random(seed), forgets

    def supports(self, node):
        return self.choices.random() < 0.7

    def compile(self, graph, example_inputs):
        run = super().compile(graph, example_inputs)

        def on_copies(*inputs):
            with marshalling():
                copies = [each.clone() for each in inputs]
            outputs = run(*copies)
            with marshalling():
                for position in [] if self.forgets else written_inputs(graph):
                    np.copyto(inputs[position].numpy(), copies[position].numpy())
            return outputs

        return on_copies


def random_function(seed):
    choices = random.Random(seed)
    steps = [(choices.choice(STEPS), choices.randrange(size), choices.randrange(size)) for size in range(2, 12)]

    def function(*inputs):
        values = list(inputs)
        for step, one, other in steps:
            values.append(step(values[one], values[other]))
        return values[-1] + values[-2], values[-3]

    return function


def test_any_split_gives_eagers_results():
    groups = set()
    for seed in range(200):
        x = torch.arange(16).view(4, 4)
        # Every fourth time the two inputs are views of each other.
        record = traced(Copying(seed), random_function(seed), x, x.t() if seed % 4 == 0 else x + 100)
        assert record.verdict in ("pass", "fallback"), f"seed {seed}: {record.message}"
        groups.add(record.groups)
    assert {1, 2, 3, 4} <= groups


@pytest.mark.parametrize("blocked", ["view", "sin"])
def test_a_write_through_a_view_is_not_reordered_or_made_up_for(blocked):
    def function(x):
        a = x + 1
        view = a.view(-1)
        b = torch.sin(a)
        view.mul_(2)
        return b + torch.sin(a)

    backend = Copying(0)
    backend.supports = lambda node: True
    assert traced(backend, function, torch.randn(2, 3), fusion_blocklist=[blocked]).verdict == "pass"
    backend.forgets = True
    assert traced(backend, function, torch.randn(2, 3), fusion_blocklist=[blocked]).verdict == "mismatch"
