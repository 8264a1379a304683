"""What users stored with the first release still works. `released/` was written by it, and is never made again."""

import shutil
from pathlib import Path

import pytest
from support import command, python, stored_records

from lowering_tests import cli

WRONG = ["--backend", "backends:Wrong", "--no-isolation"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("released"), tmp_path / "stored")


def test_its_known_failures_gate_a_new_run_and_its_folder_pairs_with_that(stored, capsys):
    before = (stored / "known.toml").read_bytes()
    words = "run", "sample_test.py", *WRONG, "--dtype", "float32", "--dtype", "float16", "--known", "known.toml"
    done = command(*words, "--out", "new", cwd=stored)
    assert done.returncode == 0 and "matches no check" not in done.stdout, done.stdout
    assert ("float64", "float16") in {(each["dtype"], each["former_dtype"]) for each in stored_records(stored / "new")}
    assert command(*words, "--update-known", cwd=stored).returncode == 0
    assert (stored / "known.toml").read_bytes() == before

    for folders in ("run", "new"), ("new", "run"):
        assert cli.main(["diff", *(str(stored / folder) for folder in folders)]) == 0
        assert "no differences (5 checks compared)" in capsys.readouterr().out


def test_its_reproducer_still_shows_the_fault(stored):
    [script] = (stored / "run/repro").glob("*wrong_trace_float32*")
    assert "AssertionError: where they differ" in python(script, cwd=stored).stderr
    script.write_text(script.read_text().replace("'backends:Wrong'", "'interpreter'"))
    assert "The values match eager." in python(script, cwd=stored).stdout


def test_the_tests_that_it_wrote_for_a_model_still_run(stored):
    assert command("run", "model_nodes", *WRONG, "--capture", "trace", "--out", "new", cwd=stored).returncode == 1
    found = {record["ops"][0]: record["verdict"] for record in stored_records(stored / "new")}
    assert found == {"aten::linear": "pass", "aten::tanh": "mismatch"}
