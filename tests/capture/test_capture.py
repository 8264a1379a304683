"""Trace, script and export become the same kind of graph."""

import multiprocessing
import warnings

import pytest
import torch
from support import records_of, verdicts_of

from lowering_tests import session, utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture import Subject, capture, torchscript
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import CAPTURES
from lowering_tests.errors import UsageError
from lowering_tests.graph import wire
from lowering_tests.graph.schema import source_name


class Loops(torch.nn.Module):
    def __init__(self, times):
        super().__init__()
        self.times = times

    def forward(self, x, scale: float = 2.0):
        parts = []
        for step in range(self.times):
            x = x.tanh() if x.dim() == 2 and step % 2 == 0 else x * scale
            parts.append(x)
        return {"all": torch.cat(parts).view(x.size(0) * self.times, -1), "last": x}


class BranchOnData(torch.nn.Module):
    def forward(self, x):
        y = x.sin()
        if bool(y.sum() > 0):
            y = y.relu() + 3
        y = y.abs()
        while bool(y.abs().sum() < 50):
            y = y * 2 + 1
        return y.log()


def ops_of(module, method, *inputs):
    return [source_name(node) for node in capture(Subject.of(module, inputs), method).ops]


@pytest.mark.parametrize("method", CAPTURES)
def test_control_flow_on_constants_and_shapes_folds(method):
    expected = ["aten::tanh", "aten::mul", "aten::tanh", "aten::cat", "aten::view"]
    assert ops_of(Loops(3), method, torch.randn(2, 3)) == expected


def test_all_captures_give_the_same_program():
    subject = Subject.of(torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.GELU("tanh")), [torch.randn(2, 3)])
    first, *others = (capture(subject, method) for method in CAPTURES)
    assert all(first.same_as(other) for other in others)
    assert not first.same_as(capture(subject.cast(torch.float16), "trace"))


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x, w: torch.conv2d(x, w, stride=2), "aten::conv2d"),
        (lambda x, w: torch.conv2d(x, w, padding="same"), "aten::conv2d"),
        (lambda x, w: torch.conv_transpose1d(x[0], w[0], dilation=2), "aten::conv_transpose1d"),
        (lambda x, w: torch.convolution(x, w, None, [1], [0], [1], False, [0], 1), "aten::convolution"),
        (lambda x, w: torch._convolution(x, w, None, [1], [0], [1], False, [0], 1, *[False] * 4), "aten::_convolution"),
    ],
)
def test_a_traced_convolution_is_the_one_that_was_written(function, name):
    assert ops_of(function, "trace", torch.randn(1, 3, 3, 3), torch.randn(3, 3, 3, 3))[-1] == name


def test_non_tensor_arguments_and_nested_outputs():
    assert verdicts_of(Interpreter, Loops(2), torch.randn(2, 3), 0.5) == {"pass"}


def test_control_flow_on_data_stays_in_eager_and_says_so():
    x = torch.rand(4)
    arguments = {"scripted": True, "settings": {"captures": ("script",)}, "extra_inputs": [-x]}
    [outside] = records_of(Interpreter, BranchOnData(), x, fusible_ops={"sin", "log"}, **arguments)
    assert (outside.verdict, outside.placement["prim::If"]) == ("pass", "fallback")
    [inside] = records_of(Interpreter, BranchOnData(), x, fusible_ops={"relu"}, **arguments)
    assert inside.verdict == "fallback"
    assert "depends on data" in inside.message


def test_a_trace_that_bakes_in_a_branch_is_blamed_on_the_capture():
    x = torch.rand(4)
    records = records_of(Interpreter, BranchOnData(), x, fusible_ops={"sin"}, extra_inputs=[-x])
    assert [(record.verdict, record.capture_matches) for record in records] == [
        ("mismatch", False),
        ("pass", True),
        ("skipped", None),
    ]


def test_each_instance_is_scripted_with_its_own_forward():
    class Either(torch.nn.Module):
        def __init__(self, sine):
            super().__init__()
            self.forward = self.sine if sine else self.cosine

        def sine(self, x):
            return x.sin()

        def cosine(self, x):
            return x.cos()

    assert [ops_of(Either(sine), "script", torch.ones(1)) for sine in (True, False)] == [["aten::sin"], ["aten::cos"]]


def test_captures_warn_of_nothing():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert verdicts_of(Interpreter, Loops(1), torch.randn(2, 3)) == {"pass"}
    assert not caught


def test_without_torchscript_export_still_runs(monkeypatch, request):
    monkeypatch.delattr(torch.jit, "trace")
    monkeypatch.delattr(torch.jit, "script")
    torchscript.unavailable.cache_clear()
    request.addfinalizer(torchscript.unavailable.cache_clear)
    records = records_of(Interpreter, Loops(1), torch.randn(2, 3))
    assert [record.verdict for record in records] == ["skipped", "skipped", "pass"]
    assert "TorchScript is not available" in records[0].message
    records = records_of(Interpreter, Loops(1), torch.randn(2, 3), None, helper=utils.run_comparison_tests)
    assert {(record.capture, record.verdict) for record in records} == {("trace", "skipped"), ("export", "pass")}


def test_the_wire_keeps_strides_and_shared_memory():
    base = torch.arange(12.0).bfloat16()
    ours, theirs = multiprocessing.Pipe()
    wire.send(ours, wire.packed([base[1::2], base.view(3, 4).t()]))
    one, other = wire.receive(theirs).load()
    assert (one.stride(), one.storage_offset(), other.stride()) == ((2,), 1, (1, 4))
    one[0] = 99
    assert other[1, 0] == 99


@pytest.mark.parametrize(
    "spelling",
    [
        "aten::add",
        "add",
        "ADD",
        " add_ ",
        "aten.add.Tensor",
        "torch.ops.aten.add.Tensor",
        "torch.add",
        torch.ops.aten.add.Scalar,
    ],
)
def test_every_spelling_of_an_op(spelling):
    assert opnames.canonical(spelling) == "aten::add"


def test_aliases_are_not_transitive():
    assert opnames.same_op("aten::_convolution", "conv2d")
    assert opnames.same_op("prim::FusedConcat", "cat")
    assert not opnames.same_op("conv1d", "conv2d")
    assert not opnames.same_op("quantized::add", "add")
    with pytest.raises(UsageError):
        opnames.canonical("add, mul")


def test_checks_leave_no_generated_code_behind():
    def kept_after_a_check():
        utils.compare_tracing_methods(torch.nn.Linear(3, 2), torch.randn(4, 3))
        return len(torch.jit._state._python_cu.get_functions()), len(torch.fx.graph_module._loader.eval_cache)

    with session.using("interpreter", captures=("trace", "export")):
        assert kept_after_a_check() == kept_after_a_check()
