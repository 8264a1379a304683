"""Reading a known-failures file, and matching its entries to checks."""

import pytest
from made_up import check, grid

from lowering_tests.errors import UsageError
from lowering_tests.known.file import KnownFailures


def entry(selectors, verdict="mismatch", reason="why"):
    return f'[[known]]\n{selectors}\nverdict = "{verdict}"\nreason = "{reason}"\n\n'


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        path = tmp_path / "known.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return KnownFailures.load(path)

    return from_text


@pytest.mark.parametrize(
    "spelling", ["aten::add", "add", "ADD", "add_", "aten.add.Tensor", "torch.ops.aten.add.Tensor"]
)
def test_any_spelling_of_an_op_matches_that_op_alone(load, spelling):
    known = load(entry(f'op = "{spelling}"'))
    assert known.entry_for(check("add")).reason == "why"
    assert known.entry_for(check("addmm")) is None


def test_an_op_matches_the_name_that_another_capture_gives_it(load):
    assert load(entry('op = "conv2d"')).entry_for(check("_convolution"))
    assert load(entry('op = "conv2d"')).entry_for(check("conv1d")) is None


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("nodes/add_test.py::TestIt::test_x[1-a*b]", True),
        (r"nodes/add_test.py::TestIt::test_x[1-a\*b]", True),
        (r"nodes/add_test.py::TestIt::test_x[1\*b]", False),
        (r"nodes\add_test.py::*", True),
        ("*::test_x[*]", True),
        ("*::test_?[1-*", True),
        ("nodes/add_test.py::TestIt::test_x", False),
        ("test_x*", False),
        ("nodes/add_test.p.::*", False),
    ],
)
def test_a_pattern_covers_the_whole_id_and_brackets_are_literal(load, pattern, matches):
    assert bool(load(entry(f"test = '{pattern}'")).entry_for(check(name="x[1-a*b]"))) == matches


def test_the_most_specific_entry_decides_whatever_the_order(load):
    widest_first = [
        'test = "*"',
        'op = "add"',
        'op = "add"\ndtype = ["float16", "float32"]',
        'op = "add"\ndtype = "float32"',
        'op = "add"\ncapture = "trace"',
        'test = "nodes/add_test.py::*"',
        'test = "nodes/add_test.py::TestIt::*"',
        'test = "nodes/add_test.py::TestIt::test_basic"',
        'test = "nodes/add_test.py::TestIt::test_basic"\ncall = 0',
    ]
    for last in range(len(widest_first)):
        entries = [entry(selectors, reason=index) for index, selectors in enumerate(widest_first[: last + 1])]
        for order in (entries, entries[::-1]):
            assert load("".join(order)).entry_for(check()).reason == str(last)


def test_of_two_ops_entries_the_one_that_fits_decides(load):
    known = load(entry('op = "conv2d"', "error") + entry('op = "relu"', "unsupported"))
    assert known.entry_for(check("conv2d relu", verdict="unsupported")).ops == ("aten::relu",)


def test_only_an_entry_that_opts_out_accepts_a_pass_and_none_accepts_another_failure(load):
    strict, lenient = load(entry('op = "add"') + entry('op = "mul"\nstrict = false')).entries
    records = [check(verdict=verdict) for verdict in ("mismatch", "pass", "crash")]
    assert [strict.accepts(record) for record in records] == [True, False, False]
    assert [lenient.accepts(record) for record in records] == [True, True, False]


def test_a_pass_entry_is_an_exception_to_a_wider_one(load):
    known = load(entry('op = "add"') + entry('test = "*::test_fine"\nop = "add"', "pass"))
    assert known.entry_for(check(name="fine", verdict="mismatch")) is None
    assert known.entry_for(check(name="other"))


def test_skips_and_failures_outside_a_check_are_never_matched(load):
    known = load(entry('test = "*"', "error"))
    assert known.entry_for(check(verdict="skipped")) is None
    assert known.entry_for(check(verdict="error", capture="none")) is None


@pytest.mark.parametrize(
    ("verdict", "stale"), [("unsupported", False), ("fallback", False), ("error", False), ("mismatch", True)]
)
def test_rejecting_invalid_inputs_does_not_show_that_an_op_has_arrived(load, verdict, stale):
    assert bool(load(entry('op = "add"', verdict)).entry_for(check(kind="rejects"))) == stale


def test_unmatched_entries_are_those_that_the_run_could_have_matched(load):
    selectors = ['op = "add"', 'op = "ad"', 'op = "add"\ndtype = "bfloat16"', 'test = "nodes/roi_align_test.py::*"']
    known = load("".join(map(entry, selectors)))
    records = [*grid("add", verdict="mismatch"), check("roi_align", verdict="skipped", capture="none")]
    (unmatched,) = known.unmatched(records)
    assert unmatched.describe().endswith("known.toml, entry 2 at line 6 (op = aten::ad)")


def test_a_file_saved_on_windows_reads_the_same(load):
    text = "# Ours\n" + entry('op = "add"\ncapture = "trace"\ndtype = "float16"')
    typed = text.replace("mismatch", "Mismatch").replace("capture", "Capture").replace("float16", "torch.float16")
    assert load(typed.replace("\n", "\r\n").encode("utf-8-sig")).entries == load(text).entries


def test_a_header_inside_a_reason_starts_no_entry(load):
    assert len(load('[[known]]\nop = "add"\nverdict = "error"\nreason = """\n[[known]]\n"""\n').entries) == 1


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (entry('op = "add"', "mismach"), r"entry 2 at line 6 \(op = add\): unknown verdict.*Did you mean mismatch"),
        (entry('op = "add"', "skipped"), "entry 2.*unknown verdict"),
        (entry('op = "add"\ncaptures = "trace"'), "entry 2.*unknown key 'captures'.*Did you mean capture"),
        (entry('op = "add"\ncapture = "jit"'), "entry 2.*unknown capture"),
        (entry('op = "add"\ndtype = []'), "entry 2.*empty list"),
        (entry('op = "add"\nstrict = "false"'), "entry 2.*true or false"),
        (entry('op = "add"\ncall = -1'), "entry 2.*whole number"),
        (entry('op = "add *"'), "entry 2.*not an op name"),
        (entry('op = [["add"]]'), "entry 2.*one piece of text"),
        (entry('op = "add"', reason=" "), "entry 2.*reason must be"),
        (entry('dtype = "float16"'), "entry 2.*needs an op or a test"),
        (entry('op = "aten::mul_"', "error"), "entry 2.*the same checks as.*entry 1"),
        ('[[known]]\nop = "add"\nreason = "why"', "entry 2.*needs a verdict"),
        ('[[xfail]]\nop = "add"', "unknown key 'xfail'"),
        ("[[known]]\nop = add", "not valid TOML.*line 7"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_entry(load, text, complaint):
    with pytest.raises(UsageError, match=rf"known\.toml.*{complaint}"):
        load(entry('op = "mul"') + text)


def test_other_shapes_and_encodings_are_refused(load):
    with pytest.raises(UsageError, match=r"\[\[known\]\]"):
        load('[known]\nop = "add"')
    with pytest.raises(UsageError, match="save it as UTF-8"):
        load(entry('op = "add"').encode("utf-16"))


def test_a_missing_file_is_refused_unless_it_is_about_to_be_written(tmp_path):
    assert KnownFailures.load(tmp_path / "new.toml", missing_ok=True).entries == []
    with pytest.raises(UsageError, match="new.toml"):
        KnownFailures.load(tmp_path / "new.toml")
