"""Graphs that PT2E has quantized: right int8 kernels pass, and a wrong layer is named."""

import contextlib

import pytest
import torch
from support import command, python, records_of, stored_records
from torch import nn

from lowering_tests import Backend, check_model
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture.quantize import default_quantizer
from lowering_tests.diagnose.hypotheses_of_int8 import OF_INT8
from lowering_tests.errors import UsageError
from lowering_tests.graph import int8
from lowering_tests.graph.program import call_target
from lowering_tests.lowering import group
from lowering_tests.records.wording import SATURATES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
pt2e = pytest.importorskip("torchao.quantization.pt2e.quantize_pt2e")
SCHEMES = ["per-channel", "per-tensor", "dynamic"]


def convolutions():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 6, 3), nn.ReLU(), nn.Flatten(), nn.Linear(864, 10)
    return nn.Sequential(*layers).eval(), torch.randn(1, 3, 16, 16)


def by_hand(model, x):
    prepared = pt2e.prepare_pt2e(torch.export.export(model, (x,)).module(), default_quantizer("per-channel"))
    prepared(x)
    return pt2e.convert_pt2e(prepared)


def stepping(step):
    class Stepping(Backend):
        def compile(self, graph, example_inputs):
            class Runner(torch.fx.Interpreter):
                def run_node(self, node):
                    if node.op != "call_function":
                        return super().run_node(node)
                    args, kwargs = self.fetch_args_kwargs_from_env(node)
                    return step(node, list(args), kwargs)

            return Runner(graph).run

    return Stepping


@pytest.fixture
def unwatched(monkeypatch):
    monkeypatch.setattr(group, "watch_kernels", lambda *_: contextlib.nullcontext([]))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_cost_of_quantizing_is_told_apart_from_what_the_backend_adds(scheme):
    report = check_model(*convolutions(), backend=Interpreter, quantize=scheme)
    assert report and report.dtype == f"int8-{scheme}" and not report.warnings
    assert report.outputs[0].cost["largest_error"] > 1e-4
    assert report.outputs[0].added["cosine"] > 0.9999
    assert "does not say whether int8 kernels ran" in str(report)


def test_a_kernel_that_rounds_the_other_way_now_and_then_is_right(unwatched):
    def step(node, args, kwargs):
        if int8.quantizes(node) and node.args[0].op != "placeholder":
            args[0] = args[0] + args[1] * (torch.rand_like(args[0]) - 0.5) / 5
        return call_target(node, args, kwargs)

    report = check_model(*convolutions(), backend=stepping(step), quantize=True)
    assert report and report.verdict == "pass"


def test_a_wrong_scale_of_weights_is_blamed_on_its_layer(unwatched):
    def step(node, args, kwargs):
        result = call_target(node, args, kwargs)
        return result * 1.03 if int8.dequantizes(node) and result.shape == (6, 8, 3, 3) else result

    report = check_model(*convolutions(), backend=stepping(step), quantize=True)
    assert [(each.ops, each.modules) for each in report.culprits] == [(["aten::conv2d", "aten::relu"], ["2", "3"])]


def test_a_wrong_scale_between_two_layers_is_blamed_once(unwatched):
    def step(node, args, kwargs):
        result = call_target(node, args, kwargs)
        return result * 1.05 if int8.dequantizes(node) and result.shape == (1, 8, 14, 14) else result

    report = check_model(*convolutions(), backend=stepping(step), quantize=True)
    assert [set(each.modules) for each in report.culprits] == [{"1"}]


@pytest.mark.parametrize("hypothesis", OF_INT8)
def test_sums_that_saturate_are_named(unwatched, hypothesis, tmp_path):
    backend = stepping(lambda *call: hypothesis.wrap(call_target, *call))
    report = check_model(*convolutions(), backend=backend, quantize=True)
    assert {each.cause for each in report.culprits} == {SATURATES}
    assert "VNNI" in str(report)


def test_saturation_by_hand():
    from lowering_tests.diagnose.hypotheses_of_int8 import _lost

    # 255 * 127 * 2 is 64770, of which 32767 is left. The odd term has no partner.
    assert _lost(torch.full([1, 3], 255.0), torch.tensor([[127.0, 127, 127], [127, -127, 127]])).tolist() == [
        [-32003, 0]
    ]


@pytest.mark.slow
def test_a_model_that_its_user_has_quantized(tmp_path):
    model, x = convolutions()
    quantized = by_hand(model, x)
    report = check_model(quantized, x, backend="interpreter", out=tmp_path)
    assert report and report.is_int8 and not report.warnings
    with pytest.raises(UsageError, match="quantized already"):
        check_model(quantized, x, backend=Interpreter, quantize=True)
    assert command("run", "nodes/conv2d_relu_test.py", cwd=tmp_path).returncode == 0


def test_a_transformer_keeps_its_positions_whole():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 16, "num_hidden_layers": 1}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=20, **sizes)).eval()
    inputs = torch.tensor([[3, 1, 4, 0]]), torch.tensor([[1, 1, 1, 0]])
    report = check_model(model, inputs, backend=Interpreter, quantize=True, end_to_end=True)
    assert report.verdict == "pass" and report.outputs[0].name == "last_hidden_state"


def test_the_backends_own_quantizer_is_used():
    asked = []

    class Own(Interpreter):
        def quantizer(self):
            asked.append(self.scheme)
            return default_quantizer("per-tensor")

    (record,) = records_of(Own, nn.Linear(8, 4), torch.randn(3, 8), settings={"dtypes": ("int8-dynamic",)})
    assert (record.verdict, record.dtype, asked) == ("pass", "int8-dynamic", ["dynamic"])
    assert "quantized_decomposed::dequantize_per_tensor" in record.placement
    assert not any("choose" in op for op in record.placement)
    assert record.quantization["cost"]["largest_error"] > record.quantization["added"]["largest_error"]


@pytest.mark.slow
def test_run_checks_each_scheme_and_nothing_that_stays_float(tmp_path):
    words = "run", "--quantize", "--quick", "--op=linear", "--out=out", "-n=0"
    assert command(*words, "nodes/linear_test.py", "nodes/sin_test.py", cwd=tmp_path).returncode == 0
    records = stored_records(tmp_path / "out")
    assert {(each["dtype"], each["verdict"]) for each in records} == {(f"int8-{each}", "pass") for each in SCHEMES}
    assert "no gradients" in command(*words, "--grad", cwd=tmp_path).stderr


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino", "xnnpack"])
@pytest.mark.slow
def test_vendors_say_that_int8_kernels_ran(backend, tmp_path):
    """Whether their sums saturate, and in which pairs, depends on the processor."""
    model, x = convolutions()
    report = check_model(model[:3], x, backend=backend, quantize=True, out=tmp_path)
    assert sum(report.kernels["int8"].values()) == 2 and not report.kernels["float"]
    assert {each.verdict for each in report.culprits} <= {"mismatch"}
    assert report.verdict == "pass" or report.culprits
    for script in tmp_path.glob("repro/*.py"):
        assert "AssertionError" in python(script, cwd=tmp_path).stderr
