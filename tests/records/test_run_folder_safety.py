"""A run replaces neither what it reads nor what another kind of run wrote."""

import shutil
from pathlib import Path

import pytest
from model_support import WRONG_TANH, conv_net
from support import RELEASED, command

from lowering_tests import check_model, cli
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import UsageError
from lowering_tests.records.writer import RunWriter, package_versions


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc"}


def folder_of(kind, folder, files):
    writer = RunWriter(folder, {"command": kind, "backend": "b", "versions": package_versions(())})
    for name, text in files.items():
        writer.add_file(name, text)
    writer.finish()
    return contents(folder)


def test_running_a_models_tests_into_its_own_folder_loses_nothing(tmp_path):
    check_model(*conv_net(1), backend=WRONG_TANH, out=tmp_path / "out")
    before = contents(tmp_path)
    done = command("run", "out/nodes", "--out", "out", cwd=tmp_path)
    assert done.returncode == 2 and "holds the results of `lowering-tests model`" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("scan", ["fuzz", "--graphs", "1"]),
        ("fuzz", ["scan", "--examples", "1"]),
        ("fuzz", ["model", "nosuch.py:target"]),
    ],
)
def test_another_kind_of_run_is_not_replaced(kind, words, tmp_path, capsys):
    before = folder_of(kind, tmp_path, {"findings/a_test.py": "pass"})
    assert cli.main([*words, "--no-isolation", "--out", str(tmp_path)]) == 2
    assert f"`lowering-tests {kind}`" in capsys.readouterr().err and contents(tmp_path) == before


@pytest.mark.parametrize("stored", ["d97fa16/run", "format_1"])
def test_nor_is_one_of_a_released_version(stored, tmp_path):
    folder = shutil.copytree(RELEASED / stored, tmp_path / "out")
    before = contents(folder)
    with pytest.raises(UsageError, match="lowering-tests run"):
        check_model(*conv_net(1), backend=Interpreter(), out=folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "words",
    [
        ["out/repro/a.py:target"],
        ["link/../repro/a.py:target"],
        ["other.py:target", "--backend", "link/a.py:Adapter"],
        ["other.py:target", "--backend-option", "import=out/repro/a.py"],
    ],
)
def test_a_run_does_not_replace_what_it_reads(words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = folder_of("model", tmp_path / "out", {"repro/a.py": "pass"})
    Path("link").symlink_to("out/repro")
    assert cli.main(["model", *words, "--out", "./out"]) == 2
    assert "this run reads" in capsys.readouterr().err and contents(tmp_path / "out") == before


@pytest.mark.parametrize("words", [["out/repro"], ["--op", "relu", "--known", "out/known.toml"]])
def test_nor_does_a_run_of_tests(words, tmp_path):
    before = folder_of("run", tmp_path / "out", {"repro/a_test.py": "def test(): pass", "known.toml": ""})
    done = command("run", *words, "--out", "out", cwd=tmp_path)
    assert done.returncode == 2 and "this run reads out/" in done.stderr and contents(tmp_path) == before


def test_a_folder_among_the_tests_is_replaced_as_usual(tmp_path):
    folder_of("run", tmp_path / "out", {"repro/a.py": "pass"})
    (tmp_path / "out/known.toml").touch()
    RunWriter(tmp_path / "out", {"command": "run"}, [tmp_path, tmp_path / "out/known.toml"]).finish()
    assert not (tmp_path / "out/repro/a.py").exists() and (tmp_path / "out/known.toml").exists()
