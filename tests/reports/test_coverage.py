"""What a run proves about each op, and the gate on an op set."""

import json

import pytest
from made_up import check, command, grid, write_run

from lowering_tests.common.verdicts import Placement
from lowering_tests.graph.schema import core_overloads
from lowering_tests.reports.coverage import Coverage
from lowering_tests.reports.opsets import Target, glow_ops

LOWERED, FALLBACK = Placement.LOWERED, Placement.FALLBACK


def status(records, spelling="add"):
    return Coverage(records).tally(Target.parse(spelling)).status


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ("pass skipped", "right"),
        ("pass mismatch error", "wrong"),
        ("pass crash", "error"),
        ("pass unsupported", "partial"),
        ("pass fallback", "partial"),
        ("fallback unsupported", "fallback"),
        ("unsupported", "unsupported"),
        ("skipped", "untested"),
    ],
)
def test_the_status_of_an_op_and_of_its_overload(verdicts, expected):
    records = [check(name=verdict, verdict=verdict) for verdict in verdicts.split()]
    assert status(records) == status(records, "aten.add.default") == expected


def test_a_pass_counts_only_where_the_op_under_test_was_lowered():
    assert status([check(kind="rejects")]) == "untested"
    assert status([check(place="folded")]) == "untested"
    assert status([check(place="fallback")]) == "fallback"
    assert status([check(place="partial")]) == "partial"
    assert status([check("zeros", place="folded")], "zeros") == "right"
    assert status([check("mul", placement={"aten::mul": LOWERED, "aten::add": LOWERED})]) == "untested"


def test_a_value_for_invalid_inputs_and_a_known_mismatch_are_still_wrong():
    assert status([check(), check(verdict="mismatch", kind="rejects")]) == "wrong"
    assert status([check(verdict="mismatch", known="ticket 12")]) == "wrong"


def test_a_failure_of_two_ops_is_charged_to_the_one_that_fails_alone_and_else_to_both():
    records = [check("relu"), check("conv2d relu", verdict="mismatch")]
    assert (status(records, "relu"), status(records, "conv2d")) == ("wrong", "wrong")
    assert status([*records, check("conv2d", verdict="mismatch")], "relu") == "right"


def test_a_capture_that_goes_wrong_is_not_held_against_the_backend():
    assert status([check(), check(verdict="mismatch", capture="export", capture_matches=False)]) == "right"


def test_overloads_are_judged_apart():
    records = [
        check(overloads={"aten::add": {"aten.add.Tensor": LOWERED}}),
        check(verdict="fallback", overloads={"aten::add": {"aten.add.Scalar": FALLBACK}}),
    ]
    spellings = "add", "aten.add.Tensor", "torch.ops.aten.add.scalar", "aten.add_.Tensor"
    assert [status(records, each) for each in spellings] == ["partial", "right", "fallback", "untested"]


def test_an_op_is_proved_under_the_name_that_the_capture_gave_it_and_no_other():
    records = [check("conv2d", overloads={"aten::conv2d": {"aten._convolution.default": LOWERED}})]
    assert [status(records, op) for op in ("conv2d", "_convolution", "conv1d")] == ["right", "right", "untested"]


def test_core_aten_is_read_from_torch():
    overloads = core_overloads()
    assert {"aten.add.Tensor", "aten.relu.default", "aten.sym_size.int"} <= set(overloads)
    assert "aten.linear.default" not in overloads and len(overloads) >= 192


def test_glows_list_has_canonical_names():
    assert {"aten::item", "aten::copy", "prim::NumToTensor", "quantized::add_relu"} <= set(glow_ops())


@pytest.fixture
def run(tmp_path):
    half_wrong = [check("sin"), check("sin", verdict="mismatch", dtype="float16")]
    return write_run(
        tmp_path / "run", [*grid("add"), *grid("tanh"), *half_wrong, check("erf", verdict="fallback", dtype="int8")]
    )


@pytest.mark.parametrize(
    ("content", "more", "code", "said"),
    [
        ("add\ntanh\n", [], 0, "2 of 2 ops"),
        ('\ufeff# Ours\r\n\r\n ADD ,"aten::tanh_" # both\r\ntorch.ops.aten.add\r\n', [], 0, "2 of 2 ops"),
        ("add\nsin", [], 1, "wrong: aten::sin"),
        ("add\nerf", [], 1, "fallback: aten::erf"),
        ("add\nerf", ["--allow", "fallback"], 0, "gate passed"),
        ("tahn", [], 1, "Did you mean aten::tanh"),
        ("# nothing", [], 2, "names no op"),
        ("add\nsin(x)", [], 2, "ops.txt, line 2"),
    ],
)
def test_the_gate_on_a_users_list(run, tmp_path, capsys, content, more, code, said):
    (tmp_path / "ops.txt").write_bytes(content.encode())
    result = command(capsys, "coverage", run, "--require", tmp_path / "ops.txt", *more)
    assert result[0] == code and said in result[1]


def test_only_require_is_a_gate(run, capsys):
    codes = [
        command(capsys, "coverage", run, *words)[0] for words in ([], ["--against", "glow"], ["--require", "Glow"])
    ]
    assert codes == [0, 0, 1]
    assert command(capsys, "coverage", run, "--require", "croe")[0] == 2


def test_a_test_that_broke_before_its_checks_fails_the_gate(tmp_path, capsys):
    records = [check(op.removeprefix("aten::")) for op in glow_ops()]
    assert command(capsys, "coverage", write_run(tmp_path, records), "--require", "glow")[0] == 0
    write_run(tmp_path, [*records, check("", verdict="error", capture="none")])
    code, text = command(capsys, "coverage", tmp_path, "--require", "glow")
    assert code == 1 and "1 test failed outside any check" in text


def test_the_table_and_the_json_go_by_capture_and_dtype(run, capsys):
    rows = [line.split() for line in command(capsys, "coverage", run, "--overloads")[1].splitlines()]
    for name in ("aten::sin", "aten.sin.default"):
        assert [name, "wrong", "1/2", "wrong", "-", "-", "right", "wrong"] in rows
    assert ["aten::erf", "fallback", "0/1", "fallback", "-", "-", "-", "-", "fallback:", "int8"] in rows
    document = json.loads(command(capsys, "coverage", run, "--json", "--require", "core")[1])
    (result,) = document["runs"]
    assert document["passed"] is False and result["opsets"][0]["statuses"]["aten.tanh.default"] == "right"
    assert result["ops"]["aten::sin"]["by_dtype"] == {"float32": "right", "float16": "wrong"}
    assert result["ops"]["aten::sin"]["overloads"]["aten.sin.default"]["checks"] == {"right": 1, "wrong": 1}
