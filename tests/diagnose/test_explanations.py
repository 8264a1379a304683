"""Traits, causes and shrunk reproducers, against backends with faults that are known."""

import json
import os
import signal
from dataclasses import replace

import numpy as np
import pytest
import scipy.special
import torch
from support import Altered, command, python, stored_records, traced, write_file
from torch.nn import functional as F

from lowering_tests import Backend, Unsupported, session, utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.engine.sandbox import in_a_child
from lowering_tests.errors import CheckFailed, UsageError
from lowering_tests.findings import findings_of
from lowering_tests.graph.schema import bound_arguments
from lowering_tests.inputs import planted

randn = torch.randn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_arguments(**changes):
    class Misreads(Interpreter):
        def compile(self, graph, example_inputs):
            for node in graph.graph.nodes:
                if isinstance(node.target, torch._ops.OpOverload):
                    call = bound_arguments(node)
                    call |= {name: value for name, value in changes.items() if name in call}
                    named = {
                        each.name: call.pop(each.name) for each in node.target._schema.arguments if each.kwarg_only
                    }
                    node.args, node.kwargs = tuple(call.values()), named
            graph.recompile()
            return super().compile(graph, example_inputs)

    return Misreads


def in_numpy(function):
    def backend(graph, example_inputs):
        return lambda *inputs: [torch.from_numpy(np.array(function(*(each.numpy() for each in inputs))))]

    return backend


def pool(x):
    return F.avg_pool2d(x, 2, padding=1, divisor_override=3)


def integers(dtype, high):
    return torch.randint(high // 2, high, (2, 40), dtype=dtype)


CAUSES = {
    "ignores divisor_override": lambda: (with_arguments(divisor_override=None), pool, randn(2, 3, 8, 9)),
    "ignores keepdim": lambda: (with_arguments(keepdim=False), lambda x: x.sum([1], True), randn(3, 4)),
    "takes dim as 0": lambda: (with_arguments(dim=0), lambda x: x.cumsum(1), randn(4, 4)),
    "ignores beta; ignores alpha": lambda: (
        with_arguments(alpha=1, beta=1),
        lambda *x: torch.addmm(*x, beta=2, alpha=3),
        *randn(3, 4, 4),
    ),
    "uses only the first number of stride": lambda: (
        with_arguments(stride=[2, 2]),
        lambda x: F.max_pool2d(x, 1, (2, 3)),
        randn(1, 9, 9),
    ),
    "keeps a NaN in its place where eager spreads it over the row": lambda: (
        in_numpy(lambda x: np.where(np.isnan(x), x, np.nan_to_num(scipy.special.softmax(x, -1)))),
        lambda x: x.softmax(-1),
        planted(torch.nan, 5, 33),
    ),
    "computes int64 in 32 bits": lambda: (
        Altered(lambda y: y.astype(np.int32).astype(np.int64)),
        torch.add,
        *integers(torch.int64, 2**40),
    ),
    "computes integers in float32": lambda: (
        in_numpy(lambda x: x.astype(np.float32).astype(np.int32)),
        torch.abs,
        integers(torch.int32, 2**30),
    ),
    "computes float64 in float32": lambda: (
        in_numpy(lambda x: np.exp(x.astype(np.float32)).astype(float)),
        torch.exp,
        randn(30).double(),
    ),
    "computes float32 in float16": lambda: (
        in_numpy(lambda x: np.tanh(x.astype(np.float16)).astype(np.float32)),
        torch.tanh,
        randn(30),
    ),
    "saturates integers where eager wraps around": lambda: (
        in_numpy(lambda a, b: np.minimum(a.astype(int) + b, 255).astype(np.uint8)),
        torch.add,
        *integers(torch.uint8, 255),
    ),
    "turns NaN into 0": lambda: (Altered(np.nan_to_num), torch.cos, planted(torch.nan, 30)),
    "skips NaN, as if it were an infinity": lambda: (
        in_numpy(lambda x: np.nanmin(x, 1)),
        lambda x: x.amin(1),
        planted(torch.nan, 5, 9).abs(),
    ),
    "rounds halves away from zero": lambda: (
        in_numpy(lambda x: np.sign(x) * np.floor(abs(x) + 0.5)),
        torch.round,
        torch.arange(-20, 20) / 2,
    ),
    "rounds a quotient towards zero": lambda: (
        in_numpy(np.fmod),
        torch.remainder,
        torch.arange(-20, 20),
        torch.tensor([7]),
    ),
    "computes exp(x) - 1 as it is written": lambda: (in_numpy(lambda x: np.exp(x) - 1), torch.expm1, randn(30) * 1e-6),
    "ignores the strides of its input": lambda: (
        in_numpy(lambda x: -x.ravel("K").reshape(x.shape)),
        torch.neg,
        randn(4, 5).t(),
    ),
    "keeps its input's type where eager gives another": lambda: (
        Altered(lambda y: y.astype(np.uint8)),
        lambda x: x.cumsum(1),
        integers(torch.uint8, 255),
    ),
}


@pytest.mark.parametrize("cause", CAUSES)
def test_the_cause_is_named(cause):
    record = traced(*CAUSES[cause]())
    assert (record.verdict, record.cause) == ("mismatch", cause)
    assert f"cause: {cause}" in record.message


@pytest.mark.parametrize("size", [1e-4, 1e-2, 1.0])
@pytest.mark.parametrize(
    "cause", [name for name in CAUSES if "int" not in name and "type" not in name and "quot" not in name]
)
def test_noise_gets_no_cause(cause, size):
    random = np.random.default_rng(0)
    noisy = Altered(lambda y: (y + size * (abs(y) + 1e-6) * random.normal(size=y.shape)).astype(y.dtype))
    record = traced(noisy, *CAUSES[cause]()[1:])
    assert (record.verdict, record.cause) == ("mismatch", None)


def test_a_hypothesis_that_fits_the_first_inputs_by_chance_is_no_cause():
    # On these very inputs, 3 is also what `alpha=1` gives.
    backend = in_numpy(lambda a, b: a + b * b / 2)
    record = traced(backend, lambda a, b: torch.add(a, b, alpha=5), torch.tensor([1.0]), torch.tensor([2.0]))
    assert (record.verdict, record.cause) == ("mismatch", None)


def test_an_op_that_has_the_same_cause_alone_and_with_a_helper_is_one_finding():
    alone = traced(with_arguments(alpha=1), lambda a, b: torch.add(a, b, alpha=5), randn(4), randn(4))
    with_a_helper = replace(alone, test="other", together=True)
    fused = replace(with_a_helper, ops=["aten::add", "aten::mm"])
    assert len(findings_of([alone, with_a_helper])) == 1
    assert len(findings_of([alone, fused])) == 2


def test_eager_may_crash_under_a_hypothesis():
    def answer(item):
        return os.kill(os.getpid(), signal.SIGSEGV) if item == 1 else 6 // (item - 2)

    assert list(in_a_child(answer, range(5))) == [-3, None, None, 6, 3]


@pytest.mark.parametrize(
    ("traits", "function", "inputs"),
    [
        ([], torch.add, [randn(500), randn(500)]),
        (["int64"], lambda x: x[1:].amax(), [torch.arange(9)]),
        (["non_finite"], torch.log, [torch.tensor([1.0, -1.0])]),
        (["non_finite"], lambda x: x.clamp(max=torch.inf), [randn(3)]),
        (["int64", "wide_int"], torch.neg, [torch.tensor([2**40])]),
        (["int_overflow"], torch.add, [torch.tensor([200], dtype=torch.uint8)] * 2),
        (["float64"], torch.sin, [randn(3).double()]),
        (["extreme"], torch.tanh, [randn(3) * 1e9]),
        (["extreme"], torch.tanh, [randn(3) * 1e-9]),
        (["empty"], torch.sin, [randn(0, 3)]),
        (["strided", "writes"], torch.relu_, [randn(2, 3).t()]),
        (["random"], torch.rand_like, [randn(99)]),
    ],
)
def test_a_pass_has_its_traits_too(traits, function, inputs):
    record = traced(Interpreter, function, *inputs)
    assert (record.verdict, record.traits, record.symptom, record.cause) == ("pass", traits, None, None)


def test_a_waiver_spares_the_run_and_keeps_the_verdict():
    backend = Altered(lambda y: np.nan_to_num(y) + 1)
    backend.waives = ["Non-Finite"]
    with session.using(backend, captures=("trace",)) as run:
        utils.compare_tracing_methods(torch.sin, planted(torch.nan, 9))
        with pytest.raises(CheckFailed):
            utils.compare_tracing_methods(torch.sin, randn(9))
    assert [(each.verdict, each.waived) for each in run.records] == [("mismatch", True), ("mismatch", False)]

    backend.waives = ["nonfinite"]
    with pytest.raises(UsageError, match="Did you mean non_finite"):
        traced(backend, torch.sin, randn(9))


class SeveralFaults(Backend):
    """Loses NaN everywhere, ignores `alpha`, declines int8, and dies on an empty tensor."""

    name, folds_constants = "several", False

    def compile(self, graph, example_inputs):
        print("noise from the vendor")
        if any(each.dtype == torch.int8 for each in example_inputs):
            raise Unsupported(f"no int8 for {list(graph.graph.nodes)[-2].target} of {list(example_inputs[0].shape)}")
        if example_inputs[0].shape == (2, 0, 3) and len(example_inputs) == 1 and "relu" in str(graph.graph):
            os.abort()
        run = with_arguments(alpha=1)().compile(graph, example_inputs)
        return lambda *inputs: [
            torch.from_numpy(np.array(np.where(np.isnan(y), y.dtype.type(0), y))) for y in map(np.asarray, run(*inputs))
        ]


@pytest.mark.slow
def test_from_a_run_to_findings_waivers_and_a_gate(tmp_path):
    words = [
        "run",
        "nodes/add_test.py",
        "nodes/relu_test.py",
        "--capture",
        "trace",
        "--backend",
        f"{__file__}:SeveralFaults",
    ]
    done = command(*words, "--out", "out", "--waive", "empty", "--known", "known.toml", "--update-known", cwd=tmp_path)
    findings = json.loads(command("triage", "out", "--json", cwd=tmp_path).stdout)["findings"]
    assert [(each["verdict"], each["cause"], sorted(each["ops"])) for each in findings] == [
        ("mismatch", "ignores alpha", ["aten::add"]),
        ("crash", None, ["aten::relu"]),
        ("mismatch", "turns NaN into 0", ["aten::add", "aten::relu"]),
        ("mismatch", None, ["aten::add"]),  # It takes a float alpha for integers, which eager rejects.
        ("unsupported", None, ["aten::add", "aten::relu"]),
    ]
    assert "  1. add ignores alpha" in done.stdout and "noise from the vendor" not in done.stdout
    assert done.returncode == 0 and done.stdout.splitlines()[-1].startswith("wrote known.toml: 5 entries")
    assert not any(record["waived"] for record in stored_records(tmp_path / "out") if record["verdict"] == "crash")

    script = tmp_path / findings[0]["repro"]
    assert len(script.read_text().splitlines()) <= 20 and "alpha=" in script.read_text()
    assert "AssertionError" in python(script, cwd=tmp_path).stderr


def shrunk(backend, function, *inputs):
    scripts = []
    with session.using(backend, captures=("trace",)) as run, pytest.raises(CheckFailed):
        run.wants_reproducers, run.sink = True, lambda record, script: scripts.append(script)
        utils.compare_tracing_methods(function, *inputs)
    return run.records[0].example, scripts[0]


def test_a_finding_is_shrunk_in_ops_shapes_arguments_and_values():
    example, script = shrunk(with_arguments(divisor_override=None), lambda x: pool(x.sin()).exp(), randn(2, 3, 8, 9))
    assert example.startswith("avg_pool2d(float32[1, 1, ") and "sin" not in script.partition("class")[2]
    assert "return torch.nn.functional.avg_pool2d(x, [2, 2], " in script and "torch.tensor([[[[1.0" in script


def test_a_failure_with_no_cause_is_shrunk_too():
    example, _ = shrunk(Altered(lambda y: np.where(y > 2, y + 1, y)), torch.abs, randn(30, 40))
    assert example.startswith("abs(float32[1, 1])")


@pytest.mark.slow
def test_the_reproducer_of_a_custom_op_runs(tmp_path):
    source = """
        import torch
        from lowering_tests import utils

        @torch.library.custom_op("mine::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return x * 2

        def test_twice():
            utils.compare_tracing_methods(lambda x: twice(x), torch.randn(3))
    """
    write_file(tmp_path / "custom_test.py", source)
    write_file(tmp_path / "own.py", "import torch\nbackend = lambda *_: lambda x: [torch.from_numpy(x.numpy() * 3)]")
    command("run", "custom_test.py", "--backend", "own.py:backend", "--capture", "trace", "--out", "out", cwd=tmp_path)
    [script] = (tmp_path / "out/repro").iterdir()
    assert "AssertionError: Tensor-likes are not close" in python(script, cwd="/").stderr


def test_nan_everywhere_is_not_blamed_on_an_argument():
    """With a negative scale, eager too gives only NaN if `is_causal` is set."""
    record = traced(
        Altered(lambda y: y * np.nan),
        lambda *x: F.scaled_dot_product_attention(*x, scale=-0.4),
        randn(2, 2, 5, 8),
        *randn(2, 2, 2, 7, 8),
    )
    assert (record.verdict, record.cause) == ("mismatch", None)
