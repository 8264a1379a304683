"""`scan --opinfo`."""

import importlib.util

import pytest
import scan_support as planted
import torch
from scan_support import scan
from test_scan import assert_node_test_shows_the_fault

from lowering_tests import Backend, Unsupported, cli
from lowering_tests.scan import opinfo

needs_expecttest = pytest.mark.skipif(not importlib.util.find_spec("expecttest"), reason="needs the opinfo extra")


class DeclinesEverything(Backend):
    name = "declines"

    def compile(self, graph, example_inputs):
        raise Unsupported("no")


@needs_expecttest
def test_torch_still_has_its_samples_where_they_are_read():
    entries = {entry.name: entry for entry in opinfo.read_entries()}
    assert len(entries) > 600
    args, kwargs = entries["sin"].calls()[0]
    assert torch.equal(entries["sin"].function(*args, **kwargs), args[0].sin())
    assert not torch.backends.flags_frozen()


@needs_expecttest
def test_an_op_with_no_node_file_is_reached_and_capped(tmp_path):
    status, accounts = scan(tmp_path, "--opinfo", "--op", "aten::addcmul", "--examples", 4)
    assert (status, [(each["scan"], each["verdicts"]) for each in accounts]) == (0, [("opinfo::addcmul", {"pass": 4})])


@needs_expecttest
def test_a_finding_comes_with_a_node_test(tmp_path):
    status, [account] = scan(tmp_path, "--opinfo", "--op", "sub", "--examples", 50, backend=planted.DropsAlpha)
    [finding] = account["findings"]
    assert (status, finding["verdict"]) == (1, "mismatch")
    assert_node_test_shows_the_fault(tmp_path / finding["node_test"], planted.DropsAlpha())


@needs_expecttest
def test_a_missing_op_costs_three_samples(tmp_path):
    _, [account] = scan(tmp_path, "--opinfo", "--op", "sub", backend=f"{__file__}:DeclinesEverything")
    assert account["verdicts"] == {"unsupported": 3}


@pytest.mark.parametrize("entries", [[], [opinfo.Entry("sin", ["sin"], torch.sin, list)]])
def test_no_samples_is_an_error(entries, monkeypatch, capsys):
    monkeypatch.setattr(opinfo, "read_entries", lambda: entries)
    assert cli.main(["scan", "--opinfo", "--no-isolation"]) == 2
    assert "OpInfo" in capsys.readouterr().err


def test_missing_expecttest_names_the_extra(monkeypatch, capsys):
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "expecttest" else find_spec(name))
    assert cli.main(["scan", "--opinfo", "--no-isolation"]) == 2
    assert ".[opinfo]" in capsys.readouterr().err
