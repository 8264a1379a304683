"""`--update-known`."""

import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
from made_up import check, grid

from lowering_tests.common.verdicts import Verdict
from lowering_tests.errors import UsageError
from lowering_tests.known.file import KnownFailures
from lowering_tests.known.update import update_known

OWNERS_FILE = """\
# Known failures of our compiler.

# Ticket 12
[[known]]
op = "ADD"  # since 1.2
verdict = "unsupported"
reason = "no adder yet"

# Ticket 13
[[known]]
op = 'mul'
verdict   = "mismatch"  # rounding
reason = "wrong rounding"
"""
ADD_A = "nodes/add_test.py::TestIt::test_a"
MUL = [*grid("mul", "a", "mismatch"), *grid("mul", "b", "mismatch")]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


def update(path, records, full_run=True, **more):
    """Updates, and holds the update to its two promises: the run is green, and a second one changes nothing."""
    update_known(path, records, full_run, **more)
    known = KnownFailures.load(path)
    for record in records:
        entry = known.entry_for(record)
        assert record.waived or (entry.accepts(record) if entry else not record.verdict.is_failure)
        assert not known.refuted_by(record)
    assert not (full_run and known.unmatched(records))
    written = path.read_bytes()
    assert "unchanged" in update_known(path, records[::-1], full_run, **more)
    assert path.read_bytes() == written
    return known


def selections(known):
    return [(*entry.selectors().values(), entry.verdict) for entry in known.entries]


def test_it_writes_one_entry_for_each_finding(path):
    records = [
        *(record for name in "abc" for record in grid("erf", name, "unsupported")),
        *grid("erf", "odd", "crash"),
        *grid("erf", "invalid", kind="rejects"),
        *(record for name in ("nan_0", "nan_1") for record in grid("relu", name, "mismatch")),
        *grid("relu", "plain"),
        *(check("sin", name, "error", dtype="float16") for name in "ab"),
        *(check("sin", name) for name in "ab"),
    ]
    assert selections(update(path, records)) == [
        (["nodes/relu_test.py::TestIt::test_nan_0", "nodes/relu_test.py::TestIt::test_nan_1"], "mismatch"),
        ("nodes/erf_test.py::TestIt::test_odd", "crash"),
        ("aten::sin", "float16", "error"),
        ("aten::erf", "unsupported"),
    ]


def caused(ops, name, cause="turns NaN into 0", **fields):
    return check(ops, name, "mismatch", cause=cause, traits=["non_finite"], **fields)


def test_a_cause_gets_one_entry_that_expects_no_other_failure_of_its_ops(path):
    records = [caused("relu", "nan"), caused("relu", "nan", capture="export"), caused("add", "nan"), check("add")]
    known = update(path, records, full_run=False)
    [entry] = known.entries
    assert (entry.ops, entry.cause) == (("aten::add", "aten::relu"), "turns NaN into 0")
    assert entry.reason == "relu, add: turns NaN into 0"
    assert known.entry_for(caused("relu", "another", dtype="float16")) == entry
    for other in caused("sin", "nan"), caused("add", "nan", "ignores alpha"), check("add", "nan", "mismatch"):
        assert known.entry_for(other) is None


def test_a_cause_that_is_fixed_fails_even_a_partial_run_and_then_goes(path):
    known = update(path, [caused("add", "nan"), caused("relu", "nan")], full_run=False)
    assert known.refuted_by(check("add", "nan")) and not known.refuted_by(check("add", "other"))
    assert update(path, [check("add", "nan"), caused("relu", "nan")], full_run=False).entries[0].ops == ("aten::relu",)
    assert update(path, [check("relu", "nan")], full_run=False).entries == []


def test_a_waived_failure_needs_no_entry(path):
    assert update(path, [caused("add", "nan", waived=True), check("add")]).entries == []


def test_dtypes_that_fail_alike_share_an_entry(path):
    failing, passing = ("uint8", "int64", "quint8"), ("float32", "bool")
    records = [check("add", dtype, "error" if dtype in failing else "pass", dtype=dtype) for dtype in failing + passing]
    assert selections(update(path, records)) == [("aten::add", list(failing), "error")]


def test_calls_of_one_test_can_differ(path):
    known = update(path, [check(name="a"), check(name="a", verdict="error", call=1)])
    assert selections(known) == [("aten::add", 1, "error")]


def test_wildcards_in_an_id_and_quotes_in_a_message_stay_text(path):
    message = 'bad "x" \\ \x1b[31m\x00\n[[known]]'
    known = update(path, [check(name='a[*?"\\]', verdict="error", message=message), check(name='a[xy"\\]')])
    assert known.entries[0].reason == 'add raises: bad "x" \\ \\x00'


def test_a_true_file_is_not_touched(path):
    path.write_text(OWNERS_FILE)
    update(path, [*grid("add", "a", "unsupported"), *MUL])
    assert path.read_text() == OWNERS_FILE


def test_a_narrowed_entry_keeps_its_place_reason_and_comments(path):
    path.write_text(OWNERS_FILE)
    update(path, [*grid("add", "a", "unsupported"), *grid("add", "b"), *MUL])
    assert path.read_text() == OWNERS_FILE.replace(
        '[[known]]\nop = "ADD"  # since 1.2', f'# since 1.2\n[[known]]\ntest = "{ADD_A}"'
    )


def test_a_fixed_entry_goes_and_the_comments_around_it_stay(path):
    path.write_text(OWNERS_FILE)
    assert selections(update(path, [*grid("add"), *MUL])) == [("aten::mul", "mismatch")]
    assert (
        path.read_text()
        == OWNERS_FILE[: OWNERS_FILE.index("[[")] + "\n" + OWNERS_FILE[OWNERS_FILE.index("# Ticket 13") :]
    )


def test_a_changed_verdict_keeps_the_reason(path):
    path.write_text(OWNERS_FILE)
    first = update(path, [*grid("add", "a", "error"), *MUL]).entries[0]
    assert (first.verdict, first.reason) == ("error", "no adder yet")


def test_an_entry_that_is_not_strict_outlives_a_pass(path):
    path.write_text(OWNERS_FILE + "strict = false\n")
    assert selections(update(path, [*grid("add"), *grid("mul")])) == [("aten::mul", "mismatch")]


def test_a_varying_test_that_fails_in_a_new_way_gets_a_second_entry(path):
    path.write_text(f'[[known]]\ntest = "{ADD_A}"\nverdict = "mismatch"\nreason = "wild read"\nstrict = false')
    entries = update(path, grid("add", "a", "crash")).entries
    assert [(each.verdict, each.strict) for each in entries] == [("mismatch", False), ("crash", False)]


def test_a_partial_run_writes_only_what_it_saw(path):
    records = [check(name=name, verdict="unsupported") for name in "ab"]
    known = update(path, records, full_run=False)
    for unseen in (check(name="c"), check(name="a", capture="export"), check(name="a", dtype="float16")):
        assert known.entry_for(unseen) is None
    assert update(path, [check(name=name) for name in "ab"], full_run=False).entries == []


def test_a_partial_run_leaves_a_wider_entry_and_writes_an_exception(path):
    path.write_text(OWNERS_FILE)
    known = update(path, grid("add", "a"), full_run=False, whole_tests=True)
    assert path.read_text().startswith(OWNERS_FILE)
    assert selections(known)[2:] == [(ADD_A, "pass")]
    assert selections(update(path, [*grid("add", "a"), *grid("add", "b"), *MUL])) == [("aten::mul", "mismatch")]


def test_a_full_run_merges_generated_entries_but_not_edited_ones(path):
    records = [record for name in "abc" for record in grid("add", name, "unsupported")] + grid("mul")
    for name in "abc":
        update(path, grid("add", name, "unsupported"), full_run=False, whole_tests=True)
    path.write_text(path.read_text().replace("add is declined: unsupported", "ask the vendor", 1))
    assert selections(update(path, records)) == [(ADD_A, "unsupported"), ("aten::add", "unsupported")]


def test_line_ends_permissions_and_links_survive(path, tmp_path):
    path.write_text(OWNERS_FILE, newline="\r\n")
    path.chmod(0o640)
    link = tmp_path / "link.toml"
    link.symlink_to(path)
    update(link, MUL + grid("sin", verdict="error"))
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640 and "sin" in path.read_text()


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def no_space(self, text, **_):
        self.write_bytes(text[:10].encode())
        raise OSError(28, "No space left on device")

    path.write_text(OWNERS_FILE)
    monkeypatch.setattr(Path, "write_text", no_space)
    with pytest.raises(UsageError, match="No space left"):
        update_known(path, MUL, full_run=True)
    assert path.read_text() == OWNERS_FILE and list(path.parent.iterdir()) == [path]


def test_failures_that_never_reached_the_backend_are_said_and_not_excused(path):
    records = [check(verdict="error", capture="none"), check(verdict="error", placement={}, overloads={})]
    summary = update_known(path, records, full_run=True)
    assert "2 failures that no entry can cover" in summary and path.read_text() == ""


def _random_run(rng):
    records = []
    for ops in ("add", "mul", "conv2d", "_convolution", "conv2d add"):
        usual = rng.choice(["pass", "pass", "unsupported", "mismatch"])
        for name, call in (("a_0", 0), ("a_1", 0), ("b", 0), ("b", 1), ("invalid", 0)):
            verdict = usual if rng.random() < 0.8 else rng.choice(list(Verdict))
            for record in grid(
                ops, name, verdict, call=call, capture_matches=True, kind="rejects" if name == "invalid" else "values"
            ):
                if record.verdict == "mismatch" and name != "b":
                    record = replace(
                        record, cause=rng.choice(["ignores a", "ignores a", "ignores a; ignores b"]), traits=[]
                    )
                records.append(
                    record if rng.random() < 0.97 else replace(record, verdict=rng.choice(list(Verdict)), cause=None)
                )
    return records


@pytest.mark.parametrize("seed", range(6))
def test_any_history_of_runs_ends_green_and_a_partial_one_changes_nothing_outside_it(path, seed):
    rng = random.Random(seed)
    for _ in range(5):
        records, before = _random_run(rng), KnownFailures.load(path, missing_ok=True)
        if rng.random() < 0.4:
            update(path, records)
        else:
            whole_tests = rng.random() < 0.5
            tests = rng.sample(sorted({record.test for record in records}), 8)
            seen = [record for record in records if record.test in tests and (whole_tests or record.capture == "trace")]
            after = update(path, seen, full_run=False, whole_tests=whole_tests)
            unseen = [each for each in records if each not in seen and not each.cause]
            assert all(before.entry_for(each) == after.entry_for(each) for each in unseen)
        # The owner explains some entries, which from then on must not be merged.
        for edit in ('reason = "ticket 12, on ', 'strict = false\nreason = "it varies, for '):
            first, *others = re.split('reason = "(?!ticket|it varies)', path.read_text())
            chosen = rng.randrange(len(others) + 1)
            starts = [edit if index == chosen else 'reason = "' for index in range(len(others))]
            path.write_text(first + "".join(start + rest for start, rest in zip(starts, others, strict=True)))
