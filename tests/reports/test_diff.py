"""What changed between two runs."""

import random

import pytest
from made_up import check, command, write_run

from lowering_tests.common.verdicts import Placement
from lowering_tests.reports.drift import find_drift

STEADY = check("steady")


@pytest.fixture
def diff(tmp_path, capsys):
    def of(old, new, **header):
        folders = write_run(tmp_path / "old", [STEADY, *old]), write_run(tmp_path / "new", [STEADY, *new], **header)
        return command(capsys, "diff", *folders)

    return of


def explicit(atol, **fields):
    return check(tolerance="explicit", tolerance_values={"atol": atol}, **fields)


def test_two_runs_of_the_same_code_show_nothing(diff):
    old, new = ([check(budget_used=0.4, seconds=each), check("mul", verdict="mismatch")] for each in (1.0, 9.0))
    assert diff(old, new[::-1]) == (0, "mine: no differences (3 checks compared)\n")


@pytest.mark.parametrize(
    ("old", "new", "code", "section"),
    [
        (check(), check(verdict="mismatch"), 1, "New failures"),
        (check(), check(verdict="mismatch", known="ticket 12"), 1, "New failures"),
        (None, check(verdict="error"), 1, "New failures"),
        (None, check(verdict="error", known="ticket 12"), 0, "Added"),
        (check(), None, 0, "Removed"),
        (check(verdict="crash"), check(), 0, "Fixes"),
        (check(verdict="unsupported"), check(verdict="mismatch"), 1, "Failures that got worse"),
        (check(verdict="crash"), check(verdict="unsupported"), 0, "Other changes"),
        (check(), check(verdict="skipped"), 1, "Passed before, skipped now"),
        (check(), check(verdict="skipped", capture="none"), 1, "Passed before, skipped now"),
        (check(verdict="mismatch"), check(verdict="fallback"), 1, "Ops no longer lowered"),
        (check(), check(verdict="unsupported", placement={}), 1, "Ops no longer lowered"),
        (explicit(1e-5), explicit(1e-3), 1, "Loosened tolerances"),
        (check(budget_used=0.5), explicit(1e-3, budget_used=0.01), 1, "Loosened tolerances"),
        (explicit(1e-3, budget_used=0.01), explicit(1e-5, budget_used=0.9), 0, "no differences"),
        (check(budget_used=0.03), check(budget_used=0.15), 1, "Precision drift"),
        (check(budget_used=0.0), check(budget_used=0.15), 1, "Precision drift"),
        (check(budget_used=0.001), check(budget_used=0.05), 0, "no differences"),
        (check(budget_used=0.5), check(budget_used=0.62), 0, "no differences"),
    ],
)
def test_each_kind_of_change(diff, old, new, code, section):
    result = diff([old] if old else [], [new] if new else [])
    assert result[0] == code and section in result[1]


def test_an_op_beside_the_one_under_test_can_stop_being_lowered(diff):
    old, new = (
        [check(placement={"aten::add": Placement.LOWERED, "aten::mm": Placement(mm)})] for mm in ("lowered", "partial")
    )
    code, text = diff(old, new)
    assert code == 1 and "aten::mm: partial in 1 check" in text


def test_changed_versions_are_shown_and_are_no_regression(diff):
    code, text = diff([], [], versions={"lowering-tests": "0.1.0", "torch": "2.14.1"})
    assert code == 0 and "torch: 2.13.0 -> 2.14.1" in text


def test_runs_with_no_check_in_common_do_not_pass(tmp_path, capsys):
    code, text = command(capsys, "diff", write_run(tmp_path / "a", [check()]), write_run(tmp_path / "b", []))
    assert code == 1 and "no check in common" in text


def test_folders_of_runs_are_paired_by_backend_and_a_lost_backend_is_a_regression(tmp_path, capsys):
    for side, backends in (("old", "abc"), ("new", "db")):
        for number, backend in enumerate(backends):
            write_run(tmp_path / side / str(number), [check()], backend=backend)
    code, text = command(capsys, "diff", tmp_path / "old", tmp_path / "new")
    assert code == 1 and "a: REGRESSION" in text and "b: no differences" in text and "d: only in NEW" in text


def drifting(*graphs, **fields):
    return [(check(ops, budget_used=0.02, **fields), check(ops, budget_used=0.3, **fields)) for ops in graphs]


def test_drift_names_only_the_op_that_explains_the_rest(diff):
    helped_by_exp = drifting("sum", placement=dict.fromkeys(["aten::sum", "aten::exp"], Placement.LOWERED))
    old, new = zip(*drifting("add exp", "exp", "exp mul view"), *helped_by_exp, strict=True)
    code, text = diff(old, new)
    assert code == 1 and "aten::exp" in text and "explains the drift in 3 checks" in text
    assert not any(op in text for op in ("add", "mul", "view", "sum"))


@pytest.mark.parametrize(
    ("graphs", "named"),
    [
        (["conv2d relu", "conv2d relu add"], [("aten::conv2d", "aten::relu")]),
        (["exp add", "exp mul"], [("aten::exp",)]),
        (["exp", "sin", "exp sin"], [("aten::exp",), ("aten::sin",)]),
        (["conv2d", "_convolution relu"], [("aten::conv2d",)]),
    ],
)
def test_drift_in_graphs_of_several_ops(graphs, named):
    assert [drift.ops for drift in find_drift(drifting(*graphs), repeatable=True)] == named


def test_another_seed_is_no_drift_and_hides_none(diff):
    def run(seed, exp_extra=0.0):
        rng = random.Random(seed)
        return [
            check(op, str(case), budget_used=rng.expovariate(20) + (exp_extra if op == "exp" else 0))
            for op in ("exp", *(f"op{number}" for number in range(60)))
            for case in range(20)
        ]

    assert diff(run(0), run(1))[0] == 1, "the noise must be enough to pass for drift if the seed is not minded"
    assert diff(run(0), run(1), seed=1)[0] == 0
    assert diff(run(0), run(1), processor="another")[0] == 0
    code, text = diff(run(0), run(1, exp_extra=0.15), seed=1)
    assert code == 1 and "Precision drift (1)\n  aten::exp" in text
