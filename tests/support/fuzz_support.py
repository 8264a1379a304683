"""Backends with planted faults for the fuzzer to find. `--backend` loads them from this file."""

import json

import torch

from lowering_tests import Unsupported, cli
from lowering_tests.backends.interpreter import Interpreter
from lowering_tests.graph.schema import op_name

aten = torch.ops.aten


class Rewrites(Interpreter):
    name = "rewrites"

    def rewrite(self, node):
        raise NotImplementedError

    def compile(self, graph, example_inputs):
        for node in graph.graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload):
                self.rewrite(node)
        return super().compile(graph, example_inputs)


def is_op(value, name):
    return isinstance(getattr(value, "target", None), torch._ops.OpOverload) and op_name(value) == name


class FusesAnySoftmax(Rewrites):
    """Takes a softmax of a product or a quotient to be over the last axis."""

    def rewrite(self, node):
        if is_op(node, "aten::softmax") and (is_op(node.args[0], "aten::mul") or is_op(node.args[0], "aten::div")):
            node.update_arg(1, -1)


class CopiesViews(Rewrites):
    def rewrite(self, node):
        if node.target.is_view and isinstance(node.target._schema.returns[0].type, torch.TensorType):
            with node.graph.inserting_after(node):
                copy = node.graph.call_function(aten.clone.default, (node,))
            node.replace_all_uses_with(copy, lambda user: user is not copy)


class HasAWrongErf(Rewrites):
    def rewrite(self, node):
        if node.target is aten.erf.default:
            node.target = aten.tanh.default


class RaisesOnErf(Rewrites):
    def rewrite(self, node):
        if node.target is aten.erf.default:
            raise Unsupported("no erf")


class LeavesErfInEager(Interpreter):
    def supports(self, node):
        return node.target is not aten.erf.default


def fuzz(folder, backend, *arguments, graphs=40, workers=0):
    """The exit status, `run.json`, and the records of failures."""
    backend = backend if isinstance(backend, str) else f"{__file__}:{backend.__name__}"
    options = ["--backend", backend, "--graphs", graphs, "-n", workers, "--out", folder, *arguments]
    status = cli.main(["fuzz", *map(str, options), *["--no-isolation"] * (not workers)])
    return status, json.loads((folder / "run.json").read_text()), failures_in(folder)


def records_in(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def failures_in(folder):
    return [record for record in records_in(folder) if record["verdict"] not in ("pass", "skipped")]
