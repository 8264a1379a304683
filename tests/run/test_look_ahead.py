"""A user's tests share compiles only if their file allows it, and are judged by what their real run asks."""

import pytest
from support import command, stored_records, write_file

BACKEND = """
    import numpy as np
    import torch
    from lowering_tests.backends.interpreter import Interpreter

    class Counting(Interpreter):
        batch_size = 16

        def compile(self, graph, example_inputs):
            print("compile", file=open("compiles.txt", "a"))
            for node in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.sub.Tensor):
                node.target = torch.ops.aten.add.Tensor
            return super().compile(graph, example_inputs)
"""
TESTS = """
    import pytest
    import torch
    from lowering_tests import utils

    {marker}

    def check(function):
        print("body", file=open("bodies.txt", "a"))
        utils.compare_tracing_methods(function, torch.randn(5))

    @pytest.mark.parametrize("op", [torch.sin, torch.cos])
    def test_function(op):
        check(op)

    class TestCase(utils.LoweringTestCase):
        def test_method(self):
            check(torch.tanh)

    @pytest.mark.skipif(True, reason="it must never run")
    def test_skipped():
        check(torch.exp)
"""
MARKER = "pytestmark = pytest.mark.lowering_may_run_twice"


def run(folder, tests):
    write_file(folder / "counting.py", BACKEND)
    words = "--backend=counting.py:Counting", "--capture=trace", "--no-isolation", "--no-diagnosis", "--out=out"
    done = command("run", write_file(folder / "own_test.py", tests), *words, "-n0", cwd=folder)
    assert "UnknownMark" not in done.stdout
    return [record["verdict"] for record in stored_records(folder / "out")]


@pytest.mark.parametrize(("marker", "bodies", "compiles"), [("", 3, 3), (MARKER, 6, 1)], ids=["plain", "marked"])
def test_bodies_run_twice_and_share_a_compile_only_with_the_marker(marker, bodies, compiles, tmp_path):
    assert run(tmp_path, TESTS.format(marker=marker)) == ["pass", "pass", "pass", "skipped"]
    counts = [len((tmp_path / name).read_text().split()) for name in ("bodies.txt", "compiles.txt")]
    assert counts == [bodies, compiles]


def test_a_call_that_a_fixture_changes_is_not_judged_by_its_early_run(tmp_path):
    tests = f"""
        import pytest
        import torch
        from lowering_tests import utils

        {MARKER}
        negated = lambda x, y: x + -y

        @pytest.fixture(autouse=True)
        def subtracts(monkeypatch):
            monkeypatch.setitem(globals(), "negated", lambda x, y: x - y)

        @pytest.mark.parametrize("size", [3, 4])
        def test_difference(size):
            utils.compare_tracing_methods(negated, torch.randn(size), torch.randn(size))
    """
    assert run(tmp_path, tests) == ["mismatch", "mismatch"]


def test_a_body_may_change_its_tensors_between_calls(tmp_path):
    tests = f"""
        import pytest
        import torch
        from lowering_tests import utils

        {MARKER}
        SHARED = torch.ones(3)

        def test_own_and_shared():
            x = torch.zeros(3)
            utils.compare_tracing_methods(torch.mul, torch.ones(3), x)
            utils.compare_tracing_methods(torch.exp, SHARED.add_(1))
            utils.compare_tracing_methods(torch.mul, torch.ones(3), x.add_(1))
    """
    assert run(tmp_path, tests) == ["pass"] * 3
