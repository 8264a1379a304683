"""What the author of an adapter builds on: `ExportBackend`, the built-in adapters, `compile:NAME` and custom ops."""

import numpy as np
import pytest
import torch
from support import command, python, stored_records, traced, verdicts_of, write_file

from lowering_tests import ExportBackend
from lowering_tests.backends import registry
from lowering_tests.errors import UsageError

ADAPTER = """
    import numpy as np
    import onnx.reference
    import torch

    import lowering_tests

    OFFSETS = {"right": 0, "wrong": 1}


    def shifted(array, offset):
        return array + np.float32(offset)


    class Reference(lowering_tests.ExportBackend):
        default_options = {"mood": "right", "opset": "18"}

        def load(self, program):
            model = torch.onnx.export(program, opset_version=int(self.options["opset"]), verbose=False).model_proto
            evaluator = onnx.reference.ReferenceEvaluator(model)
            if self.options["mood"] == "unheard of":
                raise lowering_tests.Unsupported("no")
            return lambda *arrays: self.finish(evaluator.run(None, dict(zip(evaluator.input_names, arrays))))

        def finish(self, outputs):
            return [shifted(each, OFFSETS[self.options["mood"]]) for each in outputs]
"""


@pytest.mark.slow
def test_the_reproducer_comes_from_the_adapters_own_lines(tmp_path):
    write_file(tmp_path / "adapter.py", ADAPTER)
    words = "run", "nodes/relu_test.py", "-k", "in_place", "--capture", "trace", "--backend", "adapter.py:Reference"
    assert command(*words, "--backend-option", "mood=wrong", "--out", "out", cwd=tmp_path).returncode == 1
    record = stored_records(tmp_path / "out")[0]
    assert record["verdict"] == "mismatch" and "write_back" in record["adapted"]
    script = tmp_path / "out" / record["repro"]
    text = script.read_text()
    assert "opset_version=18" in text and not {"lowering_tests", "self.options", "unheard"} & set(text.split())
    (tmp_path / "adapter.py").unlink()
    assert "AssertionError: Tensor-likes are not close" in python(script, cwd=tmp_path).stderr
    script.write_text(text.replace("shifted(each, 1)", "each"))
    assert python(script, cwd=tmp_path).returncode == 0


class Holding(ExportBackend):
    kernel = np.vectorize(np.tanh)

    def load(self, program):
        return lambda x: [self.kernel(x)]


def test_an_adapter_that_cannot_be_copied_into_a_script_still_works():
    assert traced(Holding, torch.tanh, torch.randn(5)).verdict == "pass"
    assert registry.load(Holding).reproducer() is None


def test_a_missing_load_and_a_bare_output_are_named():
    with pytest.raises(UsageError, match=r"does not define load\(program\)"):
        registry.load(type("Empty", (ExportBackend,), {}))
    bare = type("Bare", (ExportBackend,), {"load": lambda self, program: np.tanh})
    assert "a list or a tuple of outputs" in traced(bare, torch.tanh, torch.randn(1, 5)).message


@pytest.mark.parametrize(("name", "verdict"), [("openvino", "pass"), ("xnnpack", "fallback"), ("inductor", "fallback")])
@pytest.mark.vendor
def test_a_subclass_may_wrap_what_a_built_in_adapter_compiles(name, verdict):
    class Wrapping(type(registry.load(name))):
        def compile(self, graph, example_inputs):
            run = super().compile(graph, example_inputs)
            return lambda *inputs: run(*inputs)

    record = traced(Wrapping, lambda a, b: (a @ b).cumsum(0), torch.randn(8, 9), torch.randn(9, 8))
    assert record.verdict == verdict, record.message


REGISTERS = """
    import torch

    @torch._dynamo.register_backend
    def shifting(graph, example_inputs, mode=None, options=None):
        shift = (mode == "high") + (options or {}).get("shift", 0)
        return lambda x: (torch.from_numpy(shift - x.numpy()),)
"""


@pytest.mark.slow
def test_a_torch_compile_backend_gets_its_import_mode_and_options(tmp_path):
    source = {"import": str(write_file(tmp_path / "registers.py", REGISTERS))}
    with pytest.raises(UsageError, match="import=MODULE"):
        registry.load("compile:shifting")
    for options, verdict in [
        (source, "pass"),
        ({"mode": "high"}, "mismatch"),
        ({"options": '{"shift": 1}'}, "mismatch"),
        ({"options": "{'shift': 1}", "options.shift": "0"}, "pass"),
    ]:
        settings = {"captures": ("trace",), "backend_options": options, "isolation": False}
        assert verdicts_of("compile:shifting", torch.neg, torch.randn(3), settings=settings) == {verdict}
    with pytest.raises(UsageError, match="must be an object"):
        registry.load("compile:shifting", {"options": "shift=1"})

    words = "run", "--op", "neg", "--quick", "--backend", "compile:shifting", "--capture", "trace", "--out", "out"
    command(*words, "--backend-option", "import=registers.py", "--backend-option", "options.shift=2", cwd=tmp_path)
    script = min((tmp_path / "out/repro").glob("neg*float32*"))
    assert "options={'shift': 2}" in script.read_text() and "AssertionError" in python(script, cwd="/").stderr


def test_inductor_takes_a_mode_and_refuses_an_unknown_option():
    assert registry.load("inductor", {"mode": "max-autotune"}).inductors_options()["max_autotune"]
    with pytest.raises(UsageError, match="no_such"):
        registry.load("inductor", {"options.no_such": "1"})


@torch.library.custom_op("kit::refuses", mutates_args=())
def refuses(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    assert x.dtype == torch.float32
    return x.exp() - y


@torch.library.custom_op("kit::narrows", mutates_args=())
def narrows(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return x.float().exp() - y.float()


@pytest.mark.parametrize("op", [refuses, narrows])
def test_a_custom_op_with_no_float64_gets_a_budget_that_says_so(op):
    x = torch.linspace(-12, 12, 200)
    # Every other result cancels, and the rest span ten powers of ten.
    y = x.exp() * 0.999 * (torch.arange(200) % 2)

    def backend(error):
        def run(x, y):
            exact = np.exp(x.numpy().astype(float)) - y.numpy()
            return [torch.from_numpy((exact * np.where(x.numpy() < 0, 1 + error, 1)).astype(np.float32))]

        return lambda graph, example_inputs: run

    right, wrong = (traced(backend(error), lambda x, y: op(x, y), x, y) for error in (0, 1e-3))
    assert (right.verdict, wrong.verdict) == ("pass", "mismatch"), right.message
    assert all("takes no float64" in record.message for record in (right, wrong))
