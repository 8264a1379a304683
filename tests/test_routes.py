"""The adapters' options for the routes that the vendors' users take."""

from types import SimpleNamespace

import pytest
import torch
from support import records_of
from torch import nn

from lowering_tests import ExportBackend, session, utils
from lowering_tests.backends import registry
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.findings import findings_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")


def record(backend, module, *inputs, **options):
    chosen = {"captures": ("trace",), "isolation": False, "backend_options": options}
    return records_of(backend, module, *inputs, settings=chosen)[0]


@pytest.mark.parametrize(("pipeline", "fuses"), [("default", False), ("optimizing", True)])
def test_tvms_optimizing_pipeline_fuses(pipeline, fuses, monkeypatch):
    relax = pytest.importorskip("tvm.relax")
    built, build = [], relax.build
    monkeypatch.setattr(relax, "build", lambda *args, **kwargs: built.append(build(*args, **kwargs)) or built[-1])
    assert record("tvm", lambda x: (x + 1).relu().exp(), torch.randn(8), pipeline=pipeline).verdict == "pass"
    assert ("fused" in built[0].as_text()) == fuses


@pytest.mark.parametrize("backend", ["openvino", "openvino-torchscript"])
@pytest.mark.parametrize("shapes", ["static", "dynamic"])
def test_openvino_with_every_dimension_dynamic(backend, shapes, monkeypatch):
    openvino = pytest.importorskip("openvino")
    models, convert = [], openvino.convert_model
    monkeypatch.setattr(openvino, "convert_model", lambda *a, **k: models.append(convert(*a, **k)) or models[-1])
    assert record(backend, torch.tanh, torch.randn(2, 3), shapes=shapes).verdict == "pass"
    assert models[0].is_dynamic() == (shapes == "dynamic")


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
