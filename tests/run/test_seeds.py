"""A test's inputs depend on its own name and the seed, and on nothing else."""

import random
import unittest

import numpy as np
import torch
from parameterized import parameterized

from lowering_tests import session, utils


def inputs_seen(with_newcomers, seed=0):
    seen = {}

    def draw():
        return torch.rand(1).item(), np.random.rand(), random.random()

    with session.using("interpreter", seed=seed):

        class TestCase(utils.LoweringTestCase):
            if with_newcomers:

                def test_a_newcomer(self):
                    draw()

            def test_plain(self):
                seen["plain"] = draw()

            @utils.each({"new": draw} if with_newcomers else {}, old=draw)
            def test_each(self, *values):
                seen[self._testMethodName] = values

            @parameterized.expand([("new",)] * with_newcomers + [("old",), ("older",)])
            def test_expand(self, name):
                seen[f"expand {name}"] = draw()

            @parameterized.expand([(0,)] * with_newcomers + [(1,), (2,)])
            def test_unnamed(self, number):
                seen[f"unnamed {number}"] = draw()

            @utils.deterministic_expand(
                [lambda: ("new", draw())] * with_newcomers + [lambda: ("old", draw()), lambda: ("older", draw())]
            )
            def test_deterministic(self, name, values):
                seen[f"deterministic {name}"] = values

        assert unittest.defaultTestLoader.loadTestsFromTestCase(TestCase).run(unittest.TestResult()).wasSuccessful()
    return seen


def test_adding_tests_changes_no_other_tests_inputs():
    before, after = inputs_seen(False), inputs_seen(True)
    assert len(before) == 8
    assert before.items() < after.items()


def test_every_test_and_every_seed_has_inputs_of_its_own():
    drawn = [*inputs_seen(False).values(), *inputs_seen(False, seed=1).values()]
    assert len(set(drawn)) == len(drawn)
