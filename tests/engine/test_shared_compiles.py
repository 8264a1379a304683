"""A wrong result fails the run, also if only a shared compile shows it."""

from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from support import Altered, command, python, stored_records, write_file

from lowering_tests import Unsupported, check_model, cli
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.capture import Subject, capture
from lowering_tests.engine.case import Calls, Case
from lowering_tests.engine.check import Engine
from lowering_tests.engine.settings import Settings

SIN_AND_COS = ["nodes/sin_test.py", "nodes/cos_test.py", "--quick", "--capture", "trace", "--no-isolation"]


class WrongWhenShared(Interpreter):
    batch_size = 16

    def compile(self, graph, example_inputs):
        return (self.shared if self.is_shared(graph) else self.alone)(graph, example_inputs)

    def is_shared(self, graph):
        return len(graph.graph.find_nodes(op="placeholder")) > 1

    def shared(self, graph, example_inputs):
        return Altered(lambda array: np.asarray(np.ones_like(array) * 77)).compile(graph, example_inputs)

    def alone(self, graph, example_inputs):
        return Interpreter().compile(graph, example_inputs)


class KnowsABatchByItsNames(WrongWhenShared):
    def is_shared(self, graph):
        return "case" in str(graph.graph)


class DeclinesAlone(WrongWhenShared):
    def alone(self, graph, example_inputs):
        raise Unsupported("too small")


class SlightlyWrongAlone(WrongWhenShared):
    def alone(self, graph, example_inputs):
        return Altered(lambda array: array + 0.001).compile(graph, example_inputs)


class ThenRaises(WrongWhenShared):
    def shared(self, graph, example_inputs):
        runs = [super().shared(graph, example_inputs)]
        return lambda *inputs: runs.pop()(*inputs)


class SplitsTheGraph(KnowsABatchByItsNames):
    def supports(self, node):
        return node.target is not torch.ops.aten.tan.default


class FallsBack(WrongWhenShared):
    def shared(self, graph, example_inputs):
        run = super().shared(graph, example_inputs)
        return lambda *inputs: (inputs[0].erf(), run(*inputs))[1]


class LosesAnOutput(WrongWhenShared):
    def shared(self, graph, example_inputs):
        run = self.alone(graph, example_inputs)
        return lambda *inputs: run(*inputs)[1:]


class WrongOnTheThirdCall(Interpreter):
    def compile(self, graph, example_inputs):
        right, wrong = (each.compile(graph, example_inputs) for each in (Interpreter(), Altered(np.negative)))
        runs = iter([right, right, wrong, right])
        return lambda *inputs: next(runs)(*inputs)


class WrongOnce(Interpreter):
    batch_size, compiles = 1, 0

    def compile(self, graph, example_inputs):
        self.compiles += 1
        return (Altered(lambda array: np.asarray(array + 77)) if self.compiles == 1 else Interpreter()).compile(
            graph, example_inputs
        )


class AlwaysWrong(WrongWhenShared):
    alone = WrongWhenShared.shared


def checked_together(backend, ops=(torch.sin, torch.tan, torch.cos), joins_identical=False):
    x, engine = torch.linspace(-1, 1, 5), Engine(Settings(backend))
    cases = [Case(capture(Subject.of(op, (x,)), "export"), Calls([[x]])) for op in ops]
    return {
        str(result.verdict) for result in engine.check_together(cases, joins_identical)
    }, engine.take_shared_faults()


@pytest.mark.parametrize(
    ("backend", "alone", "faults"),
    [
        (WrongWhenShared, {"pass"}, 3),
        (DeclinesAlone, {"unsupported"}, 3),
        (SlightlyWrongAlone, {"mismatch"}, 3),
        (ThenRaises, {"pass"}, 3),
        (SplitsTheGraph, {"pass", "fallback"}, 2),
        (FallsBack, {"pass"}, 3),
        (LosesAnOutput, {"pass"}, 1),
        (AlwaysWrong, {"mismatch"}, 0),
    ],
)
def test_no_wrong_result_is_lost_whatever_becomes_of_its_batch(backend, alone, faults):
    verdicts, found = checked_together(backend)
    assert (verdicts, len(found)) == (alone, faults)


def test_nor_among_cases_that_take_turns_until_a_later_one_raises():
    verdicts, faults = checked_together(WrongOnTheThirdCall, [torch.sin] * 3, joins_identical=True)
    assert (verdicts, [fault.part.first_call for fault in faults]) == ({"pass"}, [2])


def run(folder, *words):
    return command("run", *SIN_AND_COS, "--backend", f"{__file__}:WrongWhenShared", *words, cwd=folder)


def test_it_fails_the_run_and_each_gate_and_can_be_replayed(tmp_path):
    done = run(tmp_path, "--out", "out", "--junitxml", "junit.xml", "-n", 0)
    assert done.returncode == 1 and "only in a compile that it shares" in done.stdout
    assert "reproduce: python out/repro" in ElementTree.parse(tmp_path / "junit.xml").find(".//failure").text
    records = stored_records(tmp_path / "out")
    assert {(each["kind"], each["verdict"]) for each in records} == {("values", "pass"), ("shared_compile", "mismatch")}
    shared = [each for each in records if each["kind"] == "shared_compile"][-1]
    assert set(shared["batch"]) == {each["test"] for each in records if each["kind"] == "values"}
    assert "AssertionError" in python(tmp_path / "out" / shared["repro"], cwd=tmp_path).stderr

    out, ops = str(tmp_path / "out"), str(write_file(tmp_path / "ops.txt", "sin"))
    assert cli.main(["coverage", out, "--require", ops]) == 1
    assert run(tmp_path, "--no-shortcuts", "--out", "single").returncode == 0
    single = str(tmp_path / "single")
    assert [cli.main(["diff", *pair]) for pair in ((single, out), (out, out), (out, single))] == [1, 0, 0]


@pytest.mark.slow
def test_it_fails_under_plain_pytest_with_workers(tmp_path):
    words = (
        "--pyargs",
        "lowering_tests.nodes.sin_test",
        "-k",
        "ordinary",
        "--lowering-capture=trace",
        "--no-isolation",
        "-n",
        1,
    )
    plugins = "--disable-plugin-autoload", "-p", "xdist.plugin", "-p", "lowering_tests.plugin"
    more = "--dtype=float32", "--dtype=float16", f"--backend={__file__}:WrongWhenShared"
    done = python("-m", "pytest", *plugins, *words, *more, cwd=tmp_path)
    assert done.returncode == 1 and "that was in one compile with 1 other case" in done.stdout


@pytest.mark.slow
def test_an_update_writes_the_entry_that_excuses_it(tmp_path):
    assert run(tmp_path, "--known", "known.toml", "--update-known").returncode == 0
    assert 'op = ["aten::cos", "aten::sin"]\nkind = "shared_compile"' in (tmp_path / "known.toml").read_text()
    assert run(tmp_path, "--known", "known.toml").returncode == 0


def test_an_ordinary_entry_does_not_excuse_it(tmp_path):
    entry = '[[known]]\nop = ["sin", "cos"]\nverdict = "mismatch"\nstrict = false\nreason = "another bug"'
    assert run(tmp_path, "--known", write_file(tmp_path / "known.toml", entry)).returncode == 1


def test_it_fails_the_fuzzer(tmp_path, capsys):
    words = ["fuzz", "--graphs", "4", "-n", "0", "--no-isolation", "--backend", f"{__file__}:KnowsABatchByItsNames"]
    known = ["--known", str(tmp_path / "known.toml")]
    assert cli.main(words) == 1 and "only in a compile that it shares" in capsys.readouterr().out
    assert cli.main([*words, *known, "--update-known"]) == cli.main([*words, *known]) == 0


@pytest.mark.parametrize("words", ["fuzz --graphs 2 --op sin -n 0", "scan nodes/sum_test.py --examples 2"])
def test_a_wrong_result_that_never_recurs_fails_a_search(words, tmp_path):
    more = ["--no-isolation", "--backend", f"{__file__}:WrongOnce", "--out", str(tmp_path)]
    assert cli.main([*words.split(), *more]) == 1
    assert [each["verdict"] for each in stored_records(tmp_path) if each["verdict"] != "pass"] == ["mismatch"]


def test_it_fails_a_model_unless_it_is_allowed():
    model, inputs = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Sigmoid()).eval(), (torch.randn(5),)
    report = check_model(model, inputs, backend=WrongWhenShared())
    assert report.verdict == "pass" and not report and "[shared compile]" in str(report)
    assert check_model(model, inputs, backend=WrongWhenShared(), allow="mismatch")
