"""Backward checks: backends that are right forward and wrong backward never pass, and right ones raise no alarm."""

import contextlib
import json

import pytest
import torch
from model_support import conv_net
from support import command, python, records_of, stored_header, stored_records, write_file
from torch import nn
from torch.nn import functional as F

from lowering_tests import Backend, check_model, session
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import UsageError
from lowering_tests.fuzz.fuzzer import Fuzzer, GraphEnding
from lowering_tests.graph import autograd
from lowering_tests.known.file import KnownFailures
from lowering_tests.known.update import update_known
from lowering_tests.lowering import group

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
aten, randn = torch.ops.aten, torch.randn
TRACE = {"captures": ("trace",)}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def unwatched(monkeypatch):
    """For backends that compute with torch for brevity."""
    monkeypatch.setattr(group, "watch_kernels", lambda *_: contextlib.nullcontext([]))


def backward(backend, module, *inputs, **arguments):
    """The backward record, of a case whose forward pass is right."""
    forward, record = records_of(backend, module, *inputs, settings=TRACE, gradients=True, **arguments)
    assert (forward.mode, record.mode) == ("forward", "backward")
    assert forward.verdict != "mismatch"
    return record


def differentiating(function=None):
    """Takes part in autograd, with `function` in place of the graph."""

    class Made(Backend):
        differentiates = True

        def compile(self, graph, example_inputs):
            trains = any(each.requires_grad for each in example_inputs)
            return (lambda *inputs: (function(*inputs),)) if function and trains else graph

    return Made


def with_gradient(forward, gradient):
    """`gradient(output_gradient, x)` is the backward pass of `forward(x)`."""

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.x = x.detach()
            return forward(x)

        @staticmethod
        def backward(context, given):
            return gradient(given, context.x)

    return Function.apply


class Swapping(Interpreter):
    """It takes sigmoid's gradient for tanh's."""

    def compile(self, graph, example_inputs):
        for node in graph.graph.find_nodes(op="call_function", target=aten.tanh_backward.default):
            node.target = aten.sigmoid_backward.default
        return super().compile(graph, example_inputs)


def test_a_backend_without_autograd_gets_one_flat_graph():
    graphs = []

    class Watching(Interpreter):
        def compile(self, graph, example_inputs):
            graphs.append((graph, example_inputs))
            return super().compile(graph, example_inputs)

    record = backward(Watching, nn.Sequential(nn.Linear(3, 2), nn.GELU()), randn(4, 3))
    graph, inputs = graphs[-1]
    assert (record.verdict, record.ops) == ("pass", ["aten::gelu", "aten::linear"])
    assert record.placement["aten::gelu_backward"] == "lowered"
    assert not any(each.requires_grad for each in inputs)
    assert sorted(list(each.shape) for each in graph(*inputs)) == [[2], [2, 3], [4, 3]]


def test_a_wrong_backward_kernel_is_a_mismatch_of_the_backward_check_alone():
    records = records_of(Swapping, torch.tanh, randn(5), settings={"grad": True, "captures": ("trace", "export")})
    assert [(each.mode, each.verdict) for each in records] == [("forward", "pass")] * 2 + [("backward", "mismatch")] * 2
    assert "gradient of input 0" in records[-1].message
    assert len({each.key for each in records}) == 4


def test_a_marked_input_is_checked_without_the_flag_and_an_unmarked_one_is_not():
    def modes(*inputs, **settings):
        return [each.verdict for each in records_of(Swapping, lambda a, b: a.tanh() + b, *inputs, settings=TRACE)]

    assert modes(randn(3), randn(3)) == ["pass"]
    assert modes(randn(3), randn(3, requires_grad=True)) == ["pass", "pass"]
    assert modes(randn(3, requires_grad=True), randn(3)) == ["pass", "mismatch"]


@pytest.mark.parametrize("module", [torch.argmax, torch.ones_like, lambda x: x.detach() * 2, lambda x: x // 2])
def test_nothing_to_differentiate_adds_no_check(module):
    records = records_of("interpreter", module, randn(4), settings={"grad": True, "isolation": False, **TRACE})
    assert [each.mode for each in records] == ["forward"]


def test_a_test_that_asks_is_told_that_eager_has_no_gradient():
    record = backward(Interpreter, lambda x: x // 2, randn(4))
    assert record.verdict == "skipped"
    assert "floor_divide is not implemented" in record.message


def test_a_backward_op_left_to_pytorch_is_a_fallback():
    class Declining(Interpreter):
        def supports(self, node):
            return node.target != aten.tanh_backward.default

    for backend in (Declining, differentiating()):
        record = backward(backend, torch.tanh, randn(4))
        assert (record.verdict, record.placement["aten::tanh_backward"]) == ("fallback", "fallback")


def first_tie(given, x):
    return F.one_hot(x.argmax(-1), x.shape[-1]) * given.unsqueeze(-1)


def every_tie(given, x):
    return (x == x.amax(-1, keepdim=True)) * given.unsqueeze(-1)


def shared_tie(given, x):
    return every_tie(given, x) / (x == x.amax(-1, keepdim=True)).sum(-1, keepdim=True)


def pool(x):
    return F.max_pool1d(x.unsqueeze(0), 4).view(2)


def amax(x):
    return x.amax(-1)


TIES = torch.tensor([[2.0, 0.0, 2.0, 2.0], [0.0, 1.0, -1.0, 3.0]])


@pytest.mark.parametrize(
    ("forward", "gradient", "verdict"),
    [
        (torch.relu, lambda given, x: given * (x > 0), "pass"),
        (torch.relu, lambda given, x: given * (x >= 0), "mismatch"),
        (amax, shared_tie, "pass"),
        (amax, first_tie, "mismatch"),
        (lambda x: x.max(-1).values, shared_tie, "mismatch"),
        (pool, shared_tie, "pass"),
        (pool, lambda given, x: first_tie(given, x.flip(-1)).flip(-1), "pass"),
        (pool, every_tie, "mismatch"),
        (pool, lambda given, x: 4 * first_tie(given, x) - 3 * shared_tie(given, x), "mismatch"),
        (lambda x: x.topk(1).values.view(2), shared_tie, "pass"),
        (lambda x: x.topk(1).values.view(2), every_tie, "mismatch"),
        # With output gradients of all ones, these two would be right.
        (lambda x: x.flip(1), lambda given, x: given, "mismatch"),
        (lambda x: x.softmax(1), lambda given, x: torch.zeros_like(x), "mismatch"),
        # PyTorch calls the gradient arbitrary where the function is not defined, but not at the edge.
        (torch.log, lambda given, x: (given / x).where(x >= 0, torch.nan), "pass"),
        (torch.sqrt, lambda given, x: (given / 2 / x.sqrt()).where(x != 0, 0), "mismatch"),
    ],
)
def test_kinks_and_ties(unwatched, forward, gradient, verdict):
    assert backward(differentiating(with_gradient(forward, gradient)), forward, TIES).verdict == verdict


@pytest.mark.parametrize(
    ("module", "instead", "words"),
    [
        (torch.mul, lambda a, b: a * b.detach(), "eager gives a gradient for input 1, and the backend gives none"),
        (lambda a, b: a * b.detach(), torch.mul, "the backend gives a gradient for input 1, and eager gives none"),
        (torch.mul, lambda a, b: (a * b).detach(), "has no gradient"),
    ],
)
def test_a_gradient_that_is_missing_or_extra(unwatched, module, instead, words):
    record = backward(differentiating(instead), module, randn(3), randn(3))
    assert record.verdict == "mismatch"
    assert words in record.message


def test_what_one_forward_pass_saves_must_outlast_the_next(unwatched):
    saved = torch.zeros(4)
    sine = with_gradient(lambda x: saved.copy_(x).sin(), lambda given, x: given * saved.cos())
    record = backward(differentiating(sine), torch.sin, randn(4))
    assert record.verdict == "mismatch"
    assert "call 2" in record.message


def test_dropout_needs_the_same_mask_in_both_passes(unwatched):
    def dropout(x):
        return F.dropout(x, 0.25)

    redrawing = with_gradient(dropout, lambda given, x: dropout(given))
    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Dropout(0.25), nn.Linear(16, 4), nn.Dropout())
    assert backward(differentiating(redrawing), dropout, randn(8, 8)).verdict == "mismatch"
    for backend in (Interpreter, differentiating()):
        assert backward(backend, dropout, randn(8, 8)).verdict == "pass"
        assert backward(backend, model, randn(6, 8)).verdict == "pass"


def test_batch_norm_in_training(unwatched):
    def as_if_constant(x, *_):
        return (x - x.mean(0).detach()) / (x.var(0, correction=0).detach() + 1e-5).sqrt()

    norm = nn.BatchNorm1d(3, affine=False, track_running_stats=False)
    assert backward(differentiating(as_if_constant), norm, randn(8, 3)).verdict == "mismatch"
    assert backward(differentiating(), nn.BatchNorm1d(3), randn(8, 3)).verdict == "pass"


def test_one_training_compile_serves_several_shapes(unwatched):
    fixed = with_gradient(lambda x: x.mean(0), lambda given, x: (given / 4).expand_as(x))
    for instead, verdict in ((None, "pass"), (fixed, "mismatch")):
        record = backward(differentiating(instead), lambda x: x.mean(0), randn(4, 2), extra_inputs=[randn(6, 2)])
        assert record.verdict == verdict


def test_a_gradient_that_the_capture_loses_is_not_checked_in_its_place():
    def partly(x):
        with torch.no_grad():
            scale = x.exp()
        return x * scale

    record = backward(Interpreter, partly, randn(4))
    assert record.verdict == "skipped"
    assert "not the module's" in record.message


def test_a_module_may_call_torch_func_grad():
    slope = torch.func.grad(lambda x: x.tanh().sum())
    for backend, verdict in ((Interpreter, "pass"), (Swapping, "mismatch")):
        assert [each.verdict for each in records_of(backend, slope, randn(4))] == [verdict, "skipped", "skipped"]


def test_autograd_still_numbers_its_nodes():
    seen, x = [], randn(2, requires_grad=True)
    number = autograd.autograd_clock()
    with_gradient(torch.sin, lambda given, x: seen.append(autograd.running_backward_of()) or given)(x).sum().backward()
    assert seen == [number]


def test_a_model_names_the_op_whose_gradient_is_wrong(tmp_path):
    report = check_model(*conv_net(1), backend=Swapping, gradients=True, out=tmp_path)
    assert not report and not report.culprits
    assert [(each.ops, each.modules) for each in report.backward.culprits] == [(["aten::tanh"], ["blocks.0"])]
    assert "gradients=True" in (tmp_path / report.backward.culprits[0].test.partition("::")[0]).read_text()
    assert check_model(*conv_net(1), backend=Interpreter, gradients=True).backward.verdict == "pass"
    with pytest.raises(UsageError, match="no output depends on a float input"):
        check_model(nn.Flatten(), torch.ones(2, 2, 2).long(), backend=Interpreter, gradients=True)


def test_fuzz_traces_a_wrong_gradient_to_its_op():
    with session.using(Swapping, grad=True, ops=("aten::tanh",)) as run:
        reports = list(Fuzzer(run).check(range(6)))
    failures = [record for each in reports for record, _ in each.records if record.verdict.is_failure]
    assert len(reports) == 6 and GraphEnding.ONE_OP in {each.ending for each in reports}
    assert {(each.mode, *each.ops) for each in failures} == {("backward", "aten::tanh_backward")}


def test_known_failures_tell_the_modes_apart(tmp_path):
    records = records_of(Swapping, torch.tanh, randn(4), settings={"grad": True, **TRACE})
    for record in records:
        record.test = "a_test.py::test_it"
    forward, wrong = records
    entry = '[[known]]\nop = "tanh"\nverdict = "mismatch"\nreason = "r"\n'
    for mode, selected in (
        ("", [forward]),
        ('mode = "Backward"', [wrong]),
        ('mode = ["forward", "backward"]', records),
    ):
        known = KnownFailures.load(write_file(tmp_path / "k.toml", entry + mode))
        assert [record for record in records if known.entry_for(record)] == selected
    path = write_file(tmp_path / "k.toml", entry + 'mode = "backward"')
    assert not KnownFailures.load(path).unmatched([forward])
    assert KnownFailures.load(path).unmatched([forward], grad=True)
    update_known(path := tmp_path / "new.toml", records, full_run=True, grad=True)
    assert 'mode = "backward"' in path.read_text()
    forward.test = "another_test.py::test_it"
    assert "unchanged" in update_known(path, [forward], full_run=True)


@pytest.mark.slow
def test_inductor_reads_an_input_that_is_overwritten(tmp_path):
    test = """
        import torch
        from lowering_tests import utils

        def step(x, s):
            y = (x * (s + 1)).sin()
            s.add_(2)
            return y

        def test_step():
            utils.compare_tracing_methods(step, torch.randn(1), torch.randn(1))
    """
    write_file(tmp_path / "step_test.py", test)
    options = "--backend=inductor", "--capture=trace"
    assert command("run", "step_test.py", "--grad", *options, "--out=out", cwd=tmp_path).returncode == 1
    forward, wrong = stored_records(tmp_path / "out")
    assert (forward["verdict"], wrong["verdict"], wrong["mode"]) == ("pass", "mismatch", "backward")
    assert stored_header(tmp_path / "out")["format"] == 2
    assert "import lowering_tests" not in (tmp_path / "out" / wrong["repro"]).read_text()
    assert "AssertionError" in python(tmp_path / "out" / wrong["repro"], cwd=tmp_path).stderr
    runs = json.loads(command("coverage", "out", "--json", cwd=tmp_path).stdout)["runs"]
    assert [run["mode"] for run in runs] == ["forward", "backward"]
    assert "(backward pass)" in command("report", "out", cwd=tmp_path).stdout
