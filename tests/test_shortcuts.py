"""Each shortcut gives what the long way gives."""

import pickle
import shutil
import time

import pytest
import torch
from support import NODES, Altered, python, records_of, stored_header, stored_records

from lowering_tests.backends import shortcuts
from lowering_tests.capture import Subject, capture, kept
from lowering_tests.engine import explain
from lowering_tests.errors import CaptureError

needs_the_tested_torch = pytest.mark.skipif(not shortcuts.is_tested("fx"), reason="the shortcuts are off")


@pytest.mark.parametrize("module", shortcuts.TESTED)
def test_shortcuts_are_undone(module):
    pytest.importorskip("onnxscript")
    if not shortcuts.is_tested(module):
        pytest.skip("not the versions that this shortcut was tested on")

    def current():
        return [vars(owner).get(attribute) for owner, attribute, _ in shortcuts.patches(module)]

    before = current()
    with shortcuts.applied([module]):
        assert current() == [replacement for _, _, replacement in shortcuts.patches(module)]
    assert current() == before


def test_shortcuts_stay_off_on_other_versions(monkeypatch):
    monkeypatch.setitem(shortcuts.TESTED, "no_such_module", {"torch": "1.0"})
    assert not shortcuts.patches("no_such_module")


class Layers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4)

    def forward(self, x):
        return self.norm(self.linear(self.linear(x).relu()))


@needs_the_tested_torch
def test_postponed_guards_still_refuse_other_sizes():
    with shortcuts.applied(["fx"]):
        module = torch.export.export(torch.nn.Tanh(), (torch.zeros(3),)).module()
    assert module(torch.zeros(3)).equal(torch.zeros(3))
    with pytest.raises(AssertionError, match="Guard failed"):
        module(torch.zeros(4))


@needs_the_tested_torch
def test_postponed_code_is_that_of_the_latest_recompile():
    x = torch.ones(2)
    with shortcuts.applied(["fx"]):
        module = torch.fx.symbolic_trace(lambda x: torch.neg(x))
        [node] = module.graph.find_nodes(op="call_function", target=torch.neg)
        node.target = torch.exp
        assert module(x).equal(-x)
        module.recompile()
    assert pickle.loads(pickle.dumps(module))(x).equal(x.exp())
    assert "exp" in module.code and module(x).equal(x.exp())


def test_one_explanation_serves_the_captures_that_gave_one_graph(monkeypatch):
    searches, search = [], explain._Evidence.theories
    monkeypatch.setattr(explain._Evidence, "theories", lambda self: searches.append(self) or search(self))
    records = records_of(Altered(abs), torch.nn.Tanh(), torch.randn(40))
    assert [record.verdict for record in records] == ["mismatch"] * 3 and len(searches) == 1


class Keeper:
    """Each call is a run of its own, which says whether it had to capture."""

    def __init__(self, root):
        self.root, self.module = root, Layers()

    def captures(self, x, seed=0, started=None, error=None):
        subject, made = Subject(self.module, (x,)), []

        def make():
            made.append(capture(subject, "export"))
            if error:
                raise CaptureError(error)
            return made[0]

        store = kept.KeptCaptures(self.root, seed, started or time.time())
        try:
            program = store.capture("nodes/a_test.py::A::test", 0, "export", subject, make)
        finally:
            store.save()
        assert program.same_as(fresh := capture(subject, "export"))
        assert [node.meta.get("parameter") for node in program.weights] == [
            node.meta.get("parameter") for node in fresh.weights
        ]
        return bool(made)


def test_a_kept_capture_serves_only_the_same_seed_inputs_and_weights(tmp_path):
    keeper, x = Keeper(tmp_path), torch.randn(3, 4)
    assert keeper.captures(x) and not keeper.captures(x.clone())
    assert keeper.captures(x, seed=1) and keeper.captures(x + 1) and keeper.captures(x.t().contiguous().t())
    assert keeper.captures(x)
    keeper.module.linear.bias.data += 1
    assert keeper.captures(x) and not keeper.captures(x)


def test_a_failure_is_not_kept(tmp_path):
    keeper, x = Keeper(tmp_path), torch.randn(3, 4)
    with pytest.raises(CaptureError, match="no memory"):
        keeper.captures(x, error="no memory")
    assert keeper.captures(x)


def test_an_edited_library_makes_new_captures_and_old_ones_go(tmp_path, monkeypatch):
    (library := tmp_path / "a_library").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(kept, "_LIBRARIES", ["a_library"])
    keeper, x = Keeper(tmp_path / "kept"), torch.randn(3, 4)
    for version in range(5):
        (library / "__init__.py").write_text("#" * version)
        assert keeper.captures(x) and not keeper.captures(x)
    assert len(list(keeper.root.iterdir())) == 3


def test_what_cannot_be_trusted_or_written_is_captured_again(tmp_path):
    keeper, x = Keeper(tmp_path / "kept"), torch.randn(3, 4)
    assert keeper.captures(x, started=1.0), "all code is newer than this run"
    assert keeper.captures(x)
    [file] = keeper.root.glob("*/*")
    file.write_bytes(file.read_bytes()[:-20] + bytes(20))
    assert keeper.captures(x) and not keeper.captures(x)
    keeper.root = file / "no_folder"
    assert keeper.captures(x) and keeper.captures(x)


def test_a_second_run_gives_the_same_records_and_sees_an_edited_test(tmp_path):
    package = shutil.copytree(NODES.parent, tmp_path / "lowering_tests")
    node_file = package / "nodes" / "gelu_test.py"

    def run(name):
        arguments = ["run", "nodes/gelu_test.py", "--quick", "--grad", "--out", name]
        done = python("-m", "lowering_tests", *arguments, cwd=tmp_path, env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
        assert stored_header(tmp_path / name)["complete"], done.stdout
        files = {file: file.stat().st_mtime_ns for file in (tmp_path / "cache").glob("*/*/*/*")}
        return [record | {"seconds": 0} for record in stored_records(tmp_path / name)], files

    # A run keeps nothing that it has made from code this new.
    time.sleep(1)
    first = run("first")
    assert first[1] and run("second") == first
    node_file.write_text(node_file.read_text().replace("F.gelu(x,", "F.gelu(-x,"))
    assert "aten::neg" in run("edited")[0][0]["captured_ops"]
