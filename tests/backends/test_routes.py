"""The adapters take the routes that the vendors' users take, and have options for the others."""

from types import SimpleNamespace

import pytest
import torch
from support import command, records_of
from torch import nn

from lowering_tests import ExportBackend, session, utils
from lowering_tests.backends import registry
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import UsageError
from lowering_tests.findings import findings_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
HINT = "INFERENCE_PRECISION_HINT"


def record(backend, module, *inputs, **options):
    chosen = {"captures": ("trace",), "isolation": False, "backend_options": options}
    return records_of(backend, module, *inputs, settings=chosen)[0]


@pytest.mark.parametrize(("options", "fuses"), [({}, True), ({"pipeline": "default"}, False)])
def test_tvm_fuses_by_default(options, fuses, monkeypatch):
    relax = pytest.importorskip("tvm.relax")
    built, build = [], relax.build
    monkeypatch.setattr(relax, "build", lambda *args, **kwargs: built.append(build(*args, **kwargs)) or built[-1])
    assert record("tvm", lambda x: (x + 1).relu().exp(), torch.randn(8), **options).verdict == "pass"
    assert ("fused" in built[0].as_text()) == fuses


@pytest.mark.parametrize("backend", ["openvino", "openvino-torchscript"])
@pytest.mark.parametrize(("options", "is_dynamic"), [({}, True), ({"shapes": "static"}, False)])
def test_openvinos_shapes_are_dynamic_by_default(backend, options, is_dynamic, monkeypatch):
    openvino = pytest.importorskip("openvino")
    models, convert = [], openvino.convert_model
    monkeypatch.setattr(openvino, "convert_model", lambda *a, **k: models.append(convert(*a, **k)) or models[-1])
    assert record(backend, torch.tanh, torch.randn(2, 3), **options).verdict == "pass"
    assert models[0].is_dynamic() == is_dynamic


def test_openvinos_kernels_are_read_once_it_has_chosen_them(monkeypatch):
    pytest.importorskip("openvino")
    seen = []
    monkeypatch.setattr("lowering_tests.backends.openvino._library", lambda name: seen.append(name) or "some")
    assert record("openvino", nn.Linear(8, 8), torch.randn(4, 8), reference="fallback").libraries == ["some"]
    assert seen and not any(name.startswith("undef") for name in seen)


@pytest.mark.parametrize(("options", "level"), [({}, "O2"), ({"opt_level": "o0"}, "O0")])
def test_iree_optimizes_by_default(options, level, monkeypatch):
    compiler = pytest.importorskip("iree.compiler")
    flags, original = [], compiler.compile_str
    monkeypatch.setattr(compiler, "compile_str", lambda *a, **k: flags.extend(k["extra_args"]) or original(*a, **k))
    assert record("iree", torch.neg, torch.randn(3), **options).verdict == "pass"
    assert f"--iree-opt-level={level}" in flags


@pytest.mark.parametrize(("options", "verdict"), [({}, "mismatch"), ({"float64": "keep"}, "pass")])
def test_iree_computes_float64_in_float32_as_it_does_for_its_users(options, verdict):
    pytest.importorskip("iree.compiler")
    x, large = torch.tensor([1.0, 2.0]), torch.full([2], 1e9)
    found = record("iree", lambda x, y, z: (x.double() + y - z).float(), x, large, large.clone(), **options)
    assert found.verdict == verdict


@pytest.fixture
def device(monkeypatch):
    """Adds an OpenVINO device, NPU, with given properties. The CPU computes for it. Returns each compile's settings."""
    openvino = pytest.importorskip("openvino")

    def add(**properties):
        real, compiles = openvino.Core(), []

        def get_property(name, key):
            if key not in properties:
                raise RuntimeError(f"Unsupported property {key}")
            return getattr(openvino.Type, properties[key]) if key == HINT else properties[key]

        def compile_model(model, name, settings):
            compiles.append(settings)
            return real.compile_model(model, "CPU", {HINT: "f32"})

        core = SimpleNamespace(available_devices=["CPU", "NPU"], get_property=get_property, compile_model=compile_model)
        monkeypatch.setattr("lowering_tests.backends.openvino._core", lambda: core)
        return compiles

    return add


@pytest.mark.parametrize(
    ("supported", "capabilities", "default", "settings", "precision", "note"),
    [
        ({HINT: "RW"}, ["FP32", "FP16"], "f16", {HINT: "f32"}, None, "precision=f16 tests that"),
        ({HINT: "RW"}, ["FP16", "INT8"], "f16", {}, "float16", "is judged in f16"),
        ({HINT: "RO"}, ["FP32", "BF16"], "bf16", {}, "bfloat16", "is judged in bf16"),
        ({}, ["FP16"], None, {}, "float16", "is judged in f16"),
        ({}, ["FP32"], None, {}, None, "is judged in f32"),
    ],
)
def test_openvino_gives_the_hint_only_to_a_device_that_takes_it(
    supported, capabilities, default, settings, precision, note, device
):
    own = {HINT: default} if default else {}
    compiles = device(SUPPORTED_PROPERTIES=supported, OPTIMIZATION_CAPABILITIES=capabilities, **own)
    assert record("openvino", torch.tanh, torch.randn(3), device="NPU").verdict == "pass"
    assert compiles == [settings]
    info = registry.describe(registry.load("openvino", {"device": "NPU"}), "openvino")
    assert info.precision == precision and note in info.departures[0]
    assert (HINT in info.reproducer) == bool(settings)


def test_a_precision_that_the_device_lacks_is_refused(device):
    device(SUPPORTED_PROPERTIES={HINT: "RW"}, OPTIMIZATION_CAPABILITIES=["FP16"], **{HINT: "f16"})
    with pytest.raises(UsageError, match="NPU does not take precision=f32. It computes in f16"):
        registry.load("openvino", {"device": "NPU", "precision": "f32"})
    assert not registry.load("openvino", {"device": "NPU", "precision": "f16"}).departures


def test_a_run_prints_where_it_leaves_the_vendors_defaults(tmp_path):
    pytest.importorskip("openvino")
    done = command("run", "nodes/neg_test.py", "--quick", "--dtype=float32", "--backend=openvino", "-n=0", cwd=tmp_path)
    assert "note: OpenVINO is told to compute in f32" in done.stdout


def test_inductor_freezes_weights_and_tunes_its_own_matrix_product():
    from torch._dynamo.utils import counters

    counters.clear()
    module = nn.Sequential(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)).eval()
    assert record("inductor", module, torch.randn(1, 4, 4, 4), freezing="true").verdict != "mismatch"
    assert counters["inductor"]["binary_folding"]
    tuned = {"freezing": "true", "mode": "max-autotune", "options.max_autotune_gemm_backends": "CPP"}
    assert record("inductor", nn.Linear(32, 32), torch.randn(8, 32), **tuned).verdict == "pass"
    assert "'freezing': True" in registry.load("inductor", tuned).reproducer()


def test_a_node_that_needs_the_cpu_provider_is_a_fallback():
    if "AzureExecutionProvider" not in pytest.importorskip("onnxruntime").get_available_providers():
        pytest.skip("this build has no second provider")
    options = {"provider": "Azure", "provider.key": "value"}
    found = record("onnxruntime", torch.tanh, torch.randn(3), **options)
    assert (found.verdict, found.libraries) == ("fallback", ["CPUExecutionProvider"])
    source = registry.load("onnxruntime", options).route().definitions
    assert "disable_cpu_ep_fallback" in source and "{'key': 'value'}" in source


@pytest.mark.vendor
def test_a_wrong_result_says_which_of_executorchs_libraries_gave_it():
    inputs = torch.tensor([-2, 5], dtype=torch.int8), torch.tensor([79, 3], dtype=torch.int8)
    wrong = record("xnnpack", torch.remainder, *inputs)
    assert findings_of([wrong])[0].title.endswith("(on ExecuTorch's portable kernels)")
    assert record("xnnpack", torch.sigmoid, torch.randn(4)).ran_on == {"aten::sigmoid": ["XNNPACK"]}


def test_a_device_side_assert_restarts_the_backend(tmp_path):
    source = """
import torch
from lowering_tests.backends.interpreter import Interpreter

class Simulated(Interpreter):
    def compile(self, graph, example_inputs):
        if hasattr(torch, "is_broken") or "cos" in graph.code:
            torch.is_broken = True
            raise RuntimeError("CUDA error: device-side assert triggered")
        return super().compile(graph, example_inputs)
"""
    (tmp_path / "gpu.py").write_text(source)
    with session.using(f"{tmp_path}/gpu.py:Simulated", captures=("trace",)) as run:
        with pytest.raises(AssertionError):
            utils.compare_tracing_methods(torch.cos, torch.randn(3))
        utils.compare_tracing_methods(torch.sin, torch.randn(3))
    assert [each.verdict for each in run.records] == ["error", "pass"]


@pytest.mark.parametrize("declared", [None, "tf32"])
def test_tf32_is_off_on_cuda_unless_it_is_declared(declared, monkeypatch):
    class Simulated(Interpreter):
        device, precision = "cuda", declared

    monkeypatch.setattr(torch, "empty", lambda *_, **__: None)
    monkeypatch.setattr(torch.backends.cuda, "matmul", SimpleNamespace(allow_tf32=not declared))
    monkeypatch.setattr(torch.backends, "cudnn", SimpleNamespace(allow_tf32=not declared))
    registry.load(Simulated)
    assert torch.backends.cudnn.allow_tf32 == torch.backends.cuda.matmul.allow_tf32 == bool(declared)
    assert torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction is False


@pytest.mark.parametrize(
    ("mistake", "verdict"),
    [
        (lambda: None + 1, "error"),
        (lambda: None < 1, "error"),
        (lambda: f"{None:3d}", "error"),
        (lambda: exec("()[0] = 1"), "error"),
        (lambda: exec("with 1: pass"), "error"),
        (lambda: exec("raise TypeError('Unsupported dtype int16')"), "unsupported"),
    ],
)
def test_pythons_own_complaints_are_no_refusals(mistake, verdict):
    class Mistaken(ExportBackend):
        def load(self, program):
            mistake()

    assert record(Mistaken, torch.sin, torch.randn(3)).verdict == verdict
