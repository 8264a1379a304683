"""Failing tests for the JUnit file, where a run fails although none of its tests has. Many CI pages show only that."""

import os
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lowering_tests.errors import UsageError

_FILE = "lowering-tests"


def report_failure(config: pytest.Config, name: str, message: str, hidden_from: Sequence[object]) -> None:
    """Call it before the JUnit plugin finishes its session. `hidden_from` are the plugins that count real tests."""
    hook = config.pluginmanager.subset_hook_caller("pytest_runtest_logreport", remove_plugins=hidden_from)
    test, location = f"{_FILE}::{name}", (_FILE, None, name)
    hook(report=pytest.TestReport(test, location, {}, "passed", None, "setup"))
    hook(report=pytest.TestReport(test, location, {}, "failed", message, "call"))
    hook(report=pytest.TestReport(test, location, {}, "passed", None, "teardown"))


def write_unfinished(name: str) -> None:
    """pytest replaces this once the tests have run. A run that is refused or killed must not leave an earlier file."""
    path = Path(os.path.expanduser(os.path.expandvars(name)))
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(suites, "testsuite", name="pytest", errors="0", failures="1", skipped="0", tests="1")
    test = ElementTree.SubElement(suite, "testcase", classname=_FILE, name="the run ends")
    ElementTree.SubElement(test, "failure", message="the run did not start, or did not end; its output says why")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(suites).write(path, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise UsageError(f"cannot write the JUnit file {path}: {error.strerror}") from None
