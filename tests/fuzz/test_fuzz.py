"""`lowering-tests fuzz`: what it makes of failures, and what it leaves behind."""

import json
import signal
import subprocess
import sys
import time
import unittest

import fuzz_support as planted
import pytest
import support
from fuzz_support import fuzz, records_in

from lowering_tests import cli, session
from lowering_tests.fuzz.fuzzer import GraphEnding
from lowering_tests.known.file import KnownFailures
from lowering_tests.scan.discovery import load_file

SOFTMAX = "--op", "softmax"


def fails_on(path, backend):
    result = unittest.TestResult()
    with session.using(backend):
        unittest.defaultTestLoader.loadTestsFromModule(load_file(path)).run(result)
    assert result.testsRun == 1 and not result.errors and not result.skipped
    return bool(result.failures)


def test_right_backend_raises_no_alarm(tmp_path):
    status, header, failures = fuzz(tmp_path, "interpreter", graphs=120)
    assert (status, failures) == (0, [])
    assert header["graphs"][GraphEnding.PASSED] >= 114
    assert sorted(record["call"] for record in records_in(tmp_path)) == list(range(120))


def test_fusion_that_matches_too_much_is_shrunk_explained_and_written_as_a_test(tmp_path):
    status, header, failures = fuzz(tmp_path, planted.FusesAnySoftmax, *SOFTMAX, graphs=80)
    assert status == 1 and 1 <= len(failures) <= 3
    assert sum(header["graphs_by_finding"].values()) == header["graphs"][GraphEnding.TOGETHER] > len(failures)
    for record in failures:
        assert record["together"] and len(record["ops"]) == 2 and "aten::softmax" in record["ops"]
    assert "takes dim as -1" in {cause for record in failures for cause in (record["cause"], *record["other_causes"])}
    test = tmp_path / header["tests_by_finding"][failures[0]["test"]]
    assert fails_on(test, planted.FusesAnySoftmax()) and not fails_on(test, "interpreter")
    reproduced = support.python(tmp_path / failures[0]["repro"], cwd=tmp_path)
    assert reproduced.returncode == 1 and "AssertionError" in reproduced.stderr


@pytest.mark.slow
def test_lost_views_are_one_finding_that_no_narrower_type_explains(tmp_path):
    _, header, [record] = fuzz(tmp_path, planted.CopiesViews, "--op", "fill", graphs=30)
    assert record["cause"] == "makes a copy where eager makes a view" and header["graphs"][GraphEnding.TOGETHER] > 2
    assert set(record["other_causes"]) <= {"does not write to its input"}


@pytest.mark.parametrize("backend", [planted.HasAWrongErf, planted.RaisesOnErf])
def test_failure_of_one_op_is_filed_under_it_once_and_then_avoided(tmp_path, backend):
    status, header, [record] = fuzz(tmp_path, backend, "--op", "erf")
    assert (status, record["ops"], record["together"]) == (1, ["aten::erf"], False)
    assert header["graphs"][GraphEnding.AVOIDED] > header["graphs"][GraphEnding.ONE_OP]
    assert GraphEnding.TOGETHER not in header["graphs"]


def test_graph_with_an_op_in_eager_earns_no_pass(tmp_path):
    _, header, _ = fuzz(tmp_path, planted.LeavesErfInEager, "--op", "erf", graphs=80)
    assert header["graphs"][GraphEnding.IN_EAGER] and header["graphs"][GraphEnding.AVOIDED]
    passes = [record for record in records_in(tmp_path) if record["verdict"] == "pass"]
    assert all("fallback" not in record["placement"].values() for record in passes)
    assert len(passes) == header["graphs"].get(GraphEnding.PASSED, 0)


@pytest.mark.slow
def test_known_file_excuses_the_findings_that_it_names_and_no_others(tmp_path):
    known, out = tmp_path / "known.toml", tmp_path / "out"
    known.write_text('[[known]]\nop = "softmax"\nverdict = "mismatch"\nreason = "wrong alone, on NaN"\n')
    arguments = out, planted.FusesAnySoftmax, *SOFTMAX, "--known", known
    assert fuzz(*arguments)[0] == 1
    fuzz(*arguments, "--update-known")
    status, _, failures = fuzz(*arguments)
    assert status == 0 and failures and all(record["known"] for record in failures)
    # A run of the fixed suite never meets them, and must not take them for stale.
    assert [entry.reason for entry in KnownFailures.load(known).unmatched([])] == ["wrong alone, on NaN"]


@pytest.mark.slow
def test_workers_and_shards_check_the_same_graphs(tmp_path):
    def graphs(name, *arguments, workers=0):
        fuzz(tmp_path / name, "interpreter", *arguments, graphs=50, workers=workers)
        return {record["call"]: record["captured_ops"] for record in records_in(tmp_path / name)}

    first, second = graphs("first", "--shard", "1/2"), graphs("second", "--shard", "2/2")
    assert first and second and first.keys().isdisjoint(second)
    assert graphs("both", workers=2) == first | second
    assert cli.main(["triage", str(tmp_path / "first"), str(tmp_path / "second")]) == 0


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.slow
def test_interrupt_keeps_what_was_found(tmp_path, workers):
    backend = f"{planted.__file__}:HasAWrongErf"
    words = ["fuzz", "--backend", backend, "--op", "erf", "--minutes", "2", "-n", workers, "--out", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-m", "lowering_tests", *words],
        stdout=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        while run.poll() is None and not list(tmp_path.glob("findings/*")):
            time.sleep(0.1)
        run.send_signal(signal.SIGINT)
        output = run.communicate(timeout=120)[0]
    header = json.loads((tmp_path / "run.json").read_text())
    assert (run.returncode, header["complete"]) == (cli.INTERRUPTED, False)
    assert "1. erf" in output and planted.failures_in(tmp_path)


@pytest.mark.slow
def test_minutes_bound_a_run(tmp_path):
    _, header, _ = fuzz(tmp_path, "interpreter", "--minutes", "0.0001", graphs=10**9)
    assert header["complete"] and 0 < sum(header["graphs"].values()) <= 40


@pytest.mark.parametrize(
    ("words", "complaint"),
    [(["--op", "sofmax"], "softmax"), (["--op", "empty_like"], "no graph with"), (["--shard", "9/9"], "no graphs")],
)
def test_bad_request_is_named(words, complaint, capsys):
    assert cli.main(["fuzz", "--graphs", "5", "--no-isolation", "-n", "0", *words]) == 2
    assert complaint in capsys.readouterr().err
