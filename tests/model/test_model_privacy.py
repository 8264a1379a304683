"""A model's own data goes into `private/` and nowhere else, and only where stand-ins do not fail too."""

import base64
import json
import re
import shutil
import zlib

import pytest
import torch
from model_support import Faulty, has_weight
from support import RELEASED, ROOT, command, python, stored_header, stored_records, unpacked_page
from torch import nn

from lowering_tests import check_model, cli
from lowering_tests.backends.interpreter import Interpreter

SUPPORT = ROOT / "tests/support/model_support.py"


def shows(content, tensor):
    """Whether more than the one element that a message may quote is there: as text, as bytes, or packed."""
    packed = b"".join(zlib.decompress(base64.b64decode(each)) for each in re.findall(rb'unpack\("(eJ[^"]+)"', content))
    elements = tensor.detach().flatten().numpy()[:20]
    return elements[:4].tobytes() in content + packed or sum(str(each).encode() in content for each in elements) > 2


def places_of(tensor, folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).parts[0] for path in files if shows(path.read_bytes(), tensor)}


def page_of(folder):
    page = folder.with_suffix(".html")
    assert cli.main(["report", str(folder), "--html", str(page)]) == 0
    return unpacked_page(page).encode()


def test_nothing_is_kept_where_stand_ins_fail_too(tmp_path):
    model, x, out = nn.Sequential(nn.Linear(40, 30), nn.Tanh()).eval(), torch.randn(1, 40), tmp_path / "out"
    check_model(model, x, backend=f"{SUPPORT}:WRONG_TANH", out=out)
    assert not (out / "private").exists() and not places_of(model[0](x), out)
    [script] = (out / "repro").iterdir()
    assert "AssertionError" in python(script, cwd=tmp_path).stderr and b"torch.nn.Module" in page_of(out)


def test_weights_that_the_failure_needs_are_private_and_in_no_page(tmp_path):
    model, out = nn.Linear(40, 30).eval(), tmp_path / "out"
    check_model(model, torch.randn(2, 40), backend=Faulty(has_weight(model.weight)), out=out)
    assert not shows(page_of(out), model.weight) and places_of(model.weight, out) == {"private"}


@pytest.mark.slow
def test_a_run_of_the_generated_tests_keeps_their_data_private(tmp_path):
    x, backend = torch.rand(99).index_fill(0, torch.tensor(50), 51.0), f"{SUPPORT}:CAPPED_RELU"
    check_model(nn.ReLU().eval(), x, backend=backend, out=tmp_path / "out")
    words = "run", "out/nodes", "--backend", backend, "--capture", "trace", "--no-isolation", "--out", "again"
    assert command(*words, cwd=tmp_path).returncode == 1
    [record] = stored_records(tmp_path / "again")
    assert record["repro"].startswith("private/") and not (tmp_path / "again/repro").exists()
    assert b"torch.nn.Module" not in page_of(tmp_path / "again")


def test_token_ids_are_not_written_out(tmp_path):
    ids = torch.tensor([[10177, 20543, 31337, 40961]])
    assert check_model(nn.Embedding(50000, 2).eval(), ids, backend=Interpreter(), out=tmp_path)
    text = (tmp_path / "nodes/embedding_test.py").read_text()
    assert "order=1" in text and not any(str(each) in text for each in ids[0].tolist())


@pytest.mark.vendor
def test_int8_scales_have_two_digits(tmp_path):
    check_model(nn.Linear(8, 8).eval(), torch.randn(4, 8), backend=Interpreter(), quantize=True, out=tmp_path)
    calls = json.loads((tmp_path / "model.json").read_text())["calls"]
    texts = [*(call["text"] for call in calls), *(path.read_text() for path in (tmp_path / "nodes").glob("*.py"))]
    assert "scale=" in "".join(texts) and not re.search(r"[1-9]\d{5}", "".join(texts))


@pytest.mark.vendor
def test_a_test_that_needs_the_exact_scales_is_private_itself(tmp_path):
    def has_an_exact_scale(node):
        scales = [each.args[1] for each in node.all_input_nodes if "dequantize_per_tensor" in str(each.target)]
        return "linear" in str(node.target) and any(scale != float(f"{scale:.2g}") for scale in scales)

    backend = Faulty(
        has_an_exact_scale, fault=lambda graph, node: graph.call_function(torch.ops.aten.neg.default, (node,))
    )
    report = check_model(nn.Linear(8, 8).eval(), torch.randn(4, 8), backend=backend, quantize=True, out=tmp_path)
    assert report.culprits[0].test.startswith("private/linear_test.py") and not (tmp_path / "repro").exists()


def test_no_page_holds_the_reproducers_of_an_older_model_check(tmp_path):
    folder = shutil.copytree(RELEASED / "d97fa16/run", tmp_path / "old")
    assert b"torch.nn.Module" in page_of(folder)
    header, results = stored_header(folder), (folder / "results.jsonl").read_text()
    (folder / "run.json").write_text(json.dumps(header | {"command": "model"}))
    assert b"torch.nn.Module" not in page_of(folder)
    (folder / "run.json").write_text(json.dumps(header))
    (folder / "results.jsonl").write_text(results.replace("::test_wrong", "::test_call_1_culprit"))
    assert b"torch.nn.Module" not in page_of(folder)
