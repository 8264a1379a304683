import importlib.util

import pytest
from support import ROOT, command, python, stored_records, write_file

FILE = """
import torch

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(width, width), torch.nn.BatchNorm1d(width)

    def forward(self, x):
        return self.norm(self.linear(x))

class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.fused = torch.nn.Linear(width, width)

    def forward(self, x):
        assert len(x) <= 300
        y = self.fused(x)
        rows = y[:ROWS]
        return (y - rows.mean(0)) / (rows.var(0, correction=0) + 1e-5).sqrt()

def get_inputs():
    return [torch.randn(16, 8)]

def get_init_inputs():
    return [8]
"""


@pytest.mark.slow
def test_files_get_records_a_reproducer_and_a_gate(tmp_path):
    write_file(tmp_path / "right.py", FILE.replace("ROWS", "None"))
    write_file(tmp_path / "wrong.py", FILE.replace("ROWS", "128"))
    done = command("kernel", "right.py", "wrong.py", "--seconds", 600, "--out", "out", cwd=tmp_path)
    assert done.returncode == 1 and "1 of 2 kernels have no finding" in done.stdout, done.stdout + done.stderr
    assert "right up to 128 rows of x, and wrong from 129" in done.stdout
    records = stored_records(tmp_path / "out")
    [failure] = [record for record in records if record["verdict"] == "mismatch"]
    assert failure["test"].startswith("kernel::wrong::") and "unsupported" in {each["verdict"] for each in records}
    assert python(tmp_path / "out" / failure["repro"], cwd=tmp_path).returncode == 1
    assert "1. wrong gives wrong values" in command("triage", "out", cwd=tmp_path).stdout
    gate = "kernel", "wrong.py", "--seconds", 600, "--known", "known.toml"
    assert command(*gate, "--update-known", cwd=tmp_path).returncode == 0
    assert command(*gate, cwd=tmp_path).returncode == 0


def test_a_file_that_does_not_load_costs_no_other(tmp_path):
    write_file(tmp_path / "broken.py", "import torch\nclass Model(torch.nn.Module): pass")
    write_file(tmp_path / "right.py", FILE.replace("ROWS", "None"))
    done = command("kernel", "broken.py", "right.py", "--fixed", "x:0", "--grad", cwd=tmp_path)
    assert done.returncode == 2 and "has no ModelNew and no get_inputs" in done.stderr
    assert "right: " in done.stdout and "no finding" in done.stdout.partition("right: ")[2].splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize("what", ["right", "faulty", "passes", "triton"])
def test_the_scores_are_those_of_the_manual(what):
    if what == "triton" and not importlib.util.find_spec("triton"):
        pytest.skip("Triton is not installed")
    done = python(ROOT / "utils/kernel_score.py", what, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
