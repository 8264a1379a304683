"""Compiled graphs run in another Python, which has no torch, and which may die, hang or talk nonsense."""

import contextlib
import io
import shlex
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import ROOT, command, python, records_of, stored_header, stored_records, write_file
from torch.nn import functional as F

from lowering_tests import session
from lowering_tests.backends import registry
from lowering_tests.backends.remote import runner
from lowering_tests.errors import UsageError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning")
TRACE = {"captures": ("trace",)}
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)
BOARD = """
    import os
    import time

    import numpy as np

    import lowering_tests


    class Board(lowering_tests.ExportBackend):
        def convert(self, program):
            return next(node.target.__name__ for node in program.graph.nodes if node.op == "call_function")

        def start(self, model):
            print("chatter")
            if model == "cos.default":
                os.kill(os.getpid(), 9)
            if model == "tan.default":
                time.sleep(60)
            if model == "sinh.default":
                os.closerange(3, 20)
            if model == "cosh.default":
                raise ValueError("cosh is not supported")
            return lambda x: [np.sin(x)]
"""


@pytest.fixture
def torchless(tmp_path):
    """A command as a user's shell would take it, which prints a banner first."""
    (tmp_path / "blocked").mkdir()
    for name in ("torch", "lowering_tests"):
        write_file(tmp_path / "blocked" / f"{name}.py", "raise ImportError('not on this machine')")
    return f"echo Welcome; PYTHONPATH={shlex.quote(str(tmp_path / 'blocked'))} {shlex.quote(sys.executable)} -P"


@pytest.mark.slow
def test_a_remote_that_dies_or_hangs_costs_one_check(tmp_path, torchless):
    write_file(tmp_path / "board.py", BOARD)
    test = """
        import pytest, torch
        from lowering_tests import utils

        @pytest.mark.parametrize("op", ["cos", "sin", "tan", "cosh", "sinh", "tanh", "sin"])
        def test_op(op):
            utils.compare_tracing_methods(getattr(torch, op), torch.randn(3))
    """
    write_file(tmp_path / "a_test.py", test)
    options = "--backend=board.py:Board", f"--remote={torchless}", "--capture=trace", "--timeout=3", "--no-isolation"
    assert command("run", "a_test.py", *options, "--out=out", cwd=tmp_path).returncode == 1
    records = stored_records(tmp_path / "out")
    verdicts = ["crash", "pass", "timeout", "unsupported", "crash", "mismatch", "pass"]
    assert [each["verdict"] for each in records] == verdicts
    assert "SIGKILL" in records[0]["message"]
    assert stored_header(tmp_path / "out")["remote"]["versions"]["numpy"] == np.__version__
    script = tmp_path / "out" / records[5]["repro"]
    assert "import lowering_tests" not in script.read_text()
    assert "AssertionError" in python(script, cwd=tmp_path).stderr


def test_so_it_does_behind_the_backends_own_process(tmp_path, torchless):
    write_file(tmp_path / "board.py", BOARD)
    with session.using(f"{tmp_path}/board.py:Board", remote=torchless, **TRACE) as run:
        from lowering_tests import utils

        for op in (torch.cos, torch.sin):
            with contextlib.suppress(AssertionError):
                utils.compare_tracing_methods(op, torch.randn(3))
    assert [each.verdict for each in run.records] == ["crash", "pass"]


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
@pytest.mark.vendor
def test_vendors_need_only_their_runtime_there(backend, torchless):
    loaded = {**TRACE, "remote": torchless, "isolation": False}
    module = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 3), torch.nn.ReLU())
    assert records_of(backend, module, torch.randn(1, 2, 5, 5), settings=loaded)[0].verdict == "pass"
    assert "subprocess.run(REMOTE" in registry.load(backend, remote=torchless).route().definitions


@pytest.mark.parametrize(
    ("remote", "words"),
    [
        ("no-such-python", "did not start: the remote exited with status 127"),
        (f"{sys.executable} -S", "No module named 'numpy'"),
        (f"PYTHONPATH=blocked {sys.executable}", "cannot run onnxruntime: ImportError: gone"),
    ],
)
@pytest.mark.vendor
def test_one_that_cannot_start_is_one_clear_error(remote, words, tmp_path, monkeypatch):
    (tmp_path / "blocked").mkdir()
    write_file(tmp_path / "blocked/onnxruntime.py", "raise ImportError('gone')")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=words):
        registry.load("onnxruntime", remote=remote)


@pytest.mark.parametrize("backend", ["interpreter", "onnxruntime-torchscript", "tvm"])
@pytest.mark.vendor
def test_a_backend_that_would_run_here_all_the_same_is_refused(backend):
    with pytest.raises(UsageError, match="cannot run on another machine"):
        registry.load(backend, remote=sys.executable)


def decoded(data):
    file = io.BytesIO(data)

    def read(count):
        if len(part := file.read(count)) < count:
            raise EOFError
        return part

    return runner.decode(read)


@SEEDED
@given(
    arrays.arrays(
        st.sampled_from(["bool", "int8", "uint16", "int64", "float16", "float64"]),
        arrays.array_shapes(min_dims=0, min_side=0),
    ),
    st.binary(),
)
def test_messages_arrive_as_they_were_sent(array, data):
    (got,), text = decoded(runner.encode([[array.T], {"data": data}]))
    assert (got.tobytes(), got.dtype, text) == (array.T.tobytes(), array.dtype, {"data": data})


@SEEDED
@given(st.lists(st.tuples(st.integers(0, 200), st.binary(max_size=3)), min_size=1, max_size=4))
def test_a_damaged_reply_is_data_or_a_value_error(changes):
    message = bytearray(runner.encode({"result": [np.arange(6.0).reshape(2, 3), b"xy"]}))
    for at, new in changes:
        message[at : at + len(new)] = new
    with contextlib.suppress(ValueError, EOFError):
        assert isinstance(decoded(bytes(message)), dict)


def test_objects_never_come_back():
    with pytest.raises(ValueError, match="describe no array"):
        decoded(runner.encode(np.zeros(1)).replace(b"<f8", b"|O8"))


@pytest.mark.skipif(not (ROOT / ".arm/python").exists(), reason="make .arm/python sets up the emulated Arm machine")
@pytest.mark.vendor
def test_on_arm_a_plain_pooling_is_offloaded_and_a_dilated_one_is_not():
    from lowering_tests import utils

    # With dynamic shapes, OpenVINO gives the dilated one an empty result there.
    options = {"reference": "fallback", "shapes": "static"}
    arm = {"remote": shlex.quote(str(ROOT / ".arm/python")), "backend_options": options}
    with session.using("openvino", isolation=False, **arm, **TRACE) as run:
        for dilation in (1, 2):
            with contextlib.suppress(AssertionError):
                utils.compare_tracing_methods(
                    lambda x, step=dilation: F.max_pool2d(x, 2, dilation=step), torch.randn(1, 4, 8, 8)
                )
    assert [(each.verdict, each.libraries) for each in run.records] == [
        ("pass", ["Arm Compute Library"]),
        ("fallback", ["OpenVINO's reference kernels"]),
    ]
