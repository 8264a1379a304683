"""`lowering-tests scan`: searching, shrinking, and what a finding leaves behind."""

import math
import runpy
import textwrap
import unittest

import pytest
import scan_support as planted
import support
from scan_support import labels, scan, sum_file

from lowering_tests import cli, session
from lowering_tests.scan import discovery, search

BASE = 'scan_dims = scan.Scan(Sum, {"aten::sum"}, '


def failures_of(test_class, backend):
    """The messages of the class's tests that fail. Any other exception is a slip in the test."""
    result = unittest.TestResult()
    with session.using(backend, captures=("trace",)):
        unittest.defaultTestLoader.loadTestsFromTestCase(test_class).run(result)
    assert result.testsRun and not result.errors and not result.skipped
    return [message for _, message in result.failures]


def assert_node_test_shows_the_fault(path, backend):
    test_class = discovery.load_file(path).TestFinding
    assert len(failures_of(test_class, backend)) == 1
    assert not failures_of(test_class, "interpreter")


@pytest.mark.slow
def test_default_scan_finds_a_bug_in_two_arguments_and_shrinks_it(tmp_path):
    status, [account] = scan(tmp_path, "--op", "max_pool2d", backend=planted.DropsCeilModeWhenDilated)
    # Where only ceil_mode makes a window fit, the same fault raises.
    [finding] = [each for each in account["findings"] if each["verdict"] != "error"]
    assert (status, finding["verdict"]) == (1, "mismatch")
    assert finding["checks"] > 1
    assert math.prod(finding["shapes"][0]) <= 64
    assert {"ceil_mode", "dilation"} <= set(labels(account)[0].split(","))
    assert_node_test_shows_the_fault(tmp_path / finding["node_test"], planted.DropsCeilModeWhenDilated())
    reproduced = support.python(tmp_path / finding["repro"], cwd=tmp_path)
    assert reproduced.returncode == 1 and "AssertionError" in reproduced.stderr


def test_each_cause_is_reported_once_and_its_printed_test_can_be_pasted(tmp_path, capsys):
    status, [account] = scan(tmp_path / "out", sum_file(tmp_path), "--examples", 30, backend=planted.HasTwoBugs)
    assert status == 1
    assert labels(account) == ["dim=negative,x.rank=2", "keepdim"]
    assert sum(finding["checks"] for finding in account["findings"]) == account["verdicts"]["mismatch"]
    assert [record["verdict"] for record in support.stored_records(tmp_path / "out")].count("mismatch") == 2

    printed = capsys.readouterr().out
    start = printed.index("    def test_mismatch_keepdim")
    pasted = sum_file(tmp_path, textwrap.dedent(printed[start:].partition("\n\n")[0]))
    assert len(failures_of(runpy.run_path(pasted)["TestSum"], planted.HasTwoBugs())) == 1


def test_messages_tell_errors_apart_whatever_sizes_they_hold(tmp_path):
    _, [account] = scan(tmp_path / "out", sum_file(tmp_path), "--examples", 25, backend=planted.DeclinesAndRaises)
    shapes = {finding["verdict"]: finding["shapes"] for finding in account["findings"]}
    assert len(account["findings"]) == 2
    assert shapes == {"unsupported": [[1]], "error": [[1, 1, 1]]}


def test_a_known_cause_hides_no_other(tmp_path):
    entry = (
        '[[known]]\ntest = "mine_test.py::TestSum::scan_dims[mismatch:{}]"\nverdict = "mismatch"\nreason = "planted"\n'
    )
    known = support.write_file(tmp_path / "known.toml", entry.format("keepdim"))
    words = tmp_path / "out", sum_file(tmp_path), "--examples", 30, "--known", known
    status, [account] = scan(*words, backend=planted.HasTwoBugs)
    assert (status, sorted(finding["expected"] for finding in account["findings"])) == (1, [False, True])

    known.write_text(entry.format("keepdim") + entry.format("dim=negative*"))
    assert scan(*words, backend=planted.HasTwoBugs)[0] == 0


def test_an_allowed_verdict_hides_no_other(tmp_path):
    words = tmp_path / "out", sum_file(tmp_path), "--examples", 25, "--allow", "unsupported"
    status, [account] = scan(*words, backend=planted.DeclinesAndRaises)
    assert status == 1
    assert {each["verdict"]: each["expected"] for each in account["findings"]} == {"unsupported": True, "error": False}


def test_a_crash_is_shrunk_and_the_scan_goes_on(tmp_path):
    file = sum_file(tmp_path, BASE + "x=scan.tensor((range(1, 9),)), keepdim=[False, True])")
    words = tmp_path / "out", file, "--examples", 2
    status, [account] = scan(*words, backend=planted.CrashesOnLongRows, isolated=True)
    [finding] = account["findings"]
    assert (status, account["valid"]) == (1, 2)
    assert (finding["verdict"], finding["shapes"]) == ("crash", [[3]])


def test_shrinking_stops_at_its_budget(tmp_path, monkeypatch):
    shrinks = []
    attempt = search.attempt
    monkeypatch.setattr(search, "_CHECKS_PER_SHRINK", 1)
    monkeypatch.setattr(search, "attempt", lambda *args, like=None: shrinks.append(like) or attempt(*args, like))
    file = sum_file(tmp_path, BASE + "x=scan.tensor((range(1, 20),) * 3), keepdim=True)")
    _, [account] = scan(tmp_path / "out", file, "--examples", 1, backend=planted.HasTwoBugs)
    assert len(account["findings"]) == 1
    assert sum(like is not None for like in shrinks) == 1


def test_hypothesis_strategies_are_drawn_and_shrunk(tmp_path):
    shapes = "st.lists(st.integers(1, 9), min_size=1, max_size=4).filter(lambda s: s[0] != 1).map(tuple)"
    file = sum_file(tmp_path, "from hypothesis import strategies as st", BASE + f"x=scan.tensor({shapes}))")
    _, [account] = scan(tmp_path / "out", file, "--examples", 15, backend=planted.DeclinesAndRaises)
    assert [finding["shapes"] for finding in account["findings"]] == [[[2, 1, 1]]]


def test_a_seed_fixes_the_programs_and_no_file_is_left(tmp_path, monkeypatch):
    file = sum_file(tmp_path)
    monkeypatch.chdir(tmp_path)

    def programs(seed, *others):
        scan(tmp_path / "out", *others, file, "--examples", 8, "--seed", seed)
        records = support.stored_records(tmp_path / "out")
        return [record["budget_used"] for record in records if record["test"].startswith("mine")]

    assert programs(1) == programs(1, "nodes/flip_test.py") != programs(2)
    assert {path.name for path in tmp_path.iterdir()} <= {"mine_test.py", "out", "__pycache__"}


def test_a_dynamic_scan_catches_a_baked_in_size(tmp_path):
    file = sum_file(tmp_path, BASE + 'x=scan.tensor((SIZE, SIZE)), dim=(1,), dynamic=[None, {"x": (0,)}])')
    _, [account] = scan(tmp_path / "out", file, "--examples", 10, backend=planted.BakesInTheBatchSize)
    assert labels(account) == ["dynamic"]
    assert_node_test_shows_the_fault(
        tmp_path / "out" / account["findings"][0]["node_test"], planted.BakesInTheBatchSize()
    )


@pytest.mark.parametrize(
    ("expectation", "verdict"),
    [("expected_groups=1, eager_ops=()", "pass"), ("expected_groups=2", "fallback"), ('eager_ops={"neg"}', "fallback")],
)
def test_a_scan_states_its_partition(tmp_path, expectation, verdict):
    _, [account] = scan(tmp_path / "out", sum_file(tmp_path, BASE + f"{expectation}, **SPACES)"), "--examples", 2)
    assert account["verdicts"] == {verdict: 2}


def test_captures_and_dtypes_multiply_the_checks_but_not_the_findings(tmp_path):
    file = sum_file(tmp_path, BASE + "x=scan.tensor((3,)), keepdim=[False, True])")
    words = "--capture", "trace", "--capture", "script", "--dtype", "float32", "--dtype", "float16"
    _, [account] = scan(tmp_path / "out", file, *words, backend=planted.HasTwoBugs)
    assert (account["verdicts"], labels(account)) == ({"pass": 4, "mismatch": 4}, ["keepdim"])


def test_invalid_programs_are_counted_and_replaced(tmp_path):
    file = sum_file(tmp_path, BASE + "x=scan.tensor((SIZE,) * 3), dim=(range(5),), valid=lambda x: x.shape[0] > 1)")
    status, [account] = scan(tmp_path / "out", file, "--examples", 20)
    assert (status, account["valid"], account["verdicts"]) == (0, 20, {"pass": 20})
    assert {reason[:9] for reason in account["commonest_discards"]} == {"eager rej", "the predi"}


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        (BASE + "x=scan.tensor((SIZE,) * 3), dim=(7,))", "eager rejects it: IndexError"),
        (BASE + "valid=lambda x: x.shape == (6, 6, 6), **SPACES)", "the predicate"),
        ('scan_dims = scan.Scan(Sum, {"aten::mean"}, **SPACES)', "aten::mean is not in the captured graph"),
        (BASE + "x=scan.tensor((SIZE,) * 3), dim=[(0,), *[lambda y: 0] * 99])", "asks for y"),
    ],
)
def test_a_scan_that_checks_next_to_nothing_fails_alone(tmp_path, declaration, cause):
    file = sum_file(tmp_path, declaration, BASE.replace("dims", "sound") + "**SPACES)")
    status, [broken, sound] = scan(tmp_path / "out", file, "--examples", 3, "--allow", "error")
    assert (status, sound["verdicts"]) == (1, {"pass": 3})
    assert cause in broken["problem"]
    assert support.stored_records(tmp_path / "out")[0]["verdict"] == "error"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--op", "max_pol2d"], "Did you mean max_pool2d"),
        (["--op", "sin"], "no scan checks aten::sin"),
        (["nodes/sin_test.py"], "declares no scan"),
        (["nodes/sum_test.py::TestSum::scan_nothing"], "declares no scan"),
        (["missing.py"], "no file or folder missing.py"),
        (["--opinfo", "nodes"], "takes no PATH"),
    ],
)
def test_wrong_usage(words, message, capsys):
    assert cli.main(["scan", "--no-isolation", *words]) == 2
    assert message in capsys.readouterr().err


def test_every_built_in_scan_has_valid_programs_that_the_interpreter_passes(tmp_path):
    status, accounts = scan(tmp_path, "--examples", 3)
    assert status == 0
    assert len({account["scan"].partition("::")[0] for account in accounts}) >= 40
    assert all(account["verdicts"] == {"pass": 3} for account in accounts)
