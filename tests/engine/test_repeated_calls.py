"""Faults that only a later call shows."""

import itertools

import numpy as np
import pytest
import torch
from support import Altered, command, records_of, run_on, stored_records, with_reproducers, write_file

from lowering_tests import utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.records.wording import UNSTEADY


class WrongIn(Altered):
    """Counts the calls of each compile from 1."""

    def __init__(self, strikes, change=lambda y: y + 1):
        self.strikes, self.wrong = strikes, change

    def compile(self, graph, example_inputs):
        calls = itertools.count(1)
        change = lambda y: self.wrong(y) if self.strikes(next(calls)) else y  # noqa: E731
        return Altered(change).compile(graph, example_inputs)


class Replaying(Interpreter):
    def compile(self, graph, example_inputs):
        run, answers = super().compile(graph, example_inputs), []

        def replaying(*inputs):
            answers.append(run(*inputs) if len(answers) < 3 else answers[-1])
            return answers[-1]

        return replaying


@pytest.mark.parametrize(
    ("backend", "words"),
    [
        (WrongIn(lambda call: call == 4), "this is call 4; call 2 on the same inputs gave the right result"),
        (WrongIn(lambda call: call % 20 == 0), "this is call 20; call 2 on"),
        (WrongIn(lambda call: call == 1), "this is call 1; call 3 on"),
        (WrongIn(lambda call: call == 33, lambda y: y * np.float32("nan")), "this is call 33; call 1 on"),
        (Replaying(), "this is call 4; call 2 on"),
    ],
)
def test_a_result_that_differs_between_calls_is_reported_as_that(backend, words):
    [(record, script)] = with_reproducers(backend, lambda: utils.compare_traced(torch.sin, torch.randn(5, 9)))
    assert (record.verdict, record.cause) == ("mismatch", UNSTEADY) and words in record.message
    with pytest.raises(AssertionError):
        run_on(backend, script)
    run_on(Interpreter(), script)


def test_noise_within_the_budget_passes_and_hides_no_race():
    rng = np.random.default_rng(0)

    def noisy(y):
        return np.nextafter(y, rng.choice([-np.inf, np.inf], y.shape).astype(y.dtype))

    def verdict(backend):
        return records_of(backend, lambda x: x.sum(1), torch.rand(5, 99), helper=utils.compare_traced)[0].verdict

    calls = itertools.count(1)
    assert verdict(Altered(noisy)) == "pass"
    assert verdict(Altered(lambda y: y * np.float32(1.001) if next(calls) == 30 else noisy(y))) == "mismatch"


def test_a_failure_with_no_cause_is_called_again():
    backend = WrongIn(lambda call: call == 2, lambda y: y[::-1] * 3)
    [record] = records_of(backend, torch.sin, torch.randn(5, 9), settings={"captures": ("trace",)})
    assert record.cause == UNSTEADY


def test_random_numbers_may_differ():
    assert records_of(Interpreter, torch.rand_like, torch.zeros(999), helper=utils.compare_traced)[0].verdict == "pass"


def test_a_shared_compile_is_called_as_often(tmp_path):
    write_file(
        tmp_path / "chip.py",
        """
        import itertools
        from lowering_tests.backends.interpreter import Interpreter

        class Chip(Interpreter):
            batch_size = 16

            def compile(self, graph, example_inputs):
                run, calls = super().compile(graph, example_inputs), itertools.count(1)

                def racing(*inputs):
                    results = run(*inputs)
                    if next(calls) == 40:
                        results[-1].numpy()[0, 0] += 1
                    return results

                return racing
        """,
    )
    arguments = "--backend", "chip.py:Chip", "--op", "neg", "-k", "16 or gaps", "--out", "out"
    assert command("run", *arguments, cwd=tmp_path).returncode == 1
    assert {record["cause"] for record in stored_records(tmp_path / "out")} == {None, UNSTEADY}
