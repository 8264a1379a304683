"""Reading run folders: shards, and folders that are damaged or no runs."""

import json

import pytest
from made_up import check, command, write_run

from lowering_tests.errors import UsageError
from lowering_tests.records.reader import read_runs

RECORDS = [check("add", name) for name in "abcdef"]


def write_shards(parent, indices=(1, 2, 3), **header):
    return [
        write_run(parent / f"part{number}", RECORDS[index - 1 :: 3], shard=[index, 3], **header)
        for number, index in enumerate(indices)
    ]


def gates(capsys, tmp_path, folder):
    """The exit codes of both gates on a folder, and what they printed."""
    (tmp_path / "ops.txt").write_text("add")
    whole = write_run(tmp_path / "whole", RECORDS)
    results = (
        command(capsys, "coverage", folder, "--require", tmp_path / "ops.txt"),
        command(capsys, "diff", whole, folder),
    )
    return [code for code, _ in results], [text for _, text in results]


def test_shards_read_as_one_run_whether_listed_or_in_a_folder(tmp_path, capsys):
    folders = write_shards(tmp_path / "shards")
    for paths in (folders[::-1], [tmp_path / "shards"]):
        (run,) = read_runs(paths)
        assert (run.records, run.problems) == (RECORDS, [])
    assert gates(capsys, tmp_path, tmp_path / "shards")[0] == [0, 0]


@pytest.mark.parametrize(
    ("indices", "said"), [((1, 3), "2/3 is missing"), ((2,), "1/3, 3/3 are missing"), ((1, 2, 2, 3), "2/3 is repeated")]
)
def test_a_missing_or_repeated_shard_is_said_and_passes_no_gate(tmp_path, capsys, indices, said):
    write_shards(tmp_path / "shards", indices)
    codes, texts = gates(capsys, tmp_path, tmp_path / "shards")
    assert codes == [1, 1]
    assert all(said in text for text in (*texts, command(capsys, "report", tmp_path / "shards")[1]))


@pytest.mark.parametrize(
    "odd", [{"seed": 1}, {"selection": {"quick": True}}, {"versions": {"torch": "2.14.1"}}, {"shard": [3, 4]}]
)
def test_shards_of_different_runs_are_not_taken_for_one(tmp_path, odd):
    write_shards(tmp_path, (1, 2))
    write_run(tmp_path / "odd", RECORDS[2::3], **{"shard": [3, 3], **odd})
    assert "not of one run" in read_runs([tmp_path])[0].problems[0]


def test_each_backend_and_setting_is_a_run_with_its_own_label(tmp_path):
    write_shards(tmp_path / "a", backend="theirs")
    write_run(tmp_path / "b", RECORDS, backend_options={"opset": 17})
    write_run(tmp_path / "c", RECORDS, command="scan")
    assert [run.label for run in read_runs([tmp_path])] == ["theirs", "mine (opset=17)", "mine (scan)"]


def test_runs_of_different_tests_join_and_reruns_stay_apart(tmp_path):
    first, second = write_run(tmp_path / "a", RECORDS[:2]), write_run(tmp_path / "b", RECORDS[2:])
    assert [run.records for run in read_runs([first, second, first])] == [RECORDS]
    again = write_run(tmp_path / "again", RECORDS[:2])
    assert [run.label for run in read_runs([first, again])] == [f"mine ({first})", f"mine ({again})"]


def test_an_interrupted_run_passes_no_gate(tmp_path, capsys):
    codes, texts = gates(capsys, tmp_path, write_run(tmp_path / "run", RECORDS, complete=False))
    assert codes == [1, 1] and all("incomplete" in text for text in texts)


def test_a_last_line_cut_inside_a_character_is_said_and_the_rest_is_read(tmp_path):
    with (write_run(tmp_path, RECORDS) / "results.jsonl").open("ab") as results:
        results.write('{"test": "±'.encode()[:-1])
    (run,) = read_runs([tmp_path])
    assert run.records == RECORDS and "last line (7) is cut off" in run.problems[0]


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", "[]", "{}", json.dumps(check().to_json() | {"ops": "add"})])
def test_a_damaged_line_is_said(tmp_path, line):
    results = write_run(tmp_path, RECORDS) / "results.jsonl"
    results.write_text(f"{line}\n{results.read_text()}")
    (run,) = read_runs([tmp_path])
    assert run.records == RECORDS and "1 damaged line, the first at line 1" in run.problems[0]


def test_files_that_went_through_windows_read_the_same(tmp_path):
    for path in write_run(tmp_path, RECORDS).iterdir():
        path.write_text(path.read_text() + "\n", encoding="utf-8-sig", newline="\r\n")
    (run,) = read_runs([tmp_path])
    assert (run.records, run.problems) == (RECORDS, [])


@pytest.mark.parametrize(
    ("header", "complaint"),
    [
        ('{"format": 3}', "has format 3.*upgrade"),
        ('{"name": "something else"}', "not a run folder"),
        ('{"format": 1}', "missing required field `backend`"),
        ('{"format": 1, "backend": "b", "versions": {}, "shard": [4, 3]}', "shard must be"),
        ("{", "not valid JSON"),
        (None, "not a run folder"),
    ],
)
def test_a_folder_that_is_no_run_is_refused(tmp_path, header, complaint):
    if header:
        (tmp_path / "run.json").write_text(header)
    with pytest.raises(UsageError, match=complaint):
        read_runs([tmp_path])


def test_a_wrong_path_is_wrong_usage(tmp_path, capsys):
    assert command(capsys, "report", tmp_path / "nope") == (2, f"lowering-tests: {tmp_path / 'nope'} does not exist\n")
    assert "name the run folder" in command(capsys, "captures", write_run(tmp_path, RECORDS) / "run.json")[1]


def test_nothing_outside_the_folder_is_read(tmp_path):
    (tmp_path / "private.txt").write_text("private")
    (write_run(tmp_path / "run", RECORDS) / "link.py").symlink_to(tmp_path / "private.txt")
    (folder,) = read_runs([tmp_path / "run"])[0].folders
    assert [folder.read_file(path) for path in ("../private.txt", str(tmp_path / "private.txt"), "link.py")] == [
        None
    ] * 3
    assert folder.read_file("run.json")
