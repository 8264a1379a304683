"""The title of a finding, its example and its reproducer are about one failure."""

import contextlib
import io
import re
import runpy
from pathlib import Path

import pytest
from support import command

from lowering_tests.common import opnames
from lowering_tests.findings import findings_of
from lowering_tests.records.reader import read_runs

#: What `torch.testing.assert_close` says of each kind of difference.
COMPLAINTS = {"values": "not close|not equal", "non_finite": "not close", "shape": "'shape'", "dtype": "'dtype'"}


def failure_of(script):
    with contextlib.redirect_stderr(io.StringIO()), pytest.raises(Exception) as raised:
        runpy.run_path(str(script))
    return raised.value


def assert_all_are_true(folder):
    [run] = read_runs([Path(folder)])
    for record in (record for record in run.records if record.repro):
        error = failure_of(folder / record.repro)
        if record.verdict == "mismatch":
            assert isinstance(error, AssertionError), (record.repro, error)
            assert re.search(COMPLAINTS.get(record.symptom["kind"], ""), str(error)), (record.repro, error)
        else:
            assert not re.search("not close|not equal", str(error)), (record.repro, error)
    findings = [finding for finding in findings_of(run.records) if finding.witness.repro]
    for finding in findings:
        witness, script = finding.witness, (folder / finding.witness.repro).read_text()
        shown = {op.partition("::")[2] for op in witness.at_fault or witness.ops}
        assert shown <= {op.partition("::")[2] for op in finding.ops}, finding.title
        assert any(name in finding.title for name in shown), finding.title
        called = {
            opnames.canonical(name).partition("::")[2] for name in re.findall(r"(\w+?)(?:\.\w+)?\(", finding.example)
        }
        assert not called or called & shown, (finding.title, finding.example)
        assert finding.example[:60] in " ".join(script.split())
        if argument := re.match(r"ignores (\w+)$", finding.cause or ""):
            assert f"{argument[1]}=None" not in finding.example, finding.example
    return findings


@pytest.mark.vendor
@pytest.mark.parametrize(
    ("selection", "least"),
    [
        (["--op", "avg_pool2d", "--op", "copy", "--op", "amax", "-k", "divisor or broadcast or nan_first"], 2),
        pytest.param(
            ["--shard", "1/6", "--skip", "large", "--waive", "invalid", "-k", "not rejects"], 20, marks=pytest.mark.slow
        ),
    ],
)
def test_every_reproducer_of_a_real_run_fails_as_its_title_says(selection, least, tmp_path):
    words = "--backend", "onnxruntime", "--capture", "trace", "--dtype", "float32", "-n", 0, "--out", "out"
    assert command("run", *selection, *words, cwd=tmp_path).returncode == 1
    assert len(assert_all_are_true(tmp_path / "out")) >= least
