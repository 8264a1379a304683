"""`torch.cond`. A backend gets the node with both branches; what is expected of it comes from the branch taken."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from lowering_tests.graph.program import Program, Values, resolve, run_nodes
from lowering_tests.graph.rewriting import Rewriting

COND = torch.ops.higher_order.cond


def branches(program: Program) -> list[Node]:
    return program.graph.find_nodes(op="call_function", target=COND)


def with_branches_taken(program: Program, inputs: Sequence[torch.Tensor]) -> Program:
    """The flat program that runs on these inputs."""
    if not branches(program):
        return program
    rewriting, start = Rewriting(program.placeholders, {}), program.initial_values(inputs)
    values: Values = {rewriting.copies[node]: start[node] for node in program.placeholders}

    def inline(graph: Graph, constants: dict[str, Any], operands: Sequence[Any]) -> Any:
        rewriting.copies.update(zip(graph.find_nodes(op="placeholder"), operands, strict=True))
        for node in graph.nodes:
            args = rewriting.translated(node.args)
            if node.op == "get_attr":
                rewriting.copies[node] = rewriting.constant(constants[node.target])
                values[rewriting.copies[node]] = constants[node.target]
            elif node.target is COND:
                taken: GraphModule = values[args[1 if resolve(args[0], values) else 2]]
                rewriting.copies[node] = inline(taken.graph, dict(taken.named_children()), args[3])
            elif node.op == "call_function" and (copy := rewriting.copy(node)) not in values:
                run_nodes([copy], values)
        return args[0]

    flat = rewriting.finish(inline(program.graph, program.constants, rewriting.inputs))
    return replace(flat, state=program.state, output_names=program.output_names)
