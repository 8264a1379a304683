"""What becomes of a run on a torch, or a system, that cannot do what a test asks."""

import platform
import unittest

import pytest
import torch
from support import RELEASED, ROOT, Altered, python, write_file

from lowering_tests import cli, session, utils
from lowering_tests.common import opnames
from lowering_tests.common.system import require_supported
from lowering_tests.errors import CheckFailed, UsageError
from lowering_tests.run import other_torch


def install_torch(folder, version):
    (info := folder / f"torch-{version}.dist-info").mkdir()
    write_file(info / "METADATA", f"Name: torch\nVersion: {version}\n")


@pytest.mark.parametrize("version", ["2.9.0a0+git1234", "2.9.0.dev20250801+cpu", "2.10.0", "2.13.0a0+8f3e1c.nv26.4"])
def test_pre_releases_are_taken(version, tmp_path, monkeypatch):
    install_torch(tmp_path, version)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(UsageError, match="only on Linux.*Darwin"):
        require_supported()
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    assert require_supported() is None


@pytest.mark.parametrize("words", [["lowering_tests", "run"], ["lowering_tests", "fuzz"], ["pytest", "--quick"]])
def test_an_old_torch_is_one_sentence_before_it_is_imported(words, tmp_path):
    install_torch(tmp_path, "2.8.0+cpu")
    write_file(tmp_path / "torch.py", "raise SystemExit('imported')")
    plugin = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "lowering_tests.plugin"}
    done = python("-m", *words, cwd=tmp_path, env=plugin)
    [line] = (done.stdout + done.stderr).strip().splitlines()
    assert done.returncode and line.endswith("torch 2.9.0 or newer is needed, and this environment has torch 2.8.0+cpu")


def test_records_are_read_on_any_system(monkeypatch, capsys):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert cli.main(["triage", str(RELEASED / "df58470/run")]) != 2 and "tanh" in capsys.readouterr().out
    assert cli.main(["run"]) == 2


def test_an_op_of_another_torch_is_skipped_and_a_misspelt_one_is_not(monkeypatch):
    monkeypatch.setattr(opnames, "NOT_IN_EVERY_TORCH", frozenset({"aten::newer", "aten::sin"}))
    with session.using("interpreter", isolation=False) as run:
        for helper in utils.compare_tracing_methods, utils.compare_tracing_methods_error:
            with pytest.raises(unittest.SkipTest, match="has no aten::newer"):
                helper(lambda x: torch.ops.aten.newer(x), torch.ones(2), fusible_ops={"newer"})
        with pytest.raises(AttributeError):
            utils.compare_tracing_methods(lambda x: torch.ops.aten.misspelt(x), torch.ones(2), fusible_ops={"misspelt"})
        utils.run_comparison_tests(torch.sin, torch.ones(2), {"sin"})
    assert {record.verdict for record in run.records} == {"pass"}


class AddsItsRank(torch.nn.Module):
    def forward(self, x):
        return x + x.dim()


def lacks_an_argument():
    utils.run_comparison_tests(lambda x: x.sum(newer=True), torch.ones(2), {"sum"})


def lacks_a_type():
    utils.run_comparison_tests(torch.neg, torch.ones(2, dtype=torch.bool), {"neg"})


def lacks_a_check():
    utils.compare_tracing_methods_error(torch.sin, torch.ones(2))


def cannot_trace():
    utils.run_comparison_tests(lambda x: x.sin() if not torch.jit.is_tracing() else None, torch.ones(2), {"sin"})


@pytest.mark.parametrize("test", [lacks_an_argument, lacks_a_type, lacks_a_check, cannot_trace])
@pytest.mark.parametrize(("is_built_in", "is_proven"), [(True, False), (True, True), (False, False)])
def test_only_a_test_that_is_known_to_be_right_is_skipped(test, is_built_in, is_proven, monkeypatch):
    monkeypatch.setattr(other_torch, "PROVEN_ON", torch.__version__.partition("+")[0] if is_proven else "3.0.0")
    expected = unittest.SkipTest if is_built_in and not is_proven else (TypeError, RuntimeError, CheckFailed)
    with session.using("interpreter", isolation=False) as run, pytest.raises(Exception) as raised:
        run.begin_test("a test", is_built_in)
        test()
    assert isinstance(raised.value, expected)


def test_a_wrong_backend_still_fails_there(monkeypatch):
    monkeypatch.setattr(other_torch, "PROVEN_ON", "3.0.0")
    with session.using(Altered(abs)) as run, pytest.raises(CheckFailed, match="mismatch"):
        run.begin_test("a test", is_built_in=True)
        utils.run_comparison_tests(torch.neg, torch.ones(2), {"neg"})


def test_an_op_that_only_script_shows_is_still_no_mistake_there(monkeypatch):
    monkeypatch.setattr(other_torch, "PROVEN_ON", "3.0.0")
    with session.using("interpreter", captures=("trace",), isolation=False) as run, pytest.raises(unittest.SkipTest):
        run.begin_test("a test", is_built_in=True)
        utils.run_comparison_tests(AddsItsRank(), torch.ones(2), {"dim"}, scripted=True)


def test_the_proven_torch_is_the_one_that_ci_installs():
    assert f"\ntorch=={other_torch.PROVEN_ON}\n" in (ROOT / "constraints.txt").read_text()
