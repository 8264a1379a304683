"""What a reproducer calls where no vendor's script serves: for a user's own backend, and for dynamic shapes."""

import contextlib
import operator
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_aggregate, map_arg
from torch.overrides import TorchFunctionMode

from lowering_tests.backends import registry
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import Placement, Verdict
from lowering_tests.errors import UsageError
from lowering_tests.graph.aliasing import written_inputs
from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.dispatch import dispatched
from lowering_tests.graph.program import Program, call_target, resolve
from lowering_tests.graph.schema import op_name
from lowering_tests.graph.tensors import as_tensor, copy_tensors, identical
from lowering_tests.graph.weights import mark_weights, marked_meta
from lowering_tests.lowering.execute import execute
from lowering_tests.lowering.job import Job


class _Tracer(torch.fx.Tracer, TorchFunctionMode):
    """Also records the ops that take no input, which FX would run and keep as constants."""

    proxy_buffer_attributes = True

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if isinstance(function, OpOverload):
            return self.create_proxy("call_function", function, args, kwargs or {})
        return function(*args, **kwargs or {})


def _program(module: torch.nn.Module, inputs: Sequence[torch.Tensor]) -> Program:
    """Each line of a reproducer's module calls one op, so FX's symbolic tracer gives back the graph as it was."""
    mark_weights(module)
    with (tracer := _Tracer()):
        graph = tracer.trace(module)
    builder = ProgramBuilder(len(inputs))
    copies: dict[Node, Any] = dict(zip(graph.find_nodes(op="placeholder"), builder.inputs, strict=True))
    with torch.inference_mode():
        values = dict(zip(builder.inputs, copy_tensors(inputs), strict=True))
    for node in graph.nodes:
        args, kwargs = map_arg((node.args, node.kwargs), copies.__getitem__)
        if node.op == "get_attr":
            weight = operator.attrgetter(node.target)(module)
            copies[node] = builder.constant(weight, marked_meta(weight))
            with torch.inference_mode():
                [values[copies[node]]] = copy_tensors([weight])
        elif node.op in ("call_function", "call_method"):
            copies[node] = made = builder.call(*_as_overload(node, args, kwargs, values))
            # Past an op that eager rejects, every op is spelled as an overload, and needs no values.
            with torch.inference_mode(), contextlib.suppress(Exception):
                values[made] = call_target(made, resolve(made.args, values), resolve(made.kwargs, values))
    return builder.finish(args[0] if isinstance(args[0], tuple | list) else args)


def _as_overload(node: Node, args: Any, kwargs: Any, values: dict[Node, Any]) -> tuple[Any, Any, Any]:
    if node.target in ("item", torch.scalar_tensor):
        return (torch.ops.aten.item if node.target == "item" else torch.ops.aten.scalar_tensor).default, args, kwargs
    function: Any = getattr(torch.Tensor, str(node.target)) if node.op == "call_method" else node.target
    if isinstance(function, OpOverload) or function is operator.getitem:
        return function, args, kwargs
    call = dispatched(function, resolve(args, values), resolve(kwargs, values))
    if call is None:
        return function, args, kwargs  # Arithmetic on sizes.
    nodes: dict[int, Node] = {}
    map_arg((args, kwargs), lambda source: nodes.setdefault(id(values[source]), source))
    return call[0], *map_aggregate(call[1:], lambda each: nodes[id(each)] if torch.is_tensor(each) else each)


def nearest(name: str, *paths: str) -> str:
    """A backend in a user's file: beside the calling script, or else at one of the paths, from there or here."""
    script = Path(sys._getframe(1).f_globals.get("__file__", "script.py")).resolve().parent
    file = Path(paths[0]).name
    places = [script / file, *(script / path for path in paths), *map(Path, paths), Path(file)]
    if found := next(filter(Path.is_file, places), None):
        return f"{found}:{name}"
    raise UsageError(f"this script needs the adapter {file}. Put it beside the script")


def run_calls(
    backend: Any,
    options: Mapping[str, str],
    module: torch.nn.Module,
    *calls: Sequence[torch.Tensor],
    in_eager: Collection[str] = (),
    must_lower: bool = False,
    remote: str | None = None,
    in_a_row: bool = False,
) -> list[list[Any]]:
    """For each call through one compile: the outputs, and then copies of the inputs as the call has left them."""
    program = _program(module, calls[0])
    blocked = {node.name: "it is blocked" for node in program.ops if op_name(node) in in_eager}
    # At least twice, since a backend that compiles lazily shows where ops run only in its second call.
    input_sets = list(map(list, calls if len(calls) > 1 else calls * 2))
    job = Job(
        program,
        input_sets,
        blocked,
        rejected=not _is_accepted(program, calls[0]),
        is_row=in_a_row,
        state_shows=in_a_row,
    )
    outcome = execute(job, registry.load(backend, options, remote=remote))
    if outcome.failure:
        raise (AssertionError if outcome.failure == Verdict.MISMATCH else RuntimeError)(outcome.message)
    assert not outcome.aliased, "an output shares memory with an input, and eager's does not"
    assert not outcome.overwritten, "the second call changed the results of the first"
    left = [node for node in program.ops if node.name in outcome.reasons and node.name not in blocked]
    folded = {node for node in left if outcome.placement[node.name] == Placement.FOLDED}
    left = [node for node in left if node not in folded or not opnames.is_foldable(op_name(node))]
    places = {node: f"{op_name(node)} is {outcome.placement[node.name]}" for node in left}
    notes = "\n".join(f"{place}: {outcome.reasons[node.name]}" for node, place in places.items())
    assert not (must_lower and notes), notes
    if notes:
        print(notes)
    return [list(map(as_tensor, results)) for results in outcome.results]


def _is_accepted(program: Program, inputs: Sequence[torch.Tensor]) -> bool:
    try:
        program.evaluate(inputs)
    except Exception:
        return False
    return True


def run_module(
    backend: Any,
    options: Mapping[str, str],
    module: torch.nn.Module,
    inputs: list[torch.Tensor],
    example: Sequence[torch.Tensor] | None = None,
) -> list[Any]:
    """As the first release's reproducers call it: the module's outputs, with its writes made to `inputs`."""
    calls = [inputs] if example is None else [example, inputs]
    results = run_calls(backend, options, module, *calls)[len(calls) - 1]
    count, written = len(results) - len(inputs), written_inputs(_program(module, inputs).graph)
    for position, (tensor, after) in enumerate(zip(inputs, results[count:], strict=False)):
        if position in written or not identical(tensor, after):
            tensor.copy_(after)
    return results[:count]
