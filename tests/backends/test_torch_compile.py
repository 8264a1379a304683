"""`inductor` and `compile:NAME` go through `torch.compile`, with the calls as their user wrote them."""

import platform
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import command, needs_the_proven_torch, python, records_of, stored_records, traced, write_file
from torch import nn

from lowering_tests import Target, check_model, session, utils
from lowering_tests.backends import registry
from lowering_tests.backends.dynamo import RegisteredBackend
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture import Subject, capture
from lowering_tests.capture.one_run import note_spellings
from lowering_tests.graph.python_module import python_module
from lowering_tests.graph.weights import module_of

pytestmark = pytest.mark.filterwarnings("ignore")

#: It takes any written-out RMS norm for one over the last axis.
FUSION = """
    import torch

    def fuse(graph):
        for node in graph.find_nodes(op="call_method", target="mean"):
            if node.args[0].target == "pow" and node.kwargs.get("keepdim"):
                node.update_arg(1, -1)
"""
NORM = """
    import torch
    from lowering_tests import utils

    EPS = 1e-6

    def rms(x, dim):
        return x * torch.rsqrt(x.pow(2).mean(dim, keepdim=True) + EPS)

    class Norm(torch.nn.Module):
        def forward(self, x):
            return rms(x, 0)

    def test_norm():
        utils.compare_tracing_methods(Norm(), torch.randn(4, 4))

    def target():
        return Norm().eval(), (torch.randn(4, 4),)
"""
REGISTERED = """
    @torch._dynamo.register_backend
    def fusing(module, inputs):
        fuse(module.graph)
        module.recompile()
        return module
"""
GRAPHS = []


@torch._dynamo.register_backend
def in_numpy(module, inputs):
    """A right backend that runs no ATen kernel, and remembers what Dynamo gave it."""
    GRAPHS.append([node.target for node in module.graph.nodes if node.op.startswith("call")])
    return torch._dynamo.backends.common.aot_autograd(fw_compiler=_interpreted)(module, inputs)


def _interpreted(module, _):
    compiled = []

    def run(inputs):
        with torch._C._profiler._RecordFunctionFast("lowering_tests::unwatched"):
            compiled[:] = compiled or [Interpreter().compile(module, list(inputs))]
        return compiled[0](*inputs)

    run._boxed_call = True
    return run


@pytest.mark.slow
def test_a_registered_backend_sees_the_calls_as_they_are_written(tmp_path):
    write_file(tmp_path / "fusion.py", FUSION + REGISTERED)
    write_file(tmp_path / "norm_test.py", NORM)
    options = "--backend=compile:fusing", "--backend-option=import=fusion.py", "--allow=fallback"
    assert command("run", "norm_test.py", *options, "--out=out", cwd=tmp_path).returncode == 1
    records = stored_records(tmp_path / "out")
    assert {each["capture"]: each["verdict"] for each in records} == dict.fromkeys(
        ("trace", "script", "export"), "mismatch"
    ) | {"script": "skipped"}
    assert "AssertionError" in python(tmp_path / "out" / records[0]["repro"], cwd="/").stderr


@pytest.mark.slow
def test_inductor_runs_a_pass_that_the_test_file_installs(tmp_path):
    install = "    import torch._inductor.config\n    torch._inductor.config.pre_grad_custom_pass = fuse\n"
    write_file(tmp_path / "norm_test.py", FUSION + install + NORM)
    done = command("run", "norm_test.py", "--backend=inductor", "--capture=trace", cwd=tmp_path)
    assert done.returncode == 1 and "wrong result on ordinary input" in done.stdout, done.stdout


def test_a_users_module_is_compiled_as_it_is():
    GRAPHS.clear()
    record = traced("compile:in_numpy", lambda x: F.normalize(x, dim=0), torch.randn(3, 2), isolation=False)
    assert (record.verdict, GRAPHS) == ("pass", [[F.normalize]]), record.message


def test_a_program_is_spelled_as_its_module_was():
    subject = Subject.of(lambda x: F.relu(torch.mul(x, x).mean(-1)).sin() + 1, [torch.randn(2, 3)])
    note_spellings(program := capture(subject, "trace"), subject)
    for node, value in program.evaluate(subject.tensors).items():
        node.meta["val"] = value
    graph = torch.fx.symbolic_trace(python_module(module_of(program.graph, {})).module).graph
    calls = [(node.target, node.args[1:]) for node in graph.nodes if node.op.startswith("call")]
    assert [target for target, _ in calls[:4]] == [torch.mul, "mean", F.relu, "sin"] and calls[1][1] == (-1,)


def breaks(x):
    y = x.sin()
    torch._dynamo.graph_break()
    return y.cos()


def breaks_in_a_loop(x):
    for _ in range(2):
        x = x.sin()
        torch._dynamo.graph_break()
    return x


def branches(x):
    return x.sin() if x[0] > x[1] else x.cos()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (breaks, "test_torch_compile.py:"),
        pytest.param(breaks_in_a_loop, "ran in eager", marks=needs_the_proven_torch),
        (torch.compiler.disable(lambda x: x.sin()), "torch.compile broke the graph"),
        # The second inputs take the branch that the trace does not have.
        (branches, "Data-dependent branching"),
    ],
)
def test_a_graph_break_is_a_fallback(function, words):
    record = traced("compile:in_numpy", lambda x: function(x), torch.tensor([2.0, 1.0]), isolation=False)
    assert record.verdict == "fallback" and words in record.message, record.message


def test_a_run_in_eager_is_a_fallback():
    with torch._dynamo.config.patch(disable=True):
        record = traced("compile:in_numpy", torch.sin, torch.randn(3), isolation=False)
    assert record.verdict == "fallback", record.message


def test_one_class_is_compiled_more_often_than_dynamo_would():
    class Shift(nn.Module):
        def __init__(self, by):
            super().__init__()
            self.by = by

        def forward(self, x):
            return x + self.by

    with session.using(registry.load("compile:in_numpy"), captures=("trace",)) as run:
        for number in range(10):
            utils.compare_tracing_methods(Shift(number + 1), torch.randn(number + 2))
    assert [record.verdict for record in run.records] == ["pass"] * 10


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(3))
        self.seen, self.linear = [], nn.Linear(3, 3)

    def forward(self, x):
        self.seen.append(1)
        self.total.add_(x.detach())
        return self.linear(x) * self.total.clone() * len(self.seen)


@needs_the_proven_torch
def test_each_call_starts_from_the_modules_own_state():
    settings = {"captures": ("export",), "isolation": False, "grad": True}
    records = records_of("compile:aot_eager", Counting(), torch.randn(3), settings=settings)
    assert [(each.mode, each.verdict) for each in records] == [("forward", "fallback"), ("backward", "fallback")]
    assert all("recompiles" not in each.message for each in records)


def test_the_first_call_is_judged():
    @torch._dynamo.register_backend
    def cold(module, inputs):
        offsets = iter([1.0, 0.0, 0.0])
        return lambda x: (torch.from_numpy(np.float32(next(offsets)) - x.numpy()),)

    assert traced("compile:cold", torch.neg, torch.randn(3), isolation=False).verdict == "mismatch"


def test_a_subclass_that_changes_the_graph_has_that_graph_compiled():
    class Changing(RegisteredBackend):
        def compile(self, graph, example_inputs):
            [node] = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.sin.default)
            node.target = torch.ops.aten.cos.default
            return super().compile(graph, example_inputs)

    assert traced(Changing("in_numpy"), torch.sin, torch.randn(3)).verdict == "mismatch"


def test_a_module_that_cannot_be_sent_is_compiled_in_the_tests_process():
    lock = threading.Lock()
    record = traced("compile:eager", lambda x: breaks(x) if lock else x, torch.randn(3))
    assert "torch.compile broke the graph" in record.message


@torch._dynamo.register_backend
def doubling(module, inputs):
    return lambda *tensors: [each * 2 for each in module(*tensors)]


def compiled_forward(module):
    module.forward = torch.compile(module.forward, backend="doubling")
    return module


class Decorated(nn.Linear):
    @torch.compile(backend="doubling")
    def forward(self, x):
        return F.linear(x, self.weight, self.bias)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.compile(nn.Linear(3, 3), backend="doubling"),
        lambda: nn.Sequential(torch.compile(nn.Linear(3, 3), backend="doubling")),
        lambda: compiled_forward(nn.Linear(3, 3)),
        lambda: Decorated(3, 3),
        lambda: torch.compile(lambda x: x.sin(), backend="doubling"),
    ],
)
@pytest.mark.parametrize("backend", ["interpreter", "compile:in_numpy"])
def test_the_users_own_torch_compile_plays_no_part(make, backend):
    assert traced(backend, make(), torch.randn(2, 3), isolation=False).verdict == "pass"


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        y = self.linear(x)
        return y.sin() if x.sum() > 0 else y.cos()


class Mixed(Gated):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return self.linear(x).relu()


@torch._dynamo.register_backend
def wrong_cos(module, inputs):
    for node in module.graph.find_nodes(op="call_method", target="cos"):
        node.target = "tanh"
    module.recompile()
    return module


def model_report(module, *samples, backend):
    target = Target(module.eval(), samples=list(samples))
    return check_model(target, backend=registry.load(f"compile:{backend}"), allow="fallback")


def test_a_model_that_export_refuses_gets_a_verdict_and_its_breaks():
    ones = torch.ones(2, 4)
    report = model_report(Gated(), ones, -torch.ones(3, 4), backend="eager")
    assert report.ok and report.verdict == "fallback"
    [place] = report.graph_breaks
    assert "Data-dependent branching" in place and "if x.sum() > 0" in place and place in repr(report)
    assert model_report(Gated(), ones, -ones, backend="wrong_cos").verdict == "mismatch"
    assert model_report(Gated(), -ones, backend="wrong_cos").verdict == "mismatch"


def test_a_model_with_autocast_is_judged_in_its_own_types():
    report = model_report(Mixed(), torch.randn(2, 4), backend="eager")
    assert report.ok and report.graph_breaks == []
    assert model_report(Mixed(), torch.randn(2, 4), backend="doubling").verdict == "mismatch"


def test_a_compiled_model_is_checked_on_the_backend_that_was_asked_for():
    model = torch.compile(nn.Sequential(nn.Linear(4, 4), nn.Tanh()), backend="doubling")
    assert model_report(model, torch.randn(2, 4), backend="in_numpy").verdict == "pass"
    assert check_model(model.eval(), torch.randn(2, 4), backend=Interpreter()).ok


def test_a_model_is_compiled_as_it_is_written_and_its_culprit_is_found(tmp_path):
    write_file(tmp_path / "fusion.py", FUSION + REGISTERED)
    write_file(tmp_path / "norm.py", NORM)
    options = "--backend=compile:fusing", "--backend-option=import=fusion.py", "--allow=fallback"
    done = command("model", "norm.py:target", *options, cwd=tmp_path)
    assert done.returncode == 1 and "Culprit: aten::pow + aten::mean together" in done.stdout, done.stdout + done.stderr


def test_a_graph_break_names_the_line_in_the_users_file():
    record = traced("compile:eager", breaks, torch.randn(3))
    assert "test_torch_compile.py:" in record.message and "graph_break()" in record.message


@pytest.mark.vendor
def test_inductor_runs_int8_kernels_and_says_so():
    settings = {"dtypes": ("int8-per-channel",), "isolation": False}
    [record] = records_of("inductor", nn.Linear(16, 16), torch.randn(4, 16), settings=settings)
    kernels = record.quantization["kernels"]
    # Its int8 kernels are oneDNN's, which exist for x86.
    assert bool(kernels["int8"]) == (platform.machine() == "x86_64") != bool(kernels["float"])
