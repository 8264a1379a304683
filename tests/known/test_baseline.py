"""Which release of the suite a known-failures file, or an old run, has met."""

import pytest
from made_up import check, command, write_run

from lowering_tests.errors import UsageError
from lowering_tests.known import releases
from lowering_tests.known.baseline import Scope
from lowering_tests.known.file import KnownFailures
from lowering_tests.known.update import update_known

OLD = check(test="nodes/abs_test.py::TestAbs::test_in_place", built_in=True)


def added(name="added", verdict="pass", **fields):
    return check("add", name, verdict, built_in=True, **fields)


def upgraded(path, records, scope):
    update_known(path, records, full_run=False, scope=scope)
    return KnownFailures.load(path).baseline


@pytest.fixture
def old_file(tmp_path):
    (tmp_path / "known.toml").write_text("# Ours.\n")
    return tmp_path / "known.toml"


def test_only_a_built_in_test_that_no_release_lists_is_new(old_file):
    baseline = KnownFailures.load(old_file).baseline
    assert [baseline.is_new_test(each, Scope()) for each in (OLD, added(), check())] == [False, True, False]


def test_a_test_is_new_only_until_the_file_has_met_it(old_file):
    baseline = upgraded(old_file, [OLD, added()], Scope())
    assert not baseline.is_new_test(added(), Scope()) and baseline.is_new_test(added("later"), Scope())
    text = old_file.read_text()
    assert upgraded(old_file, [OLD, added()], Scope()) == baseline and old_file.read_text() == text
    upgraded(old_file, [added("later")], Scope())
    assert old_file.read_text().count("upgraded") == 1 and old_file.read_text().endswith("]\n\n# Ours.\n")


def test_a_new_file_is_of_this_release(tmp_path):
    assert upgraded(tmp_path / "new.toml", [OLD], None).suite == releases.current()


@pytest.mark.parametrize(
    ("partial", "later", "unseen"),
    [
        (Scope(quick=True), Scope(), added()),
        (Scope(ops=("aten::add",)), Scope(), check("mul")),
        (Scope(files=("nodes/add_test.py",)), Scope(), check("mul")),
        (Scope(captures=("trace",)), Scope(), added(capture="export")),
        (Scope(dtypes=("float32",)), Scope(), added(dtype="float16")),
        (Scope(), Scope(dtypes=("float32", "bfloat16")), added(dtype="bfloat16")),
        (Scope(), Scope(grad=True), added(mode="backward")),
    ],
)
def test_a_partial_run_upgrades_only_what_it_saw(old_file, partial, later, unseen):
    baseline = upgraded(old_file, [added("ordinary")], partial)
    assert baseline.release_for(added("ordinary"), later) == releases.current()
    assert baseline.release_for(unseen, later) == "0.1.0"


@pytest.mark.parametrize(
    "text", ["suite = 2", "upgraded = 1", "upgraded = [{}]", 'upgraded = [{suite = "0.2.0", quick = "no"}]']
)
def test_a_damaged_note_is_refused(old_file, text):
    old_file.write_text(text)
    with pytest.raises(UsageError, match=r"known\.toml: .* must be"):
        KnownFailures.load(old_file)


def test_diff_accepts_added_tests_and_no_others(tmp_path, capsys):
    old = write_run(tmp_path / "old", [OLD])
    new = write_run(tmp_path / "new", [OLD, added(verdict="mismatch")])
    code, text = command(capsys, "diff", old, new)
    assert code == 1 and "New in this version of the suite" in text
    assert command(capsys, "diff", old, new, "--accept-new")[0] == 0
    own = write_run(tmp_path / "own", [OLD, check(verdict="mismatch")])
    assert command(capsys, "diff", old, own, "--accept-new")[0] == 1
