import pytest
import torch
from support import command, write_file

from lowering_tests.errors import UsageError
from lowering_tests.fuzz import changes
from lowering_tests.fuzz.like import NearMisses, block_of

FILE = """
import torch

aten = torch.ops.aten

class Norm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.rand(96) + 0.5)

    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5) * self.weight

def block():
    return Norm(), (torch.randn(2, 50, 96),)

def any_small_eps(graph, examples):
    for node in graph.graph.find_nodes(op="call_function", target=aten.add.Tensor):
        is_under_a_root = all(each.target == aten.rsqrt.default for each in node.users)
        if isinstance(eps := node.args[1], float) and 0 < eps < 2e-5 and is_under_a_root:
            node.args = node.args[0], 1e-5
    graph.recompile()
    return graph

def never_fires(graph, examples):
    return graph
"""


@pytest.mark.slow
def test_a_pass_that_takes_any_small_eps_is_caught(tmp_path):
    write_file(tmp_path / "mine.py", FILE)
    words = "fuzz", "--like", "mine.py:block", "--graphs", 120, "-n", 0
    done = command(*words, "--backend", "mine.py:any_small_eps", cwd=tmp_path)
    assert done.returncode == 1 and "rsqrt" in done.stdout and "changed none" not in done.stdout, (
        done.stdout + done.stderr
    )


def test_a_pass_that_never_fires_is_told_so(tmp_path):
    write_file(tmp_path / "mine.py", FILE)
    done = command("fuzz", "--like", "mine.py:block", "--graphs", 40, "--backend", "mine.py:never_fires", cwd=tmp_path)
    assert "changed none of the graphs" in done.stdout, done.stdout + done.stderr


def test_a_graph_depends_on_its_number_alone(tmp_path):
    write_file(tmp_path / "mine.py", FILE)
    block = block_of(f"{tmp_path}/mine.py:block")
    forwards, backwards = NearMisses(0, block), NearMisses(0, block)
    graphs = [forwards[number] for number in range(60)]
    for number in (59, 17, 0):
        assert backwards[number].program.same_as(graphs[number].program)
        assert torch.equal(backwards[number].input_sets[0][0], graphs[number].input_sets[0][0])
    assert graphs[0].program.same_as(block.program)
    assert any("grown" in graph.origin[-1] for graph in graphs)


def test_constants_get_the_neighbours_of_real_models():
    assert {1e-6, 1e-12} <= set(changes.other_values("other", 1e-5)) & set(changes.other_values("eps", 1e-5))
    assert {-1e4, -torch.inf} <= set(changes.other_values("value", -1e9))


def test_a_block_that_does_not_load_is_one_message(tmp_path):
    with pytest.raises(UsageError, match="there is no file"):
        block_of(f"{tmp_path}/absent.py:block")
