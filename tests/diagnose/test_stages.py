"""Faults that are planted in each stage of a compiler get that stage."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
import torch
import torch.nn.functional as F
from support import command, python, stored_records, traced, write_file

import lowering_tests
from lowering_tests.backends.interpreter import Interpreter

aten = torch.ops.aten


def with_cos_for_sin(graph):
    for node in graph.graph.find_nodes(op="call_function", target=aten.sin.default):
        node.target = aten.cos.default
    graph.recompile()


class Compiler(lowering_tests.Backend):
    """It converts, runs four passes, and hands the rest to the Interpreter. `faults` says which of those are wrong."""

    evaluates = ["convert"]

    def __init__(self, *faults):
        self.faults = faults

    def compile(self, graph, examples):
        if "convert" in self.faults:
            with_cos_for_sin(graph)
        self.converted, self.fired = Interpreter().compile(graph, examples), []
        for name in ("fold", "fuse", "fuse_again", "plan"):
            has_work = name != "fuse_again" or "fuse" not in self.fired
            if has_work and name not in self.disabled_passes:
                self.fired.append(name)
                if name in self.faults:
                    with_cos_for_sin(graph)
        run = Interpreter().compile(graph, examples)
        return (lambda *inputs: [each + 1 for each in run(*inputs)]) if "run" in self.faults else run

    def evaluate(self, stage, graph, compiled):
        return (lambda x: [x * 7]) if "evaluator" in self.faults else self.converted

    def passes(self, graph, compiled):
        return self.fired

    def workaround(self, passes):
        return f"compile(without={list(passes)})"


@pytest.mark.parametrize(
    ("faults", "stage", "passes"),
    [
        (["convert"], "convert", []),
        (["fuse"], "optimize", ["fuse"]),
        (["fuse", "fuse_again"], "optimize", ["fuse", "fuse_again"]),
        (["run"], "run", []),
        # An evaluator that is wrong in a way of its own shows nothing.
        (["run", "evaluator"], None, []),
        (["convert", "evaluator"], None, []),
    ],
)
def test_a_planted_fault_gets_its_stage_and_its_passes(faults, stage, passes):
    record = traced(Compiler(*faults), torch.sin, torch.randn(9))
    assert (record.verdict, record.stage, record.passes) == ("mismatch", stage, passes)
    assert record.workaround == (f"compile(without={passes})" if passes else None)


def test_a_backend_that_offers_no_stages_gets_none():
    assert traced(lambda graph, examples: lambda x: [x + 1], torch.sin, torch.randn(9)).stage is None


class Norm(torch.nn.Module):
    """Its means drop their axis."""

    def __init__(self):
        super().__init__()
        self.weight, self.bias = torch.nn.Parameter(torch.randn(4)), torch.nn.Parameter(torch.randn(4))

    def forward(self, x):
        centred = x - x.mean(-1)
        return centred / torch.sqrt(centred.pow(2).mean(-1) + 1e-5) * self.weight + self.bias


@pytest.mark.vendor
def test_onnxruntime_tells_its_stages_apart():
    def staged(module, x):
        record = traced("onnxruntime", module, x, isolation=False)
        return record.stage, record.passes

    assert staged(lambda x: F.avg_pool2d(x, 2, divisor_override=3), torch.randn(1, 1, 4, 4)) == ("convert", [])
    assert staged(lambda x: x.clamp(max=0.5).clamp(min=0.75), torch.randn(4)) == ("convert", ["onnxscript.optimizer"])
    assert staged(Norm(), torch.randn(4, 4, 4)) == ("optimize", ["LayerNormFusionL1", "SimplifiedLayerNormFusion"])
    assert staged(lambda x: x.amax(1), torch.tensor([[1.0, torch.nan, 2.0]] * 3)) == ("run", [])
    assert staged(lambda x: x.as_strided((1, 3), (1, 1)), torch.randn(2, 2).t()) == ("convert", [])


@pytest.mark.vendor
def test_a_models_workaround_is_tried_on_the_whole_model():
    model = torch.nn.Sequential(torch.nn.Tanh(), Norm())
    report = lowering_tests.check_model(model, (torch.randn(4, 4, 4),), backend="onnxruntime")
    assert report.culprits[0].stage == "optimize"
    assert any("disabled_optimizers" in note and "LayerNormFusion" in note for note in report.notes), report


@pytest.mark.slow
@pytest.mark.vendor
def test_a_pass_that_is_planted_in_inductor_is_named():
    def planted(graph):
        for node in graph.find_nodes(op="call_function", target=aten.sin.default):
            node.target = aten.cos.default

    with torch._inductor.config.patch(post_grad_custom_post_pass=planted):
        record = traced("inductor", torch.sin, torch.randn(9))
    assert (record.stage, record.passes) == ("optimize", ["post_grad_custom_post_pass"])
    assert record.workaround == "torch.compile(..., options={'post_grad_custom_post_pass': None})"


ADAPTER = """
import numpy as np
import torch

import lowering_tests

class Mine(lowering_tests.Backend):
    default_options = {"token": ""}

    def compile(self, graph, examples):
        open("compiles", "a").write("x")
        print("lowering with", self.options["token"])
        self.text = str(graph.graph)
        return lambda x: [torch.from_numpy(FACTOR * np.sin(x.numpy()))]

    def files(self):
        return {"../graph.ir": self.text}
"""
TEST = """
import torch
from lowering_tests import utils

class TestSin(utils.LoweringTestCase):
    @utils.each(plain=lambda: torch.randn(30))
    def test(self, x):
        utils.compare_traced(torch.sin, x, calls=2)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_file(folder / "adapter.py", ADAPTER.replace("FACTOR", "2"))
    write_file(folder / "sin_test.py", TEST)
    words = "--backend-option", "token=hunter2-secret", "--out", "out", "--junitxml", "junit.xml"
    assert command("run", "sin_test.py", "--backend", "adapter.py:Mine", *words, cwd=folder).returncode == 1
    return folder


def test_a_failure_keeps_what_its_compile_printed_and_the_adapters_files(project):
    [record] = stored_records(project / "out")
    log, ir = ((project / "out" / path).read_text() for path in record["files"])
    assert "lowering with" in log and "hunter2" not in log and "aten.sin" in ir
    assert all(path.startswith("compiles/") and "attachments" not in record for path in record["files"])
    assert json.loads(command("triage", "out", "--json", cwd=project).stdout)["findings"][0]["stage"] is None


def test_junit_names_the_file_of_the_test(project):
    assert [each.get("file") for each in ElementTree.parse(project / "junit.xml").iter("testcase")] == ["sin_test.py"]


def test_a_reproducer_takes_the_adapter_beside_it(project, tmp_path):
    script = project / "out" / stored_records(project / "out")[0]["repro"]
    environment = dict.fromkeys(re.findall(r'environ\["(\w+)"\]', script.read_text()), "x")
    assert str(project) not in script.read_text()
    assert "AssertionError" in python(script, cwd=tmp_path, env=environment).stderr
    write_file(tmp_path / "adapter.py", ADAPTER.replace("FACTOR", "1"))
    done = python(shutil.copy(script, tmp_path), cwd=project, env=environment)
    assert done.returncode == 0, done.stderr


def test_no_diagnosis_takes_one_compile(project, tmp_path):
    words = "--backend", f"{project}/adapter.py:Mine", "--no-diagnosis", "--out", "out"
    assert command("run", project / "sin_test.py", *words, cwd=tmp_path).returncode == 1
    [record] = stored_records(tmp_path / "out")
    assert (tmp_path / "compiles").read_text() == "x"
    assert record["repro"] and not (record["cause"] or record["stage"] or record["shrunk"])
