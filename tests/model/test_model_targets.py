"""Every form of target, and the message for each way in which one can be wrong."""

import pytest
import torch
from model_support import Faulty, attention, conv_net, is_a
from support import write_file

from lowering_tests import check_model, cli
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import UsageError

TARGETS = """\
import torch

class Branching(torch.nn.Module):
    def forward(self, x):
        return x.sin() if x.sum() > 0 else x.cos()

def good():
    return torch.nn.Tanh().eval(), (torch.randn(3),)
def raises():
    return open("no such weights")
def bare_module():
    return torch.nn.Tanh()
def swapped():
    return (torch.randn(3),), torch.nn.Tanh()
def keywords_second():
    return torch.nn.Tanh(), {"input": torch.randn(3)}
def branching():
    return Branching(), (torch.randn(3),)
def too_many_inputs():
    return Branching(), (torch.randn(3), 2)
def no_ops():
    return torch.nn.Identity(), (torch.randn(3),)
def on_meta():
    return torch.nn.Linear(3, 3, device="meta"), (torch.randn(3),)
instance = torch.nn.Tanh()
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    write_file(tmp_path / "targets.py", TARGETS)
    write_file(tmp_path / "broken.py", "import torch\nimport no_such_package\n")
    write_file(tmp_path / "text.pt2", "no archive")
    torch.save({}, tmp_path / "weights.pt2")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("targets.py", ["file.py:function"]),
        ("missing.py:good", ["no file missing.py"]),
        ("broken.py:good", ["no_such_package", "broken.py:2"]),
        ("targets.py:god", ["Did you mean good"]),
        ("targets.py:instance", ["is a Tanh, not a function"]),
        ("targets.py:raises", ["FileNotFoundError", "targets.py:10"]),
        ("targets.py:bare_module", ["must return (module, args)", "Tanh", "targets.py:11"]),
        ("targets.py:swapped", ["the module is a tuple of length 1", "targets.py:13"]),
        ("targets.py:keywords_second", ["keyword arguments come third"]),
        ("targets.py:branching", ["cannot be exported", "data-dependent", "targets.py:5: return x.sin()"]),
        ("targets.py:too_many_inputs", ["in eager", "TypeError", "targets.py:4"]),
        ("targets.py:no_ops", ["no op to check"]),
        ("targets.py:on_meta", ["tensors on meta"]),
        ("missing.pt2", ["no file missing.pt2"]),
        ("text.pt2", ["not written by torch.export.save"]),
        ("weights.pt2", ["cannot read weights.pt2"]),
    ],
)
def test_a_bad_target_is_wrong_usage_with_its_cause(folder, capsys, target, words):
    assert cli.main(["model", target, "--no-isolation", "--out", "out"]) == 2
    message = capsys.readouterr().err
    assert all(word in message for word in words) and "Traceback" not in message, message
    assert not (folder / "out").exists()


def test_a_file_or_a_module_with_a_bom_and_crlf(folder, capsys):
    (folder / "saved_on_windows.py").write_text(TARGETS, encoding="utf-8-sig", newline="\r\n")
    for target in ("saved_on_windows.py:good", "saved_on_windows:good"):
        assert cli.main(["model", target, "--no-isolation"]) == 0
        assert "End to end: pass" in capsys.readouterr().out


@pytest.mark.parametrize("functional", [False, True])
def test_a_saved_program_keeps_its_module_paths(tmp_path, functional):
    exported = torch.export.export(*conv_net(2))
    torch.export.save(exported.run_decompositions({}) if functional else exported, tmp_path / "net.pt2")
    report = check_model(tmp_path / "net.pt2", backend=Faulty(is_a("tanh")))
    assert [culprit.modules for culprit in report.culprits] == [["blocks.0"], ["blocks.1"]]
    assert report.culprits[0].calls[0].source.endswith("return torch.tanh(y)") and not report.warnings


def test_a_program_with_keywords_or_dynamic_sizes():
    assert check_model(torch.export.export(*attention()), backend=Interpreter())

    class Flatten(torch.nn.Module):
        def forward(self, x):
            return x.sin().reshape(x.shape[0] * 3)

    exported = torch.export.export(Flatten(), (torch.randn(4, 3),), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    report = check_model(exported, torch.randn(7, 3), backend=Interpreter())
    assert report and report.calls[-1].text == "reshape(float32[7, 3], shape=[21])"
    exported.example_inputs = None
    with pytest.raises(UsageError, match="no example inputs"):
        check_model(exported)


def test_a_program_exported_in_training_mode_is_pointed_out():
    with pytest.warns(UserWarning, match="exported in training mode"):
        check_model(torch.export.export(torch.nn.Dropout(), (torch.randn(9),)), backend=Interpreter())


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_a_module_that_torch_cannot_deep_copy():
    model = torch.nn.utils.weight_norm(torch.nn.Linear(3, 3)).eval()
    weight = model.weight
    report = check_model(model, torch.randn(2, 3), backend=Faulty(is_a("linear")))
    assert [culprit.ops for culprit in report.culprits] == [["aten::linear"]] and model.weight is weight


def test_mistakes_in_the_python_call():
    with pytest.raises(UsageError, match="Choose from pass, mismatch"):
        check_model(*conv_net(1), allow=["fallbacks"])
    with pytest.raises(UsageError, match="the class Tanh, not a torch.nn.Module"):
        check_model(torch.nn.Tanh, torch.randn(3))
