"""Past its limits, and when what it builds on gives way, the product says so once and clearly."""

import contextlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import ROOT, command, is_running, records_of, stored_records, write_file

from lowering_tests import cli, session, utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.backends.lost import cause_of_death
from lowering_tests.common import internals, limits
from lowering_tests.errors import CheckFailed, UsageError
from lowering_tests.graph import builder, tensors
from lowering_tests.known.file import KnownFailures
from lowering_tests.lowering import executors
from lowering_tests.oracle import slices
from lowering_tests.records.reader import read_runs
from lowering_tests.records.record import Record
from lowering_tests.records.writer import RunWriter

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
TRACE = {"captures": ("trace",)}
SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
UNRULY = """
    import os, pathlib, subprocess, sys, tempfile, time

    from lowering_tests.backends.interpreter import Interpreter


    class Unruly(Interpreter):
        def compile(self, graph, example_inputs):
            if "cos" in graph.code:
                os.fork()
            if "tan" in graph.code:
                sys.stdout.write("x" * 5_000_000 + "the end")
            if "neg" in graph.code:
                child = subprocess.Popen(["sleep", "600"])
                pathlib.Path("draft").write_text(f"{os.getpid()} {child.pid} {tempfile.mkdtemp()}")
                os.replace("draft", "hanging")
                time.sleep(600)
            return super().compile(graph, example_inputs)
"""


def test_a_backend_that_hangs_on_import(tmp_path, monkeypatch):
    write_file(tmp_path / "stuck.py", "import time\ntime.sleep(600)")
    monkeypatch.setattr(executors, "START_SECONDS", 0.5)
    with session.using(f"{tmp_path}/stuck.py:Stuck", timeout=0.5) as run, pytest.raises(UsageError, match="after 1 s"):
        run.backend  # noqa: B018


def test_a_backend_that_forks_or_floods(tmp_path, capsys):
    write_file(tmp_path / "unruly.py", UNRULY)
    with session.using(f"{tmp_path}/unruly.py:Unruly", **TRACE) as run:
        for op in (torch.cos, torch.sin, torch.exp, torch.tan):
            utils.compare_tracing_methods(op, torch.randn(3))
    assert [each.verdict for each in run.records] == ["pass"] * 4
    printed = capsys.readouterr().out
    assert printed.endswith("the end") and "left out" in printed and len(printed) < 100_000


@pytest.mark.parametrize("end", [signal.SIGHUP, signal.SIGKILL])
def test_nothing_outlives_the_run(end, tmp_path):
    write_file(tmp_path / "unruly.py", UNRULY)
    words = "run", "nodes/neg_test.py", "--quick", "--capture=trace", "--backend=unruly.py:Unruly"
    restore = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        [sys.executable, "-m", "lowering_tests", *words], cwd=tmp_path, preexec_fn=restore
    ) as process:
        while not (tmp_path / "hanging").exists():
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(end)
    worker, child, folder = (tmp_path / "hanging").read_text().split()
    deadline = time.monotonic() + 60
    while is_running(worker) or is_running(child) or os.path.exists(os.path.dirname(folder)):
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.slow
def test_a_test_that_kills_its_worker_runs_once(tmp_path):
    write_file(tmp_path / "a_test.py", "import os\ndef test_fatal(): os._exit(1)\ndef test_fine(): pass")
    done = command("run", "a_test.py", "-n", 2, "--out=out", "--junitxml=deep/junit.xml", cwd=tmp_path)
    assert done.returncode == 1 and "1 failed, 1 passed" in done.stdout
    assert [each["test"] for each in stored_records(tmp_path / "out")] == ["a_test.py::test_fatal"]
    # Only xunit1, which gives each test its file, allows a test properties.
    cases = ElementTree.parse(tmp_path / "deep/junit.xml").iter("testcase")
    assert any(each.get("file") for each in cases)


def test_what_cannot_be_written_or_named(tmp_path, capsys, monkeypatch):
    assert cli.main(["run", "--quick", "--junitxml", str(tmp_path)]) == 2
    assert "cannot write the JUnit file" in capsys.readouterr().err
    assert cause_of_death("it", -40) == "it was killed by signal 40"
    monkeypatch.setattr(pytest, "main", lambda *_: 6)
    assert cli.main(["run", "--quick"]) == 1


@pytest.mark.parametrize("line", [b"{", b"[1]", b'{"path": 3}', b"\xff\xfe", b'{"path": "a\\u0000", "sha256": ""}'])
def test_a_damaged_list_of_files_loses_nothing(line, tmp_path):
    header = {"backend": "b", "versions": {"lowering-tests": "0"}}
    writer = RunWriter(tmp_path, header)
    writer.add_file("ours.py", "pass")
    writer.finish()
    (tmp_path / "theirs.py").touch()
    manifest = tmp_path / "files.jsonl"
    manifest.write_bytes(line + b"\n" + manifest.read_bytes())
    RunWriter(tmp_path, header).finish()
    assert (tmp_path / "theirs.py").exists() and not (tmp_path / "ours.py").exists()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["kind", "size", "a"]), inner),
    max_leaves=4,
)
HEADER_KEYS = "command arguments backend backend_options versions seed shard selection started processor records"
HEADER_KEYS += " complete budget_rule waives grad precision remote model seconds_by_stage"


@pytest.mark.slow
@settings(SEEDED, max_examples=200)
@given(st.sampled_from([*Record.__slots__, *(f"run.{key}" for key in HEADER_KEYS.split())]), JSON)
def test_a_run_folder_with_any_value_anywhere_is_read_or_refused(tmp_path, key, value):
    good, folder = ROOT / "tests/released/format_1", tmp_path / "run"
    shutil.copytree(good, folder, dirs_exist_ok=True)
    if key.startswith("run."):
        (folder / "run.json").write_text(json.dumps(json.loads((good / "run.json").read_text()) | {key[4:]: value}))
    else:
        lines = map(json.loads, (good / "results.jsonl").read_text().splitlines())
        (folder / "results.jsonl").write_text("".join(json.dumps(line | {key: value}) + "\n" for line in lines))
    page = ["--html", tmp_path / "page.html"]
    for words in (["triage", folder], ["coverage", folder], ["diff", good, folder], ["report", folder, *page]):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert cli.main(list(map(str, words))) in (0, 1, 2)


ENTRY_KEYS = "op test call capture dtype mode cause seen_in verdict size strict reason"
TOML_VALUES = [
    '"add"',
    '""',
    '"a::b::c"',
    "[]",
    '["x", 1]',
    "-1",
    "1e999",
    "nan",
    "true",
    "{a = 1}",
    "1979-05-27",
    '"*["',
]


@settings(SEEDED, max_examples=300)
@given(
    st.dictionaries(
        st.sampled_from(ENTRY_KEYS.split()),
        st.sampled_from(TOML_VALUES) | st.text(max_size=4),
        max_size=3,
    ),
    st.binary(max_size=2),
)
def test_a_known_failures_file_with_any_value_is_read_or_refused(tmp_path, changes, tail):
    entry = {"op": '"add"', "verdict": '"mismatch"', "reason": '"why"'} | changes
    text = "[[known]]\n" + "".join(f"{key} = {value}\n" for key, value in entry.items())
    for ending in (b"", tail):
        (tmp_path / "known.toml").write_bytes(text.encode() + ending)
        try:
            known = KnownFailures.load(tmp_path / "known.toml")
        except UsageError as error:
            assert "known.toml" in str(error)
        else:
            known.entry_for(read_runs([ROOT / "tests/released/format_1"])[0].records[0])


def test_too_many_records(tmp_path):
    shutil.copytree(ROOT / "tests/released/format_1", tmp_path, dirs_exist_ok=True)
    header = json.loads((tmp_path / "run.json").read_text()) | {"records": limits.MOST_RECORDS + 1}
    (tmp_path / "run.json").write_text(json.dumps(header))
    with pytest.raises(UsageError, match="more than 5,000,000 records"):
        read_runs([tmp_path])


def counts(x, turns: int):
    for _ in range(turns):
        x = x + 1
    return x


@pytest.mark.parametrize("dtypes", [(), ("int8-dynamic",)])
@pytest.mark.vendor
def test_too_long_a_loop_and_too_large_an_input(dtypes):
    with session.using(Interpreter, dtypes=dtypes):
        with pytest.raises(CheckFailed, match="more than 10,000 calls"):
            utils.compare_tracing_methods(counts, torch.zeros(1), limits.MOST_OPS + 1)
        with pytest.raises(CheckFailed, match="a check takes at most"):
            utils.compare_tracing_methods(torch.sin, torch.zeros(1).expand(limits.MOST_BYTES // 4 + 1))
        layer = torch.nn.PReLU()
        layer.weight.data = layer.weight.data.expand(limits.MOST_BYTES // 4)
        with pytest.raises(CheckFailed, match="the inputs and weights have"):
            utils.compare_tracing_methods(layer, torch.zeros(1))


def test_too_many_nodes(monkeypatch):
    monkeypatch.setattr(builder, "MOST_NODES", 50)
    [record] = records_of(Interpreter, lambda x: x.unbind(0), torch.zeros(50), settings=TRACE)
    assert record.verdict == "error" and "more than 50 nodes" in record.message


@pytest.mark.parametrize(
    "function", [torch.tanh, lambda x: x.softmax(1), lambda x: x.softmax(0), lambda x: x.flip(0, 1).exp()]
)
def test_a_large_case_is_judged_in_slices_where_they_are_independent(function, monkeypatch):
    class WrongOnce(Interpreter):
        def compile(self, graph, example_inputs):
            run = super().compile(graph, example_inputs)

            def wrong(x):
                (y,) = run(x)
                y.numpy()[37, 11] *= 1.001
                return (y,)

            return wrong

    monkeypatch.setattr(tensors, "_LARGE_BYTES", 1000)
    monkeypatch.setattr(slices, "_ELEMENTS_AT_ONCE", 200)
    x = torch.randn(40, 20)
    assert records_of(Interpreter, function, x, settings=TRACE)[0].verdict == "pass"
    assert "worst at [37, 11]" in records_of(WrongOnce, function, x, settings=TRACE)[0].message


def test_a_private_name_that_has_moved_is_one_message(tmp_path):
    write_file(tmp_path / "conftest.py", "import torch\ndel torch._C._profiler._ExperimentalConfig")
    write_file(tmp_path / "a_test.py", "def test_nothing(): pass")
    done = command("run", "a_test.py", "--no-isolation", cwd=tmp_path)
    assert done.returncode == 2 and (done.stdout + done.stderr).count("has no torch._C._profiler._Exp") == 1


def test_every_private_name_in_the_source_is_on_a_list_and_exists():
    listed = " ".join(value for name, value in vars(internals).items() if name.isupper())
    pytest.importorskip("torchao")
    internals.require(listed)
    exempt = ("nodes", "patterns", "shortcuts", "opinfo.py")
    for file in (file for file in (ROOT / "lowering_tests").rglob("*.py") if set(file.parts).isdisjoint(exempt)):
        for name in re.findall(
            r"\b(?:torch|hypothesis)(?:\.\w+)*\.(?:_[a-zA-Z]\w*|internal)(?:\.\w+)?", file.read_text()
        ):
            assert name.startswith("torch.ops.") or name in listed or name.rpartition(".")[0] in listed.split(), file
