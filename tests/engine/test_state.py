"""A module that writes to its weights is judged over a row of calls, whoever keeps the state."""

import copy

import pytest
import torch
from support import python, run_on, traced, verdicts_of, with_reproducers

from lowering_tests import Backend, utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.patterns import memory_test
from lowering_tests.patterns.state_test import AccumulatorModule, CacheModule, DelayModule


class Keeps(Backend):
    """Right, in eager. `before` gets the graph ahead of each call, and the graph as it was given."""

    keeps_state = True

    def __init__(self, before=lambda graph, first: None):
        self.before, self.inputs = before, []

    def compile(self, graph, example_inputs):
        self.inputs.append(len(example_inputs))
        own = copy.deepcopy(graph)

        def run(*inputs):
            self.before(own, graph)
            return [each.clone() for each in own(*inputs)]

        return run


def forget(graph, first):
    graph.load_state_dict(first.state_dict())


def zero(graph, first):
    for buffer in graph.buffers():
        buffer.zero_()


class ZeroesWhatItWrites(Interpreter):
    """Right on a state that starts empty, for one call."""

    def compile(self, graph, example_inputs):
        compiled, written = super().compile(graph, example_inputs), written_inputs(graph)

        def run(*inputs):
            for position in written:
                inputs[position].numpy()[...] = 0
            return compiled(*inputs)

        return run


@pytest.mark.parametrize(("module", "shape"), [(AccumulatorModule, [4]), (DelayModule, [2, 4]), (CacheModule, [1, 4])])
def test_a_backend_that_keeps_its_state_gets_it_as_a_buffer_and_is_right(module, shape):
    verdicts = verdicts_of(backend := Keeps(), module(), torch.randn(shape), settings={"shortcuts": False})
    assert verdicts == {"fallback"} and backend.inputs == [1, 1, 1]


@pytest.mark.parametrize(("fault", "cause"), [(forget, "forgets its state"), (zero, "takes its state for zeros")])
def test_a_lost_state_is_named_and_its_reproducer_fails(fault, cause):
    def check():
        utils.compare_traced(AccumulatorModule(), torch.randn(4))

    [(record, script)] = with_reproducers(Keeps(fault), check)
    assert record.verdict == "mismatch" and cause in record.cause
    with pytest.raises(AssertionError):
        run_on(Keeps(fault), script)
    run_on(Keeps(), script)


def test_a_state_that_is_an_input_is_carried_too():
    record = traced(ZeroesWhatItWrites(), DelayModule(), torch.randn(2, 4), isolation=False)
    assert record.verdict == "mismatch" and "call 2 in a row" in record.message


class WritesToAParameter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain, self.count = torch.nn.Parameter(torch.ones(1)), torch.zeros(1)

    def forward(self, x):
        self.gain.data.fill_(2)
        self.count += 1
        return x * 3


def test_a_module_that_writes_to_its_weights_is_also_compiled_in_grad_mode():
    def wrong_in_grad_mode(graph, example_inputs):
        return lambda *inputs: [each + torch.is_grad_enabled() for each in graph(*inputs)]

    if "wrong_in_grad_mode" not in torch.compiler.list_backends(exclude_tags=()):
        torch._dynamo.register_backend(wrong_in_grad_mode)
    record = traced("compile:wrong_in_grad_mode", WritesToAParameter(), torch.randn(4), isolation=False)
    assert record.verdict == "mismatch" and "with grad mode on" in record.message
    assert traced("compile:eager", WritesToAParameter(), torch.randn(4), isolation=False).verdict == "fallback"


@pytest.mark.vendor
@pytest.mark.parametrize("backend", ["tvm", pytest.param("xnnpack", marks=pytest.mark.slow)])
def test_a_vendor_loses_its_state_through_its_own_api(backend, tmp_path):
    def check():
        utils.compare_traced(AccumulatorModule(), torch.randn(4))

    [(record, script)] = with_reproducers(backend, check)
    assert "its state" in record.cause and "lowering_tests" not in script
    (tmp_path / "script.py").write_text(script)
    assert "AssertionError" in python("script.py", cwd=tmp_path).stderr


WRONG_ON_INDUCTOR = {
    memory_test.FlatPositionModule: [torch.tensor([[1.0, 2, 3, 4], [5, 6, -9, 7], [8, 9, 10, 11]])],
    memory_test.FillThroughExpandModule: [torch.tensor([1.0, 2, 3])],
    memory_test.ShiftRowsModule: [torch.arange(768.0).view(3, 16, 16)],
    memory_test.SwapInAJoinModule: [torch.arange(6.0).view(2, 3), torch.ones(1, 3)],
    memory_test.StridesOfARepeatModule: [torch.tensor([[1.5]])],
    memory_test.WideProductModule: [torch.arange(9)],
    WritesToAParameter: [torch.arange(4.0)],
}


@pytest.mark.slow
@pytest.mark.vendor
@pytest.mark.parametrize("module", WRONG_ON_INDUCTOR)
def test_a_known_bug_of_inductor_is_reported(module):
    assert traced("inductor", module(), *WRONG_ON_INDUCTOR[module]).verdict == "mismatch"
