"""The built-in suite as a whole."""

import ast

import pytest
from support import command, needs_the_proven_torch, stored_records

from lowering_tests.graph.schema import core_overloads
from lowering_tests.run.selection import suite_files


def proven_overloads(records):
    return {
        overload
        for record in records
        if record["verdict"] == "pass" and record["kind"] == "values"
        for places in record["overloads"].values()
        for overload, place in places.items()
        if place == "lowered"
    }


@needs_the_proven_torch
@pytest.mark.slow
def test_the_interpreter_passes_and_proves_every_core_overload(tmp_path):
    """The whole default suite, as `make run` runs it."""
    result = command("run", "-n", 0, "--out", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stdout[-5000:]
    records = stored_records(tmp_path / "out")
    assert {record["tolerance"] for record in records} == {"derived"}
    core = set(core_overloads())
    assert len(core) >= 193
    assert core - proven_overloads(records) == set()


@needs_the_proven_torch
def test_the_interpreter_passes_a_slice_of_the_suite(tmp_path):
    result = command("run", "-n", 0, "--shard", "1/20", cwd=tmp_path)
    assert result.returncode == 0, result.stdout[-5000:]


def test_no_file_passes_a_tolerance_or_names_a_backend():
    for file in suite_files():
        keywords = {node.arg or "" for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.keyword)}
        assert not [name for name in keywords if name.endswith(("atol", "rtol", "for_backends"))], file.name
