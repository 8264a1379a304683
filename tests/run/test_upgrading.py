"""A gate accepts what a later release of the suite has brought, and no regression that arrives with it."""

import os
import tomllib

import numpy as np
import pytest
from support import ROOT, Altered, python, stored_records, write_file

from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.known import releases

#: The command, in a release that has added the tests of `cos`.
LATER_RELEASE = """
import sys
from lowering_tests import cli
from lowering_tests.known import releases

real = releases.tests_of
releases.tests_of = lambda version: frozenset(t for t in real(version) if version > "0.1.0" or "/cos_" not in t)
sys.exit(cli.main(sys.argv[1:]))
"""
OLD_FILE = '# Ours.\n\n[[known]]\nop = "tan"\nverdict = "unsupported"\nreason = "no kernel"\n'


class Faulty(Interpreter):
    """The op `$WRONG` is always wrong, and `$OPTIMIZED` only in the pipeline that TVM now defaults to."""

    name, batch_size = "tvm", 1
    default_options = {"pipeline": "optimizing"}

    def compile(self, graph, example_inputs):
        names = ["WRONG", "OPTIMIZED"] if self.options["pipeline"] == "optimizing" else ["WRONG"]
        is_wrong = any(f"aten.{os.environ.get(name)}." in str(graph.graph) for name in names)
        return (Altered(np.negative) if is_wrong else Interpreter()).compile(graph, example_inputs)


@pytest.fixture
def gate(tmp_path):
    write_file(tmp_path / "known.toml", OLD_FILE)

    def run(*words, **environment):
        files = [f"nodes/{op}_test.py" for op in ("sin", "cos", "exp")]
        options = "--quick", "--capture=trace", "--dtype=float32", "--no-isolation", "--known=known.toml", "-n", 0
        backend = f"--backend={__file__}:Faulty"
        return python("-c", LATER_RELEASE, "run", *files, *options, backend, *words, cwd=tmp_path, env=environment)

    return run


def test_new_tests_and_new_defaults_are_accepted_once(gate, tmp_path):
    done = gate(WRONG="cos", OPTIMIZED="exp")
    assert done.returncode == 1 and "Repeat this command with --accept-new" in done.stdout
    assert "added after 0.1.0:\n    nodes/cos_test.py" in done.stdout
    assert "(then: pipeline=default):\n    nodes/exp_test.py" in done.stdout
    assert (tmp_path / "known.toml").read_text() == OLD_FILE

    assert gate("--accept-new", WRONG="cos", OPTIMIZED="exp").returncode == 0
    upgraded = (tmp_path / "known.toml").read_text()
    assert OLD_FILE in upgraded and "cause" not in upgraded
    # `sin` has now passed by the new route, so this is a regression. `exp` is fixed.
    done = gate("--accept-new", WRONG="cos", OPTIMIZED="sin")
    assert done.returncode == 1 and "leaves them failing: 1 check\n  nodes/sin_test.py" in done.stdout


def test_a_regression_of_the_same_day_is_not_accepted(gate, tmp_path):
    done = gate("--accept-new", "--out=out", WRONG="sin", OPTIMIZED="cos")
    assert done.returncode == 1 and "run this gate with lowering-tests 0.1.0" in done.stdout
    document = tomllib.loads((tmp_path / "known.toml").read_text())
    assert [entry.get("test", "")[:9] for entry in document["known"]] == ["", "nodes/cos"]
    assert "upgraded" not in document
    assert [each["ops"] for each in stored_records(tmp_path / "out") if each["new_because"]] == [["aten::cos"]]


@pytest.mark.slow
def test_a_run_of_picked_tests_does_not_mark_the_file(gate, tmp_path):
    done = gate("--accept-new", "-k", "cos", WRONG="cos")
    assert done.returncode == 0 and "To note the upgrade" in done.stdout
    assert "upgraded" not in (tmp_path / "known.toml").read_text()


def test_this_version_has_its_list_of_tests():
    """`python utils/list_release.py` writes it."""
    assert releases.current() == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
