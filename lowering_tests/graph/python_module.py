"""A graph as a module that a person could have written, for a compiler that reads Python."""

import itertools
import linecache
import math
import operator
from dataclasses import dataclass

import torch
from torch.fx import GraphModule

from lowering_tests.graph.source import indented, tuple_text
from lowering_tests.graph.spelling import expression
from lowering_tests.graph.weights import hold

_FILE_PREFIX = "<lowering_tests graph "
_numbers = itertools.count()


@dataclass(frozen=True)
class PythonModule:
    module: torch.nn.Module
    #: What tracebacks call its source.
    file: str
    #: The name of the node on each line of that source.
    node_on_line: dict[int, str]


def python_module(graph: GraphModule) -> PythonModule:
    """Its `forward` is a new function, so nothing that Dynamo remembers of another graph applies to it."""
    nodes, weights = graph.graph.nodes, graph.graph.find_nodes(op="get_attr")
    calls = [node for node in nodes if node.op == "call_function"]
    names = {node: f"self.{node.target}" for node in weights}
    values = {node: node.meta.get("val") for node in nodes}
    parameters = ["self", *(node.name for node in graph.graph.find_nodes(op="placeholder"))]
    body = [f"{node.name} = {expression(node, names, values)}" for node in calls]
    body.append(f"return {tuple_text(graph.graph.output_node().args[0], names)}")  # type: ignore[arg-type]
    source, file = f"def forward({', '.join(parameters)}):\n{indented(body)}\n", f"{_FILE_PREFIX}{next(_numbers)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    scope = {"torch": torch, "operator": operator, "math": math}
    exec(compile(source, file, "exec"), scope)
    module = type("Model", (torch.nn.Module,), {"forward": scope["forward"]})()
    for node in weights:
        hold(module, node, getattr(graph, node.target))
    return PythonModule(module, file, {line: node.name for line, node in enumerate(calls, start=2)})


def forget_sources() -> None:
    for file in [file for file in linecache.cache if file.startswith(_FILE_PREFIX)]:
        del linecache.cache[file]
