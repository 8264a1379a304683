"""`torch.cond`. A backend gets the node with both branches; what is expected of it comes from the branch taken."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.node import map_arg

from lowering_tests.graph.builder import ProgramBuilder
from lowering_tests.graph.program import Program, Values, call_target, resolve
from lowering_tests.graph.schema import is_getitem

COND = torch.ops.higher_order.cond


def branches(program: Program) -> list[Node]:
    return program.graph.find_nodes(op="call_function", target=COND)


def with_branches_taken(program: Program, inputs: Sequence[torch.Tensor]) -> Program:
    """The flat program that runs on these inputs."""
    if not branches(program):
        return program
    builder, start = ProgramBuilder(len(program.placeholders)), program.initial_values(inputs)
    values: Values = {copy: start[node] for copy, node in zip(builder.inputs, program.placeholders, strict=True)}

    def inline(graph: Graph, constants: dict[str, Any], operands: Sequence[Any]) -> Any:
        copies = dict(zip(graph.find_nodes(op="placeholder"), operands, strict=True))
        for node in graph.nodes:
            args: Any = map_arg(node.args, copies.__getitem__)
            if node.op == "get_attr":
                copies[node] = builder.constant(constants[node.target])
                values[copies[node]] = constants[node.target]
            elif node.target is COND:
                taken: GraphModule = values[args[1 if resolve(args[0], values) else 2]]
                copies[node] = inline(taken.graph, dict(taken.named_children()), args[3])
            elif is_getitem(node) and not isinstance(args[0], Node):
                copies[node] = args[0][args[1]]
            elif node.op == "call_function":
                copy = copies[node] = builder.call(node.target, args, map_arg(node.kwargs, copies.__getitem__))  # type: ignore[arg-type]
                copy.meta = dict(node.meta)
                values[copy] = call_target(copy, resolve(copy.args, values), resolve(copy.kwargs, values))
        return args[0]

    flat = builder.finish(inline(program.graph, program.constants, builder.inputs))
    return replace(flat, state=program.state, output_names=program.output_names)
