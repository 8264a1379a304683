"""Eager devices, on the example's. A process can register only one such device, so each test starts its own."""

import sys
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from support import ROOT, command, python, records_of, stored_records, write_file

from lowering_tests import session, utils
from lowering_tests.backends import hardware, registry
from lowering_tests.errors import CheckFailed, UsageError

EXAMPLE = ROOT / "examples" / "tiny_device.py"
needs_a_python_device = pytest.mark.skipif(not hasattr(torch._C, "_acc"), reason="torch 2.9 has no devices in Python")
FAULTY = f"""
    import sys
    import numpy as np
    import torch

    sys.path.append({str(EXAMPLE.parent)!r})
    import tiny_device as tiny

    aten = torch.ops.aten
    tiny.KERNELS[aten.add.Tensor] = lambda x, y, alpha=1: x + y
    # It walks through memory as if the input were dense.
    tiny.KERNELS[aten.exp.default] = lambda x: np.exp(np.lib.stride_tricks.as_strided(x, [x.size], [4])).reshape(x.shape)
    tiny.library.impl(aten.cos.default, lambda x: x.new_tensor(np.cos(tiny.on_host(x).numpy(force=True)) * 1.5))
    tiny.library.impl(aten.neg_.default, lambda x: x * x.new_tensor(-1.0))

    def missing(x):
        raise NotImplementedError("Could not run 'aten::erf' with arguments from the 'tiny' backend")

    tiny.library.impl(aten.erf.default, missing)
    unseen = []

    def hidden_fallback(x):
        unseen.append("aten::abs")
        return x.new_tensor(np.abs(tiny.on_host(x).numpy()))

    def account():
        return [unseen.pop() for _ in list(unseen)]

    tiny.library.impl(aten.abs.default, hidden_fallback)
    # CUDA's way.
    layer_norm = lambda x, *args: [y.to(t) for y, t in zip(tiny.fall_back(aten.native_layer_norm.default, x, *args), (x.dtype, torch.float, torch.float))]
    tiny.library.impl(aten.native_layer_norm.default, layer_norm)
"""  # noqa: E501


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("device")
    write_file(folder / "faulty_device.py", FAULTY)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        options = {"import": "faulty_device", "account": "faulty_device:account"}
        with session.using("device:Tiny", backend_options=options) as run:
            run.folder = folder
            yield run


def check(run, function, *inputs, scripts=None, **arguments):
    run.begin_test("")
    run.wants_reproducers, run.sink = scripts is not None, lambda _, script: scripts is None or scripts.append(script)
    try:
        utils.compare_tracing_methods(function, *inputs, **arguments)
    except CheckFailed:
        assert any(record.verdict.is_failure for record in run.records)
    return run.records


@needs_a_python_device
@pytest.mark.parametrize(
    ("function", "verdict", "placement", "words"),
    [
        (torch.sin, "pass", {"aten::sin": "lowered"}, ""),
        (torch.tanh, "fallback", {"aten::tanh": "fallback"}, "the CPU ran aten::tanh"),
        (lambda x: x.sin().tanh(), "fallback", {"aten::sin": "lowered", "aten::tanh": "fallback"}, ""),
        (lambda x: F.linear(x, x), "fallback", {"aten::linear": "fallback"}, "the CPU ran aten::mm"),
        (lambda x: x.t()[1:].relu(), "pass", {"aten::t": "lowered", "aten::slice": "lowered"}, ""),
        (lambda x: x[0, 0].tanh(), "fallback", {"aten::tanh": "fallback"}, ""),
        (lambda x: x * torch.arange(4.0), "fallback", {"aten::mul": "lowered", "aten::arange": "fallback"}, ""),
        (torch.erf, "unsupported", {}, "Could not run 'aten::erf'"),
        (torch.abs, "fallback", {"aten::abs": "fallback"}, "the CPU ran aten::abs"),
        (lambda x: x.neg_(), "mismatch", {}, "input 0 after the call"),
        (lambda x: torch.native_layer_norm(x.half(), [4], None, None, 1e-5), "fallback", {}, ""),
    ],
)
def test_where_each_op_ran(faulty, function, verdict, placement, words):
    [record] = check(faulty, function, torch.randn(3, 4), fusible_ops=placement or None)
    assert record.verdict == verdict and words in record.message, record.message
    assert placement.items() <= record.placement.items()


@needs_a_python_device
def test_two_calls_of_one_op_are_told_apart(faulty):
    [record] = check(faulty, lambda x, y: (x * x, y * y), torch.randn(3), torch.arange(3))
    assert "1 of 2 instances of aten::mul" in record.message


@needs_a_python_device
def test_inputs_arrive_with_their_overlaps(faulty):
    memory = torch.randn(7)
    [record] = check(faulty, lambda x, y: (x.zero_(), y.sin()), memory[:6], memory[1:], fusible_ops="sin")
    assert record.verdict == "pass"


@needs_a_python_device
@pytest.mark.parametrize(
    ("function", "inputs", "cause"),
    [
        (lambda x, y: torch.add(x, y, alpha=3), [torch.randn(5), torch.randn(5)], "ignores alpha"),
        (torch.exp, [torch.randn(4, 11)[:, 1::2]], "strides"),
    ],
)
def test_a_bug_has_its_cause_and_a_script_that_needs_only_the_device(faulty, function, inputs, cause):
    [record] = check(faulty, function, *inputs, scripts=(scripts := []))
    assert cause in record.cause and "lowering_tests" not in scripts[0]
    assert "AssertionError" in python("-c", scripts[0], cwd=faulty.folder).stderr


@needs_a_python_device
def test_gradients_go_through_the_devices_autograd(faulty):
    def verdicts(function, **arguments):
        return [record.verdict for record in check(faulty, function, torch.randn(9), gradients=True, **arguments)]

    assert verdicts(lambda x: x * x) == ["pass", "pass"]
    assert verdicts(torch.relu) == ["pass", "fallback"] and "aten::threshold_backward" in faulty.records[1].message
    # The gradient of `sin` takes the faulty `cos`.
    assert verdicts(torch.sin, scripts=(scripts := [])) == ["pass", "mismatch"]
    assert "lowering_tests" not in scripts[1]
    assert "AssertionError" in python("-c", scripts[1], cwd=faulty.folder).stderr


@needs_a_python_device
@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [("scan", "--op", "softmax", "--examples", 5), ("fuzz", "--graphs", 30), ("model", "model.py:target", "--grad")],
)
def test_the_other_commands_raise_no_alarm(words, tmp_path):
    layers = "torch.nn.Conv2d(2, 3, 3), torch.nn.BatchNorm2d(3), torch.nn.ReLU()"
    source = f"import torch\ndef target(): return torch.nn.Sequential({layers}).eval(), (torch.randn(1, 2, 5, 5),)"
    write_file(tmp_path / "model.py", source)
    device = "--backend", "device:tiny", "--backend-option", f"import={EXAMPLE}", "--allow", "fallback"
    result = command(*words, *device, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_device_without_memory_and_with_pytorchs_own_fallback(tmp_path):
    words = "run", "--backend", "device:lazy", "--backend-option", "account=off", "--quick", "--dtype", "float32"
    command(*words, "nodes/median_test.py", "nodes/tanh_test.py", "--out", "out", cwd=tmp_path)
    verdicts = {record["ops"][0]: record["verdict"] for record in stored_records(tmp_path / "out")}
    assert verdicts == {"aten::median": "fallback", "aten::tanh": "pass"}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("device:tpu9", "there is no usable device 'tpu9'.*import=MODULE"),
        ("device:cuda:99", "there is no usable device 'cuda:99'"),
        ("device:", "there is no usable device ''"),
        ("device:cpu", "gives the expected results"),
        ("device:meta", "holds no values"),
        ("cuda", "Did you mean device:cuda"),
    ],
)
def test_a_wrong_device_is_refused_at_the_start(spec, message):
    with pytest.raises(UsageError, match=message):
        registry.load(spec)


def test_the_workers_suit_the_device_and_share_the_gpus_out(monkeypatch):
    chosen = []
    monkeypatch.setattr(torch, "cuda", SimpleNamespace(device_count=lambda: 2, set_device=chosen.append))
    named = [("interpreter", {}), ("inductor", {"device": "cuda"}), ("device:cuda:1", {}), ("compile:tensorrt", {})]
    named += [("device:mine", {}), ("openvino", {"device": "GPU"})]
    assert [hardware.workers_for(hardware.device_of(*each), 64) for each in named] == [64, 8, 4, 8, 1, 64]
    monkeypatch.setattr(torch, "empty", lambda *_, **__: None)
    monkeypatch.setattr(hardware, "_settings", lambda *_: {})
    for worker in range(3):
        monkeypatch.setenv(hardware.WORKER, f"gw{worker}")
        hardware.prepare("mine", "cuda", None)
    assert chosen == [0, 1, 0]


@pytest.mark.parametrize("tf32", [False, True])
def test_tensorrt_gets_the_options_that_keep_it_honest(tf32, monkeypatch):
    given = {}

    def compiler(graph, inputs, options):
        given.update(options)
        return graph.forward

    compiler._tags = ()
    from torch._dynamo.backends import registry as dynamo

    monkeypatch.setitem(sys.modules, "torch_tensorrt", SimpleNamespace())
    monkeypatch.setitem(dynamo._BACKENDS, "tensorrt", None)
    monkeypatch.setitem(dynamo._COMPILER_FNS, "tensorrt", compiler)
    options = {"device": "cpu"} | ({"options.disable_tf32": "false"} if tf32 else {})
    settings = {"backend_options": options, "isolation": False, "captures": ("trace",)}
    [record] = records_of("compile:tensorrt", torch.sin, torch.randn(3), settings=settings)
    assert given == {"min_block_size": 1, "pass_through_build_failures": True, "disable_tf32": not tf32}
    assert record.verdict == "fallback"
    assert registry.load("compile:tensorrt", options).precision == ("tf32" if tf32 else None)


@needs_a_python_device
def test_an_export_backend_takes_a_device(tmp_path):
    write_file(
        tmp_path / "vendor.py",
        f"""
        import runpy
        import numpy as np
        import torch
        import lowering_tests

        device = runpy.run_path({str(EXAMPLE)!r})

        class Vendor(lowering_tests.ExportBackend):
            takes_arrays = False

            def load(self, program):
                assert program.example_inputs[0][0].device.type == "tiny"
                return lambda x: [x.new_tensor(np.tanh(x.cpu().numpy()) + 1)]
        """,
    )
    words = "--backend", "vendor.py:Vendor", "--backend-option", "device=tiny", "--quick", "--dtype", "float32"
    command("run", "nodes/tanh_test.py", *words, "--out", "out", cwd=tmp_path)
    [record] = stored_records(tmp_path / "out")
    assert record["verdict"] == "mismatch", record["message"]
    script = (
        f"import runpy\ndevice = runpy.run_path({str(EXAMPLE)!r})\n" + (tmp_path / "out" / record["repro"]).read_text()
    )
    assert "Tensor-likes are not close" in python("-c", script, cwd=tmp_path).stderr
