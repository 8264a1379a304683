"""utils/new_node.py."""

import importlib
import runpy
import sys
import unittest
from pathlib import Path

import pytest

from lowering_tests import session
from lowering_tests.backends.interpreter import Interpreter

main = runpy.run_path(str(Path(__file__).parents[1] / "utils" / "new_node.py"))["main"]


def scaffold(op, folder):
    return main([op, "--dir", str(folder)])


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


def test_says_when_ruff_is_missing(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ruff", None)
    assert scaffold("sinc", tmp_path) == 2
    assert "pip install ruff" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_says_when_eager_rejects_the_guessed_inputs(tmp_path, capsys):
    assert scaffold("einsum", tmp_path) == 0
    assert "until you replace them" in capsys.readouterr().out
