"""Backends with planted faults, and a quick way to scan them. `--backend` loads them from this file."""

import json
import os
import signal
import textwrap
from pathlib import Path

import torch

from lowering_tests import Backend, Unsupported, cli
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph.schema import bound_arguments


class Faulty(Backend):
    """The Interpreter, after `fault` has seen each op's arguments. Those that it returns replace the op's own."""

    name = "faulty"
    folds_constants = False

    def fault(self, call, inputs):
        raise NotImplementedError

    def compile(self, graph, example_inputs):
        for node in graph.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                call = bound_arguments(node)
                if changes := self.fault(call, example_inputs):
                    node.args, node.kwargs = tuple((call | changes).values()), {}
        return Interpreter().compile(graph, example_inputs)


class DropsCeilModeWhenDilated(Faulty):
    def fault(self, call, inputs):
        return {"ceil_mode": False} if call["ceil_mode"] and max(call["dilation"]) > 1 else None


class HasTwoBugs(Faulty):
    def fault(self, call, inputs):
        if call.get("keepdim"):
            return {"keepdim": False}
        return {"dim": [0]} if min(call["dim"]) < 0 else None


class DeclinesAndRaises(Faulty):
    def fault(self, call, inputs):
        if call["keepdim"]:
            raise Unsupported(f"no keepdim for shape {list(inputs[0].shape)}")
        if inputs[0].dim() > 2:
            raise RuntimeError(f"rank {inputs[0].dim()} is too high")


class CrashesOnLongRows(Faulty):
    def fault(self, call, inputs):
        if inputs[0].shape[-1] >= 3:
            os.kill(os.getpid(), signal.SIGSEGV)


class DropsAlpha(Faulty):
    def fault(self, call, inputs):
        return {"alpha": 1} if call.get("alpha", 1) != 1 else None


class BakesInTheBatchSize(Backend):
    name = "baked"

    def compile(self, graph, example_inputs):
        run, batch = Interpreter().compile(graph, example_inputs), len(example_inputs[0])
        return lambda x, *others: run(x[:batch], *others)


SUM = """
import torch
from lowering_tests import scan, utils

class Sum(torch.nn.Module):
    def __init__(self, dim=(0,), keepdim=False):
        super().__init__()
        self.dim, self.keepdim = dim, keepdim

    def forward(self, x):
        return torch.sum(x, self.dim, self.keepdim)

SIZE = range(1, 7)
SPACES = dict(
    x=scan.tensor([(SIZE,) * rank for rank in (1, 2, 3)]),
    dim=lambda x: ([*range(x.ndim), -1],),
    keepdim=[False, True],
)

class TestSum(utils.LoweringTestCase):
"""


def sum_file(folder, *members):
    """A user's file whose test class has these members."""
    members = members or ['scan_dims = scan.Scan(Sum, {"aten::sum"}, **SPACES)']
    path = folder / "mine_test.py"
    path.write_text(SUM + textwrap.indent("\n".join(members), "    ") + "\n", encoding="utf-8")
    return path


def spec(backend):
    return backend if isinstance(backend, str) else f"{Path(__file__)}:{backend.__name__}"


def scan(out, *words, backend="interpreter", isolated=False):
    """The exit code, and the account of each scan."""
    options = ["--backend", spec(backend), "--out", out, *["--no-isolation"] * (not isolated)]
    status = cli.main(["scan", *map(str, [*words, *options])])
    return status, json.loads((out / "run.json").read_text(encoding="utf-8"))["scans"]


def labels(account):
    return sorted(finding["test"].rpartition(":")[2].rstrip("]") for finding in account["findings"])
