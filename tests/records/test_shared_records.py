"""The records of shared compiles, in known-failures files and in the gates."""

import pytest
from made_up import check, command, write_run

from lowering_tests.errors import UsageError
from lowering_tests.known.file import KnownFailures
from lowering_tests.known.update import update_known

ENTRY = '[[known]]\nop = "add"\nkind = "shared_compile"\nverdict = "mismatch"\nreason = "a race"\n'


def shared(op="add", name="basic", **fields):
    return check(op, f"{name}[shared compile]", "mismatch", **{"kind": "shared_compile", "batch": ["a", "b"], **fields})


def test_its_entry_is_never_stale_and_has_no_say_in_an_ordinary_check(tmp_path):
    (path := tmp_path / "known.toml").write_text(ENTRY)
    known = KnownFailures.load(path)
    assert known.entry_for(shared()) and not known.entry_for(shared("mul"))
    assert not known.entry_for(check()) and not known.entry_for(check(verdict="mismatch"))
    assert not known.unmatched([check()])
    update_known(path, [check()], full_run=True)
    assert path.read_text() == ENTRY
    update_known(path, [check(), shared(), shared("mul"), shared("mul relu")], full_run=True)
    assert [entry.ops for entry in KnownFailures.load(path).entries] == [("aten::add",), ("aten::mul",)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (ENTRY + 'test = "a"', "no test"),
        (ENTRY.replace("mismatch", "crash"), "only a mismatch"),
        (ENTRY.replace("shared_compile", "shared"), "unknown kind"),
    ],
)
def test_an_entry_that_could_not_hold_is_refused(tmp_path, text, said):
    (tmp_path / "known.toml").write_text(text)
    with pytest.raises(UsageError, match=said):
        KnownFailures.load(tmp_path / "known.toml")


def test_diff_compares_them_by_op(tmp_path, capsys):
    old = write_run(tmp_path / "old", [check(), shared()])
    assert command(capsys, "diff", old, write_run(tmp_path / "a", [check(), shared(name="other")]))[0] == 0
    assert command(capsys, "diff", old, write_run(tmp_path / "b", [check(), shared("mul")]))[0] == 1


def test_those_of_the_first_release_still_fail_no_gate(tmp_path, capsys):
    old = write_run(
        tmp_path / "old", [check(), shared(batch=[], traits=[], known="which cases share a compile varies")]
    )
    (tmp_path / "ops.txt").write_text("add")
    assert command(capsys, "coverage", old, "--require", tmp_path / "ops.txt")[0] == 0
    assert "only in a compile that it shares" in command(capsys, "triage", old)[1]
