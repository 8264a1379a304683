"""A run that has checked nothing is not green, and the JUnit file shows every reason for which a run fails."""

from xml.etree import ElementTree

import pytest
from support import command, python, write_file

TESTS = """
    import torch
    from lowering_tests import utils

    def test_sin():
        utils.compare_tracing_methods(torch.sin, torch.randn(5))

    def test_noise():
        import pytest
        pytest.skip("not today")

    def test_without_a_check():
        pass
"""
STALE = '[[known]]\nop = "tan"\nverdict = "mismatch"\nreason = "fixed long ago"'


def failures_in(junit):
    suite = ElementTree.parse(junit).find("testsuite")
    messages = [each.get("message") for each in suite.iter("failure")]
    assert (int(suite.get("tests")), int(suite.get("failures"))) == (len(suite.findall("testcase")), len(messages))
    return messages


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("nodes/sin_test.py -k nosuchname --shard 1/1 -n 0", "the selection holds no test"),
        ("nodes/sin_test.py -k nosuchname --shard 2/3 -n 2", "the selection holds no test"),
        ("nodes/sin_test.py --quick --op sin --op cos --shard 1/2 -n 0", "no test checks aten::cos"),
        ("own_test.py -k not(test_sin) -n 0", "no check reached a verdict"),
        ("own_test.py --known missing.toml", "did not start"),
        ("own_test.py --backend missing.py:Backend", "its output says why"),
    ],
)
def test_a_run_that_checks_nothing_fails_a_test_in_the_junit_file(words, said, tmp_path):
    write_file(tmp_path / "own_test.py", TESTS)
    write_file(tmp_path / "junit.xml", "<testsuites/>")
    done = command("run", *words.split(), "--capture=trace", "--junitxml=junit.xml", cwd=tmp_path)
    [message] = failures_in(tmp_path / "junit.xml")
    assert done.returncode == 2 and said in message


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.slow
def test_one_shard_may_be_empty(workers, tmp_path):
    words = "nodes/sin_test.py", "--quick", "--op=sin", "--shard=1/999", "--no-isolation", "--junitxml=junit.xml"
    assert command("run", *words, "-n", workers, cwd=tmp_path).returncode == 0
    assert not ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")


@pytest.mark.parametrize("workers", [0, 1])
def test_a_stale_entry_is_a_failing_test_in_the_junit_file(workers, tmp_path):
    write_file(tmp_path / "own_test.py", TESTS)
    write_file(tmp_path / "known.toml", STALE)
    plugins = "--disable-plugin-autoload", "-p", "xdist.plugin", "-p", "lowering_tests.plugin"
    words = "--known=known.toml", "--junitxml=junit.xml", "--no-isolation", "-n", workers
    done = python("-m", "pytest", *plugins, *words, cwd=tmp_path)
    [message] = failures_in(tmp_path / "junit.xml")
    assert done.returncode == 1 and "known.toml, entry 1 at line 1 (op = aten::tan) matches no check" in message
