"""What a reproducer calls where no vendor's script serves: for a user's own backend, and for dynamic shapes."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from lowering_tests.backends import registry
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.program import Program
from lowering_tests.graph.tensors import identical
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Job
from lowering_tests.verdicts import Verdict


def _program(module: torch.nn.Module, input_count: int) -> Program:
    """A reproducer's module calls aten overloads only, so FX's symbolic tracer gives back the graph as it was."""
    builder = ProgramBuilder(input_count)
    traced = torch.fx.symbolic_trace(module)
    copies: dict[Any, Any] = dict(zip(traced.graph.find_nodes(op="placeholder"), builder.inputs, strict=True))
    for node in traced.graph.nodes:
        args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), copies.__getitem__)
        if node.op == "get_attr":
            copies[node] = builder.constant(operator.attrgetter(node.target)(traced))
        elif node.op == "call_method":
            copies[node] = builder.call(torch.ops.aten.item.default, args)
        elif node.op == "call_function":
            target = torch.ops.aten.scalar_tensor.default if node.target is torch.scalar_tensor else node.target
            copies[node] = builder.call(target, args, kwargs)
    return builder.finish(args[0])


def run_module(
    backend: Any,
    options: Mapping[str, str],
    module: torch.nn.Module,
    inputs: list[torch.Tensor],
    example: Sequence[torch.Tensor] | None = None,
) -> list[Any]:
    """The module's outputs on the backend, which compiles for `example` first if there is one."""
    program = _program(module, len(inputs))
    # Always twice, since a backend that compiles lazily shows where ops run only in its second call.
    outcome = execute(Job(program, [list(example or inputs), inputs]), registry.load(backend, options))
    assert not outcome.aliased, "an output shares memory with an input, and eager's does not"
    assert not outcome.overwritten, "the second call changed the results of the first"
    if outcome.failure:
        raise (AssertionError if outcome.failure == Verdict.MISMATCH else RuntimeError)(outcome.message)
    for name, reason in outcome.reasons.items():
        print(f"{name} is {outcome.placement[name]}: {reason}")
    results, count = outcome.results[-1 if example else 0], len(program.outputs)
    for position, (tensor, after) in enumerate(zip(inputs, results[count:], strict=False)):
        if position in written_inputs(program.graph) or not identical(tensor, after):
            tensor.copy_(after)
    return results[:count]
