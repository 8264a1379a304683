"""Findings in `triage`, `diff` and `coverage`, from made-up records."""

import json

from made_up import check, command, write_run
from support import RELEASED


def wrong(ops, name, cause=None, traits=(), kind="values", **fields):
    return check(ops, name, "mismatch", cause=cause, traits=list(traits), symptom={"kind": kind, "size": 5.0}, **fields)


def titles(capsys, folder):
    return [finding["title"] for finding in json.loads(command(capsys, "triage", folder, "--json")[1])["findings"]]


def test_findings_are_one_to_a_cause_and_the_worst_come_first(tmp_path, capsys):
    records = [
        *(check(op, "a", "unsupported", traits=[], message=f"no rule for aten.{op}.default") for op in ("erf", "tan")),
        check("cat", "a", "error", traits=[], message="IndexError: 7"),
        *(wrong(op, "big", "computes int64 in 32 bits", ["wide_int"]) for op in ("add", "mul", "sub", "neg")),
        wrong("argmax", "a", kind="shape"),
        check("expand", "a", "crash", traits=["empty"], message="the backend's process was killed by SIGSEGV"),
        wrong("add", "alpha", "ignores alpha"),
        wrong("add", "both", "ignores alpha; computes int64 in 32 bits", ["wide_int"]),
        wrong("conv2d", "a"),
        wrong("conv2d relu", "a"),
        wrong("sin", "a", known="ticket 3"),
    ]
    assert titles(capsys, write_run(tmp_path, records)) == [
        "add ignores alpha",
        "conv2d gives wrong values",
        "expand crashes: the backend's process was killed by SIGSEGV",
        "argmax gives the wrong shape",
        "add, mul, neg and 1 other op: computes int64 in 32 bits",
        "cat raises: IndexError: 7",
        "erf, tan: is declined: no rule for aten.erf.default",
        "sin gives wrong values",
    ]


def test_of_causes_that_fit_alike_the_one_that_explains_most_is_taken(tmp_path, capsys):
    records = [wrong("relu", "a", "turns NaN into 0", other_causes=["skips NaN"]), wrong("amax", "a", "skips NaN")]
    assert titles(capsys, write_run(tmp_path, records)) == ["amax, relu: skips NaN"]


def test_a_folder_of_the_first_release_is_grouped_by_op_and_message_and_says_so(capsys):
    code, printed = command(capsys, "triage", RELEASED / "d97fa16/run")
    assert code == 0 and "2 findings in 3 failed checks" in printed and "grouped by op and message" in printed


def test_diff_names_new_worse_and_fixed_findings(tmp_path, capsys):
    old = [wrong("add", "a", "ignores alpha"), wrong("relu", "a", "loses NaN"), check("sin", "a"), check("cos", "a")]
    new = [check("add", "a"), wrong("relu", "a", "loses NaN"), wrong("sin", "a", "loses NaN"), wrong("cos", "a")]
    code, printed = command(capsys, "diff", write_run(tmp_path / "old", old), write_run(tmp_path / "new", new))
    assert code == 1 and "New findings (1)\n  cos gives wrong values" in printed
    assert "Findings that got worse (1)\n  relu, sin: loses NaN" in printed
    assert "Fixed findings (1)\n  add ignores alpha" in printed


def test_another_backend_may_use_more_of_a_budget(tmp_path, capsys):
    old = write_run(tmp_path / "old", [check(budget_used=0.01)])
    for backend, code in ("mine", 1), ("theirs", 0):
        new = write_run(tmp_path / backend, [check(budget_used=0.9)], backend=backend)
        assert command(capsys, "diff", old, new)[0] == code


def test_an_op_that_only_loses_nan_looks_different_and_still_fails_the_gate(tmp_path, capsys):
    records = [check("relu", traits=[]), wrong("relu", "nan", traits=["non_finite"], waived=True), wrong("add", "a")]
    ops = json.loads(command(capsys, "coverage", write_run(tmp_path, records), "--json")[1])["runs"][0]["ops"]
    assert [(each["status"], each["fails_only_on"]) for each in ops.values()] == [
        ("wrong", []),
        ("wrong", ["non_finite"]),
    ]
    (tmp_path / "ops.txt").write_text("relu")
    code, printed = command(capsys, "coverage", tmp_path, "--require", tmp_path / "ops.txt")
    assert code == 1 and "aten::relu  edge" in printed


def test_a_cause_that_explains_the_ops_other_failures_is_preferred(tmp_path, capsys):
    keeps, int32 = "keeps its input's type where eager gives another", "gives the right values as int32"
    records = [
        wrong("argmax", "ints", keeps, kind="dtype", other_causes=[int32]),
        wrong("argmax", "floats", int32, kind="dtype"),
        *(wrong(op, "a", keeps, kind="dtype") for op in ("sum", "prod", "cumsum")),
    ]
    assert f"argmax {int32}" in titles(capsys, write_run(tmp_path, records))
    assert len(titles(capsys, tmp_path)) == 2


def test_a_title_names_the_ops_that_the_reproducer_holds(tmp_path, capsys):
    records = [
        wrong("batch_norm conv2d relu", "a", at_fault=["aten::relu"], shrunk=True),
        wrong("batch_norm conv2d relu", "b"),
    ]
    assert titles(capsys, write_run(tmp_path, records)) == ["relu gives wrong values"]


def test_a_cause_is_split_by_stage_and_a_pass_merges_only_like_failures(tmp_path, capsys):
    fused = {"stage": "optimize", "passes": ["Fuse"], "shrunk": True}
    records = [
        wrong("add", "a", "ignores alpha", stage="convert"),
        wrong("add", "b", "ignores alpha"),
        wrong("addmm", "a", "ignores alpha", stage="run"),
        wrong("mean mul", "a", at_fault=["aten::mean", "aten::mul"], **fused),
        wrong("mean mul tanh", "a", kind="non_finite", at_fault=["aten::mean", "aten::mul"], **fused),
        wrong("exp sum", "a", at_fault=["aten::exp", "aten::sum"], **fused),
    ]
    findings = json.loads(command(capsys, "triage", write_run(tmp_path, records), "--json")[1])["findings"]
    assert sorted((each["title"], each["stage"], each["passes"], each["checks"]) for each in findings) == [
        ("add ignores alpha", "convert", [], 2),
        ("addmm ignores alpha", "run", [], 1),
        ("exp + sum: gives wrong values", "optimize", ["Fuse"], 1),
        ("mean + mul: gives wrong values", "optimize", ["Fuse"], 2),
    ]


def test_errors_whose_message_tells_nothing_are_not_merged(tmp_path, capsys):
    messages = "CppCompileError: C++ compile error\n(raised at cpp_builder.py:1)", "AssertionError: "
    records = [
        check(op, name, "error", traits=[], message=text)
        for op in ("logit", "as_strided")
        for name, text in enumerate(messages)
    ]
    assert len(titles(capsys, write_run(tmp_path, records))) == 4
