"""`lowering-tests new-node`."""

import importlib
import runpy
import sys
import unittest

import pytest
from support import command, stored_records, write_file

from lowering_tests import cli, session, utils
from lowering_tests.backends.interpreter import Interpreter


def scaffold(op, folder):
    return cli.main(["new-node", op, "--dir", str(folder)])


@pytest.mark.parametrize(
    ("spelling", "stem", "case"),
    [
        ("aten::sinc", "sinc", "test_input_transposed"),
        ("torch.ops.aten.addcmul.default", "addcmul", "test_settings_value"),
        (" CELU_ ", "celu", "test_settings_alpha"),
        ("aten.nansum", "nansum", "test_settings_dim"),
        ("vstack", "vstack", "test_ordinary"),
        ("take", "take", "test_input_sliced"),
    ],
)
def test_the_file_passes(tmp_path, monkeypatch, spelling, stem, case):
    assert scaffold(spelling, tmp_path) == 0
    monkeypatch.syspath_prepend(tmp_path)
    names = vars(importlib.import_module(f"{stem}_test"))
    assert names["OPS"] == {f"aten::{stem}"}
    tests = names[f"Test{stem.title()}"]
    assert hasattr(tests, case)
    with session.using(Interpreter(), captures=("trace", "script")) as run:
        result = unittest.defaultTestLoader.loadTestsFromTestCase(tests).run(unittest.TestResult())
    assert not result.errors + result.failures
    assert {record.verdict for record in run.records} == {"pass"}


@pytest.mark.parametrize("existing", ["sinc_test.py", "another_name_test.py"])
def test_an_existing_file_is_kept(tmp_path, capsys, existing):
    (tmp_path / existing).write_text('OPS = {"aten::sinc"}')
    assert scaffold("sinc", tmp_path) == 2
    assert f"{existing} exists" in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == ['OPS = {"aten::sinc"}']


@pytest.mark.parametrize(
    ("spelling", "message"),
    [("aten::sofmax", "Did you mean softmax"), ("aten.add.Tenser", "it has Tensor"), ("../x", "is not an op name")],
)
def test_a_bad_name_is_explained(tmp_path, capsys, spelling, message):
    assert scaffold(spelling, tmp_path) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_it_needs_no_ruff_and_its_cases_prove_something(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ruff", None)
    assert scaffold("logit", tmp_path) == 0
    results = []
    for helper in "compare_tracing_methods", "run_comparison_tests":
        monkeypatch.setattr(
            utils, helper, lambda module, x, *_, **__: results.append(module(*x) if isinstance(x, tuple) else module(x))
        )
    tests = runpy.run_path(tmp_path / "logit_test.py")["TestLogit"]
    assert unittest.defaultTestLoader.loadTestsFromTestCase(tests).run(unittest.TestResult()).wasSuccessful()
    assert hasattr(tests, "test_settings_eps") and len(results) == 4
    assert all(result.isfinite().all() and len(result.unique()) > 4 for result in results)


@pytest.mark.slow
def test_it_takes_a_custom_op(tmp_path):
    source = """
        import torch

        @torch.library.custom_op("my_ops::Scaled", mutates_args=())
        def scaled(x: torch.Tensor, factor: float = 2.0) -> torch.Tensor:
            assert x.dtype == torch.float32
            return x * factor

        def backend(graph, example_inputs):
            [call] = [node for node in graph.graph.nodes if node.op == "call_function"]
            return lambda x: [torch.from_numpy(x.numpy() * (call.args[1:] or [2.0])[0])]
    """
    write_file(tmp_path / "library.py", source)
    assert "--import" in command("new-node", "my_ops::Scaled", cwd=tmp_path).stderr
    assert command("new-node", "my_ops::Scaled", "--import", "library", cwd=tmp_path).returncode == 0
    done = command("run", "my_ops_scaled_test.py", "--backend", "library:backend", "--out", "out", cwd=tmp_path)
    passes = {
        record["test"].rpartition("::")[2] for record in stored_records(tmp_path / "out") if record["verdict"] == "pass"
    }
    assert done.returncode == 0 and {"test_ordinary", "test_settings_factor"} <= passes, done.stdout


def test_says_when_eager_rejects_the_guessed_inputs(tmp_path, capsys):
    assert scaffold("einsum", tmp_path) == 0
    assert "until you replace them" in capsys.readouterr().out
