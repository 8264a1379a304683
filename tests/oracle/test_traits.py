"""What a chip lacks is said once."""

import pytest
import torch
import torch.nn.functional as F
from support import command, stored_records, traced, write_file

from lowering_tests.backends.interpreter import Interpreter


@pytest.mark.parametrize(
    ("function", "inputs", "traits"),
    [
        (lambda x: x.argmax(), [torch.randn(3)], ["int64"]),
        (lambda x: x.max(0).values, [torch.randn(3)], ["int64"]),
        (torch.neg, [torch.arange(3).int()], []),
        (F.linear, [torch.randn(2, 3), torch.randn(4, 3)], ["weights_as_inputs"]),
        (lambda x, w: F.conv1d(x, w * 2), [torch.randn(1, 1, 3), torch.randn(1, 1, 2)], ["weights_as_inputs"]),
        (torch.nn.Linear(3, 4), [torch.randn(2, 3)], []),
        (torch.lerp, [torch.randn(3), torch.randn(3), torch.rand(3)], []),
        (torch.neg, [torch.tensor([1, 2, 3e-5]).half()], ["subnormal"]),
        (torch.square, [torch.tensor([1, 2, 4e-3]).half()], ["subnormal"]),
        (torch.neg, [torch.ones(1024)], ["large"]),
    ],
)
def test_traits(function, inputs, traits):
    assert traced(Interpreter, function, *inputs).traits == traits


def test_one_waiver_excuses_a_chip_without_int64_and_no_lost_op(tmp_path):
    write_file(
        tmp_path / "chip.py",
        """
        import torch
        from lowering_tests import Unsupported
        from lowering_tests.backends.interpreter import Interpreter

        class Chip(Interpreter):
            def compile(self, graph, example_inputs):
                values = torch.utils._pytree.tree_leaves([node.meta.get("val") for node in graph.graph.nodes])
                if any(getattr(each, "dtype", None) == torch.int64 for each in values) or "sigmoid" in graph.code:
                    raise Unsupported("not on this chip")
                return super().compile(graph, example_inputs)
        """,
    )
    files = [f"nodes/{op}_test.py" for op in ("argmax", "gather", "sum", "sigmoid")]
    words = "--backend", "chip.py:Chip", "--waive", "int64", "--capture", "trace", "-k", "not sizes", "--out", "out"
    assert command("run", *files, *words, cwd=tmp_path).returncode == 1
    failures = [each for each in stored_records(tmp_path / "out") if each["verdict"] == "unsupported"]
    assert {each["ops"][0] for each in failures if not each["waived"]} == {"aten::sigmoid"}
    assert sum(each["waived"] for each in failures) > 50
