"""A backend that dies or hangs costs one check, and the run goes on."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support import command, is_running, stored_header, stored_records, write_file

BACKEND = """
    import ctypes, os, pathlib, signal, subprocess, sys, tempfile, time

    from lowering_tests.backends.interpreter import Interpreter


    def hang():
        child = subprocess.Popen(["sleep", "600"])
        pathlib.Path("draft").write_text(f"{os.getpid()} {child.pid} {tempfile.mkdtemp()}")
        os.replace("draft", "hanging")
        time.sleep(600)


    DEATHS = {
        "aten::cos": lambda: (os.write(2, b"last native words\\n"), ctypes.string_at(0)),
        "aten::tan": os.abort,
        "aten::exp": lambda: sys.exit(3),
        "aten::abs": lambda: os.kill(os.getpid(), signal.SIGKILL),
        "aten::neg": hang,
    }


    class Fragile(Interpreter):
        def compile(self, graph, example_inputs):
            for node in graph.graph.nodes:
                if node.op == "call_function":
                    DEATHS.get(node.target._schema.name, print)()
            return super().compile(graph, example_inputs)


    class DiesAtTheSecondCompile(Interpreter):
        corrupted = False

        def compile(self, graph, example_inputs):
            if self.corrupted:
                os.abort()
            self.corrupted = True
            return super().compile(graph, example_inputs)
"""
TESTS = """
    import torch

    from lowering_tests import utils


    class TestOps(utils.LoweringTestCase):
        @utils.each({name: name for name in "sin cos tan exp abs neg tanh".split()})
        def test(self, name):
            utils.compare_tracing_methods(lambda x: getattr(torch, name)(x), torch.randn(3))
"""
RUN = ["run", "ops_test.py", "--backend", "fragile.py:Fragile", "--capture", "trace", "--out", "out"]


@pytest.fixture
def project(tmp_path):
    write_file(tmp_path / "fragile.py", BACKEND)
    write_file(tmp_path / "ops_test.py", TESTS)
    return tmp_path


def assert_nothing_is_left(project):
    worker, child, temporary = (project / "hanging").read_text().split()
    assert not is_running(worker)
    assert not is_running(child)
    assert not os.path.exists(temporary)


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.slow)])
def test_each_death_gets_one_right_record(project, workers):
    result = command(*RUN, "--timeout", 8, "-n", workers, cwd=project)
    assert result.returncode == 1, result.stdout + result.stderr
    records = stored_records(project / "out")
    assert sorted((record["ops"][0].removeprefix("aten::"), record["verdict"]) for record in records) == [
        *[("abs", "crash"), ("cos", "crash"), ("exp", "crash"), ("neg", "timeout")],
        *[("sin", "pass"), ("tan", "crash"), ("tanh", "pass")],
    ]
    messages = {record["ops"][0]: record["message"] for record in records}
    assert "SIGSEGV" in messages["aten::cos"]
    assert "last native words" in messages["aten::cos"]
    assert "SIGABRT" in messages["aten::tan"]
    assert "status 3" in messages["aten::exp"]
    assert "SIGKILL" in messages["aten::abs"]
    assert not any("does not recur" in message for message in messages.values())
    assert stored_header(project / "out")["complete"]
    assert_nothing_is_left(project)


@pytest.mark.slow
def test_a_crash_that_needs_an_earlier_check_says_so(project):
    selection = ["ops_test.py", "-k", "test_cos or test_sin", "--capture", "trace"]
    command("run", *selection, "--backend", "fragile.py:DiesAtTheSecondCompile", "--out", "out", cwd=project)
    first, second = stored_records(project / "out")
    assert (first["verdict"], second["verdict"]) == ("pass", "crash")
    assert "does not recur in a new process" in second["message"]


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.slow
def test_ctrl_c_leaves_a_readable_folder_and_no_process(project, workers):
    arguments = [sys.executable, "-m", "lowering_tests", *RUN, "-k", "test_sin or test_neg", "-n", workers]
    with subprocess.Popen(
        arguments,
        cwd=project,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not (project / "hanging").exists():
            assert process.poll() is None
            time.sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(120) == 130
    assert not stored_header(project / "out")["complete"]
    assert {record["verdict"] for record in stored_records(project / "out")} <= {"pass"}
    assert_nothing_is_left(project)


@pytest.mark.slow
def test_an_op_that_the_test_file_registers_reaches_the_backend(tmp_path):
    write_file(
        tmp_path / "custom_test.py",
        """
        import torch

        from lowering_tests import utils


        @torch.library.custom_op("mine::double", mutates_args=())
        def double(x: torch.Tensor) -> torch.Tensor:
            return x * 2


        def test_double():
            utils.compare_tracing_methods(lambda x: double(x), torch.randn(3), fusible_ops={"mine::double"})
        """,
    )
    write_file(
        tmp_path / "own.py",
        "import torch\n\ndef backend(graph, inputs):\n    return lambda x: (torch.from_numpy(x.numpy() * 2),)",
    )
    result = command("run", "custom_test.py", "--backend", "own.py:backend", "--capture", "trace", cwd=tmp_path)
    assert result.returncode == 0, result.stdout
    assert "1 passed" in result.stdout
