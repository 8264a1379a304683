"""What the harness's own tests share."""

import base64
import contextlib
import gzip
import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

from lowering_tests import Backend, marshalling, session, utils
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.errors import CheckFailed
from lowering_tests.run.other_torch import PROVEN_ON

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released"
NODES = ROOT / "lowering_tests" / "nodes"
needs_the_proven_torch = pytest.mark.skipif(
    torch.__version__.partition("+")[0] != PROVEN_ON, reason="it pins down what one version of PyTorch does"
)


class Altered(Backend):
    """The Interpreter, with `change` applied to each output as a NumPy array."""

    name = "altered"
    folds_constants = False

    def __init__(self, change):
        self.change = change

    def compile(self, graph, example_inputs):
        run = Interpreter().compile(graph, example_inputs)

        def altered(*inputs):
            outputs = run(*inputs)
            with marshalling():
                return tuple(torch.from_numpy(self.change(output.numpy()).copy()) for output in outputs)

        return altered


class Overriding(Backend):
    """Eager, with other kernels for the ops that are named."""

    name = "overriding"
    folds_constants = False

    def __init__(self, **kernels):
        self.kernels = kernels

    def compile(self, graph, example_inputs):
        kernels = self.kernels

        class Runner(torch.fx.Interpreter):
            def call_function(self, target, args, kwargs):
                return kernels.get(target.__name__.partition(".")[0], target)(*args, **kwargs)

        return lambda *inputs: Runner(graph).run(*inputs)


def records_of(backend, module, *inputs, helper=utils.compare_tracing_methods, settings=None, **arguments):
    """The records of one helper call, which must have raised exactly if one of them is a failure."""
    raised = False
    with session.using(backend, **(settings or {})) as run:
        run.sink = lambda record, reproducer: None
        try:
            helper(module, *inputs, **arguments)
        except CheckFailed:
            raised = True
    assert raised == any(record.verdict.is_failure for record in run.records)
    return run.records


def verdicts_of(*arguments, **keywords):
    return {str(record.verdict) for record in records_of(*arguments, **keywords)}


def traced(backend, module, *inputs, isolation=True, **arguments):
    """The one record of the trace capture."""
    [record] = records_of(
        backend, module, *inputs, settings={"captures": ("trace",), "isolation": isolation}, **arguments
    )
    return record


def with_reproducers(backend, check, **settings):
    """Each record of what `check` calls, which has to fail, with its script."""
    found = []
    with session.using(backend, **settings) as run, pytest.raises(CheckFailed):
        run.wants_reproducers, run.sink = True, lambda *pair: found.append(pair)
        check()
    return found


def run_on(backend, script):
    exec(script.replace("backend = ...", "backend = BACKEND"), {"BACKEND": backend})


def write_file(path, text):
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def python(*arguments, cwd, env=None):
    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, **(env or {})}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False, timeout=900)


def command(*arguments, cwd, env=None):
    """`lowering-tests ...`, with the plugins that vendors' packages bring along left unloaded, which is quicker."""
    quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "xdist.plugin"}
    users_files = any(
        str(word).endswith("_test.py") and not str(word).startswith(("nodes/", str(NODES))) for word in arguments
    )
    return python("-m", "lowering_tests", *arguments, cwd=cwd, env={**(quick if users_files else {}), **(env or {})})


def stored_records(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text(encoding="utf-8").splitlines()]


def stored_header(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def is_running(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def unpacked_page(path):
    """An HTML report, with all the text that is packed into it."""
    page = path.read_text(encoding="utf-8")
    packed = [json.loads(gzip.decompress(base64.b64decode(each))) for each in re.findall(r"H4sI[\w+/=]+", page)]
    return "\n".join([page, *("\n".join(each) if isinstance(each, list) else json.dumps(each) for each in packed)])
