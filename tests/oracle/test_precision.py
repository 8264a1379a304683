"""A backend may declare that it computes in fewer digits. That excuses rounding, and nothing else."""

import contextlib

import pytest
import torch
from support import command, records_of, stored_header
from torch import nn
from torch.nn import functional as F

from lowering_tests import Backend, check_model
from lowering_tests.backends import registry
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.findings import findings_of
from lowering_tests.lowering import group
from lowering_tests.oracle.precision import BY_NAME
from lowering_tests.reports.findings_text import finding_lines

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
randn = torch.randn


@pytest.fixture(autouse=True)
def unwatched(monkeypatch):
    """These backends compute with torch for brevity."""
    torch.manual_seed(0)
    monkeypatch.setattr(group, "watch_kernels", lambda *_: contextlib.nullcontext([]))


def accelerator(precision, factor=1.0):
    """Rounds every value, and every step of a matrix product."""
    dtype = BY_NAME[precision].range

    def narrow(value):
        if not torch.is_tensor(value) or value.dtype != torch.float32:
            return value
        return BY_NAME[precision].rounded(value).to(dtype).float()

    class Narrow(torch.fx.Interpreter):
        def run_node(self, node):
            if node.target is not torch.ops.aten.mm.default:
                return narrow(super().run_node(node))
            left, right = (self.env[each] for each in node.args)
            total = torch.zeros(len(left), right.shape[1])
            for column, row in zip(left.T, right, strict=True):
                total = narrow(total + narrow(column[:, None] * row))
            return total

    class Accelerator(Backend):
        def compile(self, graph, example_inputs):
            return lambda *inputs: [y * factor if y.is_floating_point() else y for y in Narrow(graph).run(*inputs)]

    return Accelerator


def verdict(backend, module, inputs, precision=None):
    return records_of(backend, module, *inputs, settings={"captures": ("trace",), "precision": precision})[0].verdict


CASES = {
    "moved": lambda: (torch.relu, [randn(50)]),
    "smooth": lambda: (F.gelu, [randn(500) * 3]),
    "long_sum": lambda: (torch.mm, [randn(8, 256), randn(256, 8)]),
    "positive_sum": lambda: (torch.mm, [torch.rand(8, 100), torch.rand(100, 8)]),
    "chain": lambda: (nn.Sequential(nn.Linear(16, 16), nn.LayerNorm(16), nn.Softmax(-1)), [randn(4, 16)]),
    "jump": lambda: (torch.floor, [randn(4000) * 30]),
}


@pytest.mark.parametrize("precision", ["float16", "bfloat16", "tf32"])
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_a_right_accelerator_passes_only_once_it_is_declared(case, precision):
    assert verdict(accelerator(precision), *case(), precision) == "pass"
    assert verdict(accelerator(precision), *case()) == "mismatch"


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_one_that_is_three_percent_off_fails(case):
    assert verdict(accelerator("float16", 1.03), *case(), "float16") == "mismatch"


def test_values_that_rounding_makes_equal_may_compare_either_way():
    x = randn(100)
    y = torch.cat([x[:50] * 1.00001, x[50:] + 1])
    assert verdict(accelerator("float16"), torch.lt, [x, y], "float16") == "pass"


def test_float16_may_overflow_and_tf32_may_not():
    inputs = [torch.tensor([1.0, 2.5, 300.0, 1e-6])]
    assert verdict(accelerator("float16"), torch.square, inputs, "float16") == "pass"
    assert verdict(accelerator("float16"), torch.square, inputs, "tf32") == "mismatch"


def test_a_backend_declares_it_itself():
    class Declared(accelerator("bfloat16")):
        precision = "bfloat16"

    assert verdict(Declared, torch.tanh, [randn(20)]) == "pass"
    for spelling, found in ((torch.bfloat16, "pass"), ("BF16", "pass"), ("high", "mismatch")):
        Declared.precision = spelling
        assert verdict(Declared, torch.tanh, [randn(20)]) == found


def test_openvinos_option_declares_it():
    pytest.importorskip("openvino")
    assert registry.load("openvino", {"precision": "BF16"}).precision == "bfloat16"
    assert registry.load("openvino").precision is None


def test_triage_suggests_the_flag():
    records = records_of(accelerator("float16"), torch.tanh, randn(40), settings={"captures": ("trace",)})
    assert "--precision float16" in "".join(finding_lines(findings_of(records)[0], 1, lambda _: None))


def test_the_run_folder_says_what_was_declared(tmp_path):
    words = "run", "--op", "relu", "--quick", "--capture", "trace", "-n", "0", "--precision", "BF16", "--out", "out"
    assert command(*words, cwd=tmp_path).returncode == 0
    assert stored_header(tmp_path / "out")["precision"] == "bfloat16"


def test_a_float16_model_shows_a_wrong_epsilon():
    class WrongEpsilon(Interpreter):
        def compile(self, graph, example_inputs):
            for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.layer_norm.default):
                node.update_arg(4, 1e-5)
            return super().compile(graph, example_inputs)

    model, x = nn.Sequential(nn.LayerNorm(384, eps=1e-12), nn.Linear(384, 8)).eval(), randn(16, 384) * 0.04
    right = check_model(model, x, backend=Interpreter, dtype=torch.float16)
    assert right and 0 < right.outputs[0].cost["largest_error"] < 0.01
    assert [each.modules for each in check_model(model, x, backend=WrongEpsilon, dtype="float16").culprits] == [["0"]]
