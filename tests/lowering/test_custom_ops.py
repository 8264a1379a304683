"""Custom ops, wherever their users define them."""

import pytest
import torch
from support import command, python, records_of, write_file

OP = """
import torch

@torch.library.custom_op("{namespace}::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2

twice.register_fake(torch.empty_like)
"""
BY_LIBRARY = """
import torch

library = torch.library.Library("{namespace}", "FRAGMENT")
library.define("twice(Tensor x) -> Tensor")
library.impl("twice", lambda x: x * 2, "CompositeExplicitAutograd")
"""
BACKEND = """
import os

def run(graph, examples):
    print("compiled in", os.getpid())
    return graph
"""
CHECKS = """
import os
from lowering_tests import check_kernel, session, utils

print("the script runs in", os.getpid())
with session.using("eager.py:run", allow={"fallback"}, captures=("trace",)) as run:
    utils.compare_tracing_methods(lambda x: torch.ops.NAMESPACE.twice(x), torch.ones(3))
print([record.verdict.value for record in run.records])
"""


@pytest.mark.parametrize(
    "how", ["script", *(pytest.param(how, marks=pytest.mark.slow) for how in ("imported", "notebook"))]
)
def test_a_script_is_never_run_again(how, tmp_path):
    write_file(tmp_path / "eager.py", BACKEND)
    text = OP.format(namespace="mine") + CHECKS.replace("NAMESPACE", "mine")
    text += "print(check_kernel(twice, lambda x: x + x, torch.ones(3), seconds=0).ok)\n"
    write_file(tmp_path / "checks.py", text + "open('runs', 'a').write('x')\n")
    arguments = {"script": ["checks.py"], "imported": ["-c", "import checks"], "notebook": ["-c", text]}[how]
    done = python(*arguments, cwd=tmp_path)
    assert done.returncode == 0 and done.stdout.endswith("['fallback']\nTrue\n"), done.stdout + done.stderr
    assert done.stdout.count("the script runs") == 1


@pytest.mark.parametrize("definition", [OP, BY_LIBRARY], ids=["custom_op", "Library"])
def test_an_op_of_a_submodule_reaches_the_worker(definition, tmp_path):
    write_file(tmp_path / "eager.py", BACKEND)
    (tmp_path / "mylib").mkdir()
    write_file(tmp_path / "mylib/__init__.py", "")
    write_file(tmp_path / "mylib/ops.py", definition.format(namespace="mylib"))
    write_file(tmp_path / "checks.py", "import torch, mylib.ops\n" + CHECKS.replace("NAMESPACE", "mylib"))
    done = python("checks.py", cwd=tmp_path)
    script, worker, verdicts = done.stdout.splitlines()
    assert verdicts == "['fallback']" and script.split()[-1] != worker.split()[-1], done.stdout + done.stderr


@torch.library.custom_op("lowering_tests_held::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return x * 2


twice.register_fake(torch.empty_like)


class Holder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.op = twice

    def forward(self, x):
        return self.op(x).sin()


def test_a_module_may_hold_a_custom_op():
    records = records_of(lambda graph, _: graph, Holder(), torch.ones(3), settings={"captures": ("trace", "export")})
    assert [record.verdict for record in records] == ["fallback", "fallback"]


@pytest.mark.parametrize(("reference", "verdict"), [(torch.sin, "pass"), (lambda x: x.cos(), "mismatch")])
def test_a_reference_may_be_a_function(reference, verdict):
    settings = {"captures": ("trace",), "isolation": False}
    [record] = records_of("interpreter", torch.sin, torch.randn(3), reference=reference, settings=settings)
    assert record.verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize(("body", "status"), [("x * 2", 0), ("x * 2 + (x.shape[-1] > 100)", 1)])
def test_new_node_writes_a_kernel_check(body, status, tmp_path):
    write_file(
        tmp_path / "ops.py", OP.format(namespace="mine").replace("x * 2", body) + "def plain(x):\n    return x + x\n"
    )
    done = command("new-node", "mine::twice", "--import", "ops.py", "--reference", "ops.py:plain", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    test = tmp_path / "mine_twice_test.py"
    test.write_text(test.read_text().removesuffix(")\n") + ", fixed={0: 0})")
    done = command("run", test.name, "-n", 0, "--out", "out", cwd=tmp_path)
    assert done.returncode == status, done.stdout + done.stderr
    assert not status or "right up to 100 columns" in done.stdout
