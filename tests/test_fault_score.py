"""A slice of the fault score, and proof that the score can fall."""

import importlib
from pathlib import Path

import pytest

from lowering_tests.backends.interpreter.registry import KERNELS
from lowering_tests.run.selection import PACKAGE

SLICE = "add", "amax", "avg_pool2d", "quantized::add"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "utils")
    return importlib.import_module("fault_score")


def score(script, capsys, *ops):
    status = script.main([f"--op={op}" for op in ops])
    return status, capsys.readouterr().out


def keep_only_ordinary_tests(monkeypatch, case):
    for name in list(vars(case)):
        if name.startswith("test") and "ordinary" not in name:
            monkeypatch.delattr(case, name)


@pytest.mark.slow
def test_every_fault_of_the_slice_is_caught(script):
    trial = script.Trial()
    findings = trial.run(file for file in script.suite_files(SLICE) if file.parent.name == "nodes")
    assert trial.broken == []
    assert script.problems(findings, whole_suite=False) == []
    assert {fault.target for fault, found in findings.items() if found.caught_by} >= set(SLICE)
    assert len({fault.family for fault in findings}) == 12


def test_faults_survive_a_weakened_suite(script, capsys, monkeypatch):
    keep_only_ordinary_tests(monkeypatch, importlib.import_module("lowering_tests.nodes.avg_pool2d_test").TestAvgPool2d)
    status, output = score(script, capsys, "avg_pool2d")
    assert status == 1
    for fault in (
        "avg_pool2d.default: divisor_override is always None",
        "avg_pool2d: reads NaN as 0",
        "avg_pool2d: ceil_mode counts the overhang",
    ):
        assert f"survived: {fault}" in output


def test_an_accidental_exception_is_no_catch(script, monkeypatch):
    fault = script.Fault("written", "neg", "a slip in the fault itself", lambda call: call.no_such_argument)
    monkeypatch.setitem(script.written.BY_OP, "neg", [fault])
    assert script.Trial().run([PACKAGE / "nodes" / "neg_test.py"])[fault].caught_by is None


def test_a_check_that_fails_anyway_catches_nothing(script, capsys, monkeypatch):
    monkeypatch.setitem(KERNELS, "aten::neg", lambda x: x.reshape(*x.shape, 1))
    status, output = score(script, capsys, "neg")
    assert status == 1
    assert "fails without a fault: neg_test.py::test_ordinary" in output
    assert "100.0%" not in output


def test_an_excuse_for_a_caught_fault_is_stale(script, capsys, monkeypatch):
    monkeypatch.setitem(script.EXCUSED, "neg: reads NaN as 0", "it was never tested")
    status, output = score(script, capsys, "neg")
    assert status == 1
    assert "stale excuse: neg: reads NaN as 0 is caught by neg_test.py::" in output


def test_an_excuse_for_no_fault_is_stale(script, monkeypatch):
    monkeypatch.setitem(script.EXCUSED, "gone: .*", "the op was removed")
    assert "stale excuse: no fault matches gone: .*" in script.problems({}, whole_suite=True)


@pytest.mark.parametrize(("op", "message"), [("addd", "unknown op aten::addd"), ("lgamma", "no node file tests")])
def test_an_op_without_tests_is_an_error(script, capsys, op, message):
    with pytest.raises(SystemExit, match="2"):
        score(script, capsys, op)
    assert message in capsys.readouterr().err


def test_no_check_of_these_ops_passes_zeros_or_five_percent_too_much(script, capsys):
    blunt_backends = importlib.import_module("blunt_backends")
    ops = [word for op in ("log", "randn") for word in ("--op", op)]
    assert blunt_backends.main([*ops, "--dtype", "float32", "--dtype", "float16"]) == 0, capsys.readouterr().out


def test_dropped_arguments_are_named_though_several_are_planted(script):
    found = list(importlib.import_module("cause_score").causes(["aten::addmm", "aten::softplus"], same_op=True))
    assert len(found) >= 4 and all(fault.name.split()[0] in cause for fault, cause in found), found
