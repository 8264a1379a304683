"""No gate is green on nothing."""

import json

import pytest
from made_up import check, command, write_run

from lowering_tests.errors import UsageError
from lowering_tests.known.file import KnownFailures
from lowering_tests.known.update import update_known


def requires(capsys, folder, op):
    (folder / "ops.txt").write_text(op)
    return command(capsys, "coverage", folder, "--require", folder / "ops.txt")


def test_a_file_that_lost_whole_lines_passes_no_gate(tmp_path, capsys):
    whole, cut = (write_run(tmp_path / name, [check(name=str(each)) for each in range(4)]) for name in ("whole", "cut"))
    lines = (cut / "results.jsonl").read_text().splitlines(keepends=True)
    (cut / "results.jsonl").write_text("".join(lines[:2]))
    for code, printed in requires(capsys, cut, "add"), command(capsys, "diff", whole, cut):
        assert code == 1 and "has 2 lines, and the run wrote 4" in printed

    header = json.loads((cut / "run.json").read_text())
    del header["records"]
    (cut / "run.json").write_text(json.dumps(header))
    assert requires(capsys, cut, "add")[0] == 0


def test_two_runs_of_skipped_checks_prove_nothing(tmp_path, capsys):
    folders = [write_run(tmp_path / name, [check(verdict="skipped")]) for name in ("old", "new")]
    assert command(capsys, "diff", *folders)[0] == 1


@pytest.mark.parametrize("pattern", [check("conv2d relu"), check("relu", test="patterns/a_test.py::TestA::test_a")])
def test_a_pattern_alone_certifies_no_op(pattern, tmp_path, capsys):
    code, printed = requires(capsys, write_run(tmp_path / "fused", [pattern]), "relu")
    assert code == 1 and "untested: aten::relu" in printed
    assert requires(capsys, write_run(tmp_path / "both", [pattern, check("relu")]), "relu")[0] == 0


def off_by(size, name="basic"):
    return check(
        name=name, verdict="mismatch", traits=[], symptom={"kind": "values" if size else "non_finite", "size": size}
    )


def is_expected(path, record):
    return KnownFailures.load(path).entry_for(record).accepts(record)


def test_a_known_mismatch_may_not_grow_far(tmp_path):
    path = tmp_path / "known.toml"
    update_known(path, [off_by(30), off_by(None, "nan")], full_run=True)
    assert [is_expected(path, off_by(size)) for size in (2, 300, 300_000, None)] == [True, True, False, False]
    assert is_expected(path, off_by(None, "nan"))

    path.write_text(path.read_text().replace('reason = "add ', 'reason = "our own words on '))
    update_known(path, [off_by(300_000), off_by(None, "nan")], full_run=True)
    assert is_expected(path, off_by(300_000)) and 'reason = "add ' not in path.read_text()


def test_an_entry_with_no_size_accepts_any(tmp_path):
    path = tmp_path / "known.toml"
    path.write_text('[[known]]\nop = "add"\nverdict = "mismatch"\nreason = "r"\n')
    assert is_expected(path, off_by(1e20)) and is_expected(path, off_by(None))


@pytest.mark.parametrize(
    "lines", ['verdict = "mismatch"\nsize = "3"', 'verdict = "mismatch"\nsize = 0', 'verdict = "error"\nsize = 3']
)
def test_a_size_that_means_nothing_is_refused(lines, tmp_path):
    (tmp_path / "known.toml").write_text(f'[[known]]\nop = "add"\nreason = "r"\n{lines}\n')
    with pytest.raises(UsageError, match="size"):
        KnownFailures.load(tmp_path / "known.toml")
