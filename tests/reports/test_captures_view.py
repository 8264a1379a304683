"""The view of trace versus script versus export."""

import pytest
from made_up import check, command, grid, write_run

from lowering_tests.reports.captures import disagreements


@pytest.mark.parametrize(
    ("script", "export", "blame"),
    [
        (("pass", True), ("mismatch", True), "backend"),
        (("pass", True), ("mismatch", False), "capture"),
        (("error", True), ("mismatch", False), "both"),
        (("pass", True), ("crash", None), "unknown"),
        (("pass", True), ("skipped", None), "skipped"),
        (("pass", True), ("skipped", False), "capture"),
    ],
)
def test_the_blame_follows_whether_the_graph_alone_matches_eager(script, export, blame):
    sides = {"trace": ("pass", True), "script": script, "export": export}
    records = [check(verdict=verdict, capture=name, capture_matches=sound) for name, (verdict, sound) in sides.items()]
    assert [each.blame for each in disagreements(records)] == [blame]


def test_a_required_capture_that_fails_is_to_blame():
    records = [check(verdict="error", placement={}, overloads={}), check(capture="export", capture_matches=True)]
    assert [each.blame for each in disagreements(records)] == ["capture"]


def test_captures_that_agree_are_left_out():
    records = [*grid(), *grid("mul", verdict="mismatch"), check("sin"), check("sin", "basic", "error", call=1)]
    records += [check("cos", kind="rejects"), check("cos", verdict="skipped", kind="rejects", capture="export")]
    assert disagreements(records) == []


def test_the_command_names_the_ops_that_differ_once_for_all_dtypes(tmp_path, capsys):
    records = grid("conv2d")
    for record in records:
        record.captured_ops = ["aten::relu", "aten::_convolution" if record.capture == "trace" else "aten::conv2d"]
    code, text = command(capsys, "captures", write_run(tmp_path, records))
    assert code == 0 and "disagree on 1 test" in text and "(float16, float32)" in text
    assert "trace   pass  has aten::_convolution\n" in text and "relu" not in text


def test_one_capture_is_not_reported_as_agreement(tmp_path, capsys):
    assert "nothing to compare" in command(capsys, "captures", write_run(tmp_path, [check()]))[1]
