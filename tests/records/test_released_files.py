"""What users stored with a release still works. `released/` was written by those commits, and is never made again."""

import json
import shutil

import pytest
from support import RELEASED, command, python, stored_records

from lowering_tests import cli
from lowering_tests.records.parsing import RecordParser
from lowering_tests.records.reader import read_runs
from lowering_tests.records.wording import NOT_ALONE

WRONG = ["--backend", "backends:Wrong", "--no-isolation"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASED / "d97fa16", tmp_path / "stored")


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


@pytest.mark.slow
def test_the_tests_that_it_wrote_for_a_model_still_run(stored):
    assert command("run", "model_nodes", *WRONG, "--capture", "trace", "--out", "new", cwd=stored).returncode == 1
    found = {record["ops"][0]: record["verdict"] for record in stored_records(stored / "new")}
    assert found == {"aten::linear": "pass", "aten::tanh": "mismatch"}


@pytest.fixture
def format_2(tmp_path):
    return shutil.copytree(RELEASED / "df58470", tmp_path / "stored")


@pytest.mark.parametrize("folder", ["format_1", "d97fa16/run", "df58470/run", "df58470/model", "df58470/fuzz"])
def test_a_folder_opens_whole(folder, tmp_path):
    [run], lines = read_runs([RELEASED / folder]), stored_records(RELEASED / folder)
    assert not run.problems and len(run.folders[0].records) == len(lines)
    for record, line in zip(run.folders[0].records, lines, strict=True):
        assert line.items() <= record.to_json().items()
    assert cli.main(["report", str(RELEASED / folder), "--html", str(tmp_path / "page.html")]) == 0


def test_a_crash_that_does_not_recur_was_stored_in_words(format_2):
    [line, *_] = stored_records(format_2 / "run")
    crashes = [line | {"verdict": "crash", "message": message} for message in ("killed", f"killed\n{NOT_ALONE}")]
    assert [RecordParser().parse(json.dumps(each)).recurs for each in crashes] == [True, False]


def test_the_known_failures_of_format_2_gate_a_new_run(format_2, capsys):
    done = command("run", "sample_test.py", *WRONG, "--grad", "--known", "known.toml", "--out", "new", cwd=format_2)
    assert done.returncode == 0 and "matches no check" not in done.stdout, done.stdout
    assert cli.main(["diff", str(format_2 / "run"), str(format_2 / "new")]) == 0
    assert "no differences (8 checks compared)" in capsys.readouterr().out


@pytest.mark.parametrize(
    "pattern", ["run/repro/*32_b160bb.py", "run/repro/*32_backward*", "model/repro/*", "fuzz/repro/*"]
)
def test_the_reproducers_of_format_2_fail_on_the_fault_alone(format_2, pattern, monkeypatch):
    monkeypatch.syspath_prepend(format_2)
    [script] = format_2.glob(pattern)
    with pytest.raises(AssertionError, match="not close"):
        exec(script.read_text(), {})
    exec(script.read_text().replace("'backends:Wrong'", "'interpreter'"), {})


def test_the_tests_that_model_and_fuzz_wrote_still_run(format_2):
    words = "model/nodes", "fuzz/findings", *WRONG, "--capture", "trace", "--out", "new"
    assert command("run", *words, cwd=format_2).returncode == 1
    found = {record["ops"][0]: record["verdict"] for record in stored_records(format_2 / "new")}
    assert found == {"aten::linear": "pass", "aten::tanh": "mismatch", "aten::add": "mismatch"}
