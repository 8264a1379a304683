"""The readers on what the harness really writes: fresh runs, and a stored one of format 1."""

import json
import re
import subprocess
import sys

import pytest
from made_up import command
from support import RELEASED

from lowering_tests.records.reader import read_runs

STORED = RELEASED / "format_1"

SUITE = """
import torch
from parameterized import parameterized

from lowering_tests import utils


class Calls(torch.nn.Module):
    def __init__(self, *functions):
        super().__init__()
        self.functions = functions

    def forward(self, x):
        for function in self.functions:
            x = function(x)
        return x


class TestOps(utils.LoweringTestCase):
    @parameterized.expand([("exp",), ("sin",), ("tanh",), ("sin_exp",)])
    def test_of(self, names):
        ops = names.split("_")
        utils.compare_tracing_methods(Calls(*(getattr(torch, op) for op in ops)), torch.rand(64), fusible_ops=ops)
"""

SLOPPY_BACKEND = """
import torch

from lowering_tests.backends.interpreter import Interpreter


class Sloppy(Interpreter):
    def compile(self, graph, example_inputs):
        run = super().compile(graph, example_inputs)
        if not graph.graph.find_nodes(op="call_function", target=torch.ops.aten.exp.default):
            return run
        return lambda *inputs: tuple(torch.from_numpy(each.numpy() * (1 + 2**-20)) for each in run(*inputs))
"""


@pytest.mark.slow
def test_diff_names_the_one_op_that_lost_precision_and_still_passes(tmp_path, capsys):
    (tmp_path / "ops_test.py").write_text(SUITE)
    (tmp_path / "sloppy.py").write_text(SLOPPY_BACKEND)
    for out, backend in (("old", "interpreter"), ("new", "sloppy.py:Sloppy")):
        words = ["run", "ops_test.py", "--capture", "trace", "-n", "0", "--backend", backend, "--out", out]
        subprocess.run([sys.executable, "-m", "lowering_tests", *words], cwd=tmp_path, check=True)
    code, text = command(capsys, "diff", tmp_path / "old", tmp_path / "new")
    assert code == 1 and text.startswith("Precision drift (1)") and set(re.findall(r"aten::\w+", text)) == {"aten::exp"}


def test_the_stored_run_still_reads(capsys):
    (run,) = json.loads(command(capsys, "coverage", STORED, "--json")[1])["runs"]
    statuses = {op: result["status"] for op, result in run["ops"].items()}
    assert run["problems"] == [] and statuses == {"aten::add": "right", "aten::relu": "wrong", "aten::tanh": "fallback"}
    (folder,) = read_runs([STORED])[0].folders
    (mismatch,) = (record for record in folder.records if record.verdict == "mismatch")
    assert mismatch.known.startswith("unexplained") and "relu" in folder.read_file(mismatch.repro)
    assert "no differences" in command(capsys, "diff", STORED, STORED)[1]


@pytest.mark.parametrize(
    "words",
    [
        ["report", STORED, "--html", "index.html", "--markdown", "table.md"],
        ["diff", STORED, STORED],
        ["captures", STORED],
        ["coverage", STORED, "--against", "glow"],
    ],
    ids=lambda words: words[0],
)
def test_reading_a_run_does_not_import_torch(words, tmp_path):
    script = "import sys; from lowering_tests import cli; assert cli.main() == 0; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, *map(str, words)], cwd=tmp_path, check=True)
