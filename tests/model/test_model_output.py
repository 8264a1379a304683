"""The run folder of a model check: records, generated tests and the HTML view."""

import json

import pytest
import torch
from model_support import WRONG_TANH, Faulty, attention, capped, conv_net, follows, has_weight, is_a
from support import ROOT, command, stored_header, stored_records, write_file
from torch import nn

from lowering_tests import check_model, cli, session
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import CheckFailed
from lowering_tests.model import stand_ins

SUPPORT = ROOT / "tests/support/model_support.py"
MARKUP = '<img src=x onerror=alert(1)>"""\nraise SystemExit'


def failing_tests(folder, backend):
    """Runs the generated files in this process, and returns the ids of the tests that fail."""
    failed = []
    with session.using(backend, captures=("trace",)):
        for file in sorted((folder / "nodes").glob("*_test.py")):
            names = {"__file__": str(file), "__name__": file.stem}
            exec(compile(file.read_bytes(), file, "exec"), names)
            [suite] = [value for name, value in names.items() if name.startswith("Test")]
            for name in [name for name in vars(suite) if name.startswith("test_")]:
                try:
                    getattr(suite(name), name)()
                except CheckFailed:
                    failed.append(f"nodes/{file.name}::{suite.__name__}::{name}")
    return failed


def saved_tensors(folder):
    return [tensor for file in folder.rglob("*.pt") for tensor in torch.load(file).values()]


@pytest.mark.slow
def test_the_command_from_model_to_generated_tests(tmp_path):
    backend = ["--backend", f"{SUPPORT}:WRONG_TANH"]
    done = command("model", f"{SUPPORT}:conv_net", *backend, "--out", "out", cwd=tmp_path)
    assert done.returncode == 1 and "Culprit: aten::tanh: mismatch" in done.stdout, done.stderr
    assert "also in blocks.1, blocks.2" in done.stdout and stored_header(tmp_path / "out")["complete"]
    failed = [record for record in stored_records(tmp_path / "out") if record["verdict"] != "pass"]
    assert [record["ops"] for record in failed] == [["aten::tanh"]] * 4 and failed[0]["test"] == "model::end_to_end"
    assert (tmp_path / "out" / failed[1]["repro"]).is_file()

    assert command("run", "out/nodes", *backend, "-n", 0, "--out", "again", cwd=tmp_path).returncode == 1
    records = [record for record in stored_records(tmp_path / "again") if record["verdict"] != "skipped"]
    assert len({record["test"] for record in records}) == 7
    assert {record["test"] for record in records if record["verdict"] != "pass"} == {
        "out/nodes/tanh_test.py::TestTanh::test_call_1_culprit"
    }


def test_a_crash_costs_one_op(tmp_path):
    report = check_model(*conv_net(1), backend=f"{SUPPORT}:CRASHES_ON_MEAN")
    assert report.verdict == "crash" and [(each.ops, each.verdict) for each in report.culprits] == [
        (["aten::mean"], "crash")
    ]
    assert [call.op for call in report.calls if call.verdict != "pass"] == ["aten::mean"]


def test_a_right_backend_passes_every_generated_test_and_gets_no_data(tmp_path):
    report = check_model(*attention(), backend=Interpreter(), out=tmp_path)
    names = {file.name for file in (tmp_path / "nodes").iterdir()}
    assert names == {f"{op.removeprefix('aten::')}_test.py" for op in report.ops}
    assert failing_tests(tmp_path, Interpreter()) == []
    assert failing_tests(tmp_path, Faulty(is_a("linear"))) == ["nodes/linear_test.py::TestLinear::test_call_1"]


def test_a_culprit_keeps_no_weight_that_it_does_not_need(tmp_path):
    model, inputs = conv_net()
    backend = Faulty(is_a("linear"))
    [culprit] = check_model(model, inputs, backend=backend, out=tmp_path).culprits
    assert failing_tests(tmp_path, backend) == [culprit.test]
    assert not any(torch.equal(tensor, model.head.weight) for tensor in saved_tensors(tmp_path))


def test_a_culprit_keeps_the_weight_that_it_needs(tmp_path):
    model, inputs = conv_net()
    backend = Faulty(has_weight(model.blocks[2].conv.weight))
    [culprit] = check_model(model, inputs, backend=backend, out=tmp_path).culprits
    assert failing_tests(tmp_path, backend) == [culprit.test] and failing_tests(tmp_path, Interpreter()) == []


def test_a_culprit_keeps_the_one_value_that_it_needs(tmp_path):
    x = torch.rand(999).index_fill(0, torch.tensor(500), 51.0)
    backend = Faulty(is_a("relu"), fault=capped)
    [culprit] = check_model(nn.ReLU().eval(), x, backend=backend, out=tmp_path).culprits
    assert failing_tests(tmp_path, backend) == [culprit.test] and torch.equal(*saved_tensors(tmp_path), x)


def test_a_fused_pair_gets_a_test_of_its_own(tmp_path):
    backend = Faulty(follows("relu", "conv2d"))
    report = check_model(*conv_net(2), backend=backend, out=tmp_path)
    test = "nodes/conv2d_relu_test.py::TestConv2dRelu::test_call_1_culprit"
    assert failing_tests(tmp_path, backend) == [test] and [each.test for each in report.culprits] == [test] * 2


def test_a_second_run_replaces_the_first_and_spares_the_users_files(tmp_path):
    check_model(*conv_net(1), backend=WRONG_TANH, out=tmp_path)
    write_file(tmp_path / "nodes/notes.txt", "mine")
    check_model(nn.ReLU().eval(), torch.randn(3), backend=Interpreter(), out=tmp_path)
    assert sorted(file.name for file in (tmp_path / "nodes").iterdir()) == ["notes.txt", "relu_test.py"]
    assert json.loads((tmp_path / "model.json").read_text())["ok"] is True


def test_the_page_shows_the_model_and_a_modules_name_stays_text(tmp_path):
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh())
    report = check_model(model.eval(), torch.randn(3), backend=WRONG_TANH, out=tmp_path / "run")
    stored = json.loads((tmp_path / "run/model.json").read_text())
    stored["culprits"][0]["calls"][0]["module"] = MARKUP
    (tmp_path / "run/model.json").write_text(json.dumps(stored))
    cli.main(["report", str(tmp_path / "run"), "--html", str(tmp_path / "page.html")])
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "aten::tanh: mismatch" in page and report.culprits[0].test in page
    assert "&lt;img src=x" in page and "<img" not in page


def test_a_modules_name_stays_text_in_a_generated_test(tmp_path):
    model = nn.Sequential()
    model.add_module("a # '''\u2028é", nn.Tanh())
    assert check_model(model.eval(), torch.randn(3), backend=Interpreter(), out=tmp_path)
    assert failing_tests(tmp_path, Interpreter()) == []


@pytest.mark.parametrize(
    "real",
    [
        torch.rand(4, 6).t() + 1e-9,
        torch.rand(3, 1).expand(3, 5),
        torch.zeros(4, 4).fill_diagonal_(torch.finfo(torch.float32).min),
        torch.tensor([-65504.0, 1.0, torch.inf]).half(),
        torch.randint(-100, 100, (5, 8), dtype=torch.int8)[:, ::2],
        torch.ones(4, 4).tril().bool(),
        torch.zeros(0, 3),
    ],
)
def test_a_stand_in_has_the_layout_and_the_range_of_the_real_tensor(real):
    made = stand_ins.recipe(real)()
    assert (made.shape, made.stride(), made.dtype) == (real.shape, real.stride(), real.dtype) and made.isfinite().all()
    if real.dtype == torch.bool:
        assert made.sum() == real.sum() and made.any(-1).all()
    elif real.numel():
        low, high = real[real.isfinite()].double().aminmax()
        assert low - 0.05 * low.abs() <= made.min() and made.max() <= high + 0.05 * high.abs()


def test_a_custom_op_of_the_target_reaches_the_backends_process(tmp_path):
    source = """
        import torch

        @torch.library.custom_op("model_test::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return x * 2

        twice.register_fake(torch.empty_like)

        class Model(torch.nn.Module):
            def forward(self, x):
                return twice(x.sin()).cos()

        def target():
            return Model().eval(), (torch.randn(5),)
    """
    report = check_model(f"{write_file(tmp_path / 'custom.py', source)}:target", backend="interpreter")
    assert [call.verdict for call in report.calls] == ["pass", "unsupported", "pass"]
    assert (report.verdict, report.groups) == ("fallback", 2)
