"""Each shortcut gives what the long way gives."""

import pickle

import pytest
import torch
from support import Altered, records_of

from lowering_tests.backends import shortcuts
from lowering_tests.diagnose import explain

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
    monkeypatch.setitem(shortcuts.TESTED, "no_such_module", {"torch": "==1.0"})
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
