"""`--skip`, `--layers` and `--huge`."""

import pytest
from support import command, stored_records, write_file

from lowering_tests.run.selection import suite_files

SIMULATOR = """
    from lowering_tests.backends.interpreter import Interpreter

    class Simulator(Interpreter):
        batch_size = 8

        def compile(self, graph, example_inputs):
            assert max(each.numel() for each in example_inputs) <= 4096, "too slow"
            return super().compile(graph, example_inputs)
"""
NARROW = """
    import numpy as np
    from lowering_tests.backends.interpreter import Interpreter
    from lowering_tests.backends.interpreter.registry import KERNELS

    def first_2_31(x):
        result = np.zeros(x.size, x.dtype)
        np.invert(x.ravel()[: 2**31], out=result[: 2**31])
        return result.reshape(x.shape)

    def offset_in_int32(x, dim, index):
        starts = (index * x.shape[1]).astype(np.int32).astype(np.int64) % x.size
        return x.ravel()[np.minimum(starts[:, None] + np.arange(x.shape[1]), x.size - 1)]

    KERNELS["aten::bitwise_not"] = first_2_31
    KERNELS["aten::argmax"] = lambda x, *_: np.argmax(x).astype(np.int32).astype(np.int64)
    KERNELS["aten::index_select"] = offset_in_int32
"""


def test_skipped_cases_are_recorded_and_never_compiled(tmp_path):
    write_file(tmp_path / "chip.py", SIMULATOR)
    words = "run", "--backend", "chip.py:Simulator", "nodes/neg_test.py", "-k", "sizes", "--known", "known.toml"
    write_file(tmp_path / "known.toml", '[[known]]\ntest = "*70001*"\nverdict = "error"\nreason = "slow"\n')
    result = command(*words, "--skip", "Large", "--update-known", "--out", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    records = stored_records(tmp_path / "out")
    assert {(each["verdict"], "large" in each["traits"]) for each in records} == {("skipped", True), ("pass", False)}
    assert "70001" in (tmp_path / "known.toml").read_text()


@pytest.mark.slow
def test_layers_run_only_on_request(tmp_path):
    assert not [file for file in suite_files() if file.parent.name in ("layers", "huge")]
    assert command("run", "--op", "rms_norm", "--quick", "--layers", "--out", "out", cwd=tmp_path).returncode == 0
    layers = [each for each in stored_records(tmp_path / "out") if each["test"].startswith("layers/")]
    assert {each["dtype"] for each in layers} == {"float32", "float16", "bfloat16"}


@pytest.mark.slow
def test_the_interpreter_passes_the_layers(tmp_path):
    result = command("run", "-n", 0, "layers", cwd=tmp_path)
    assert result.returncode == 0, result.stdout[-3000:]


@pytest.mark.slow
def test_huge_cases_catch_a_32_bit_index(tmp_path):
    """It needs 16 GB of memory."""
    write_file(tmp_path / "chip.py", NARROW)
    words = "--backend", "chip.py:Interpreter", "--huge", "-k", "TestPast32Bits and not copy"
    result = command("run", "-n", 0, *words, cwd=tmp_path)
    assert "3 failed, 1 passed" in result.stdout, result.stdout[-3000:]
