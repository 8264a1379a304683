"""Graphs that PT2E has quantized: float ops between `quantize` and `dequantize` nodes, which backends fuse."""

from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.graph.aliasing import depends_on_inputs
from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import is_getitem, is_op, op_name

# An int8 kernel does these on its way out.
_CLAMPS = ("aten::relu", "aten::relu6", "aten::hardtanh", "aten::clamp")


def converts(node: Node) -> bool:
    """Whether it quantizes, dequantizes, or chooses the scale for that."""
    return bool(facts(node).int8)


def quantizes(node: Node) -> bool:
    return facts(node).int8 == "quantize"


def dequantizes(node: Node) -> bool:
    return facts(node).int8 == "dequantize"


def is_int8(program: Program) -> bool:
    return any(map(converts, program.ops))


def grid(arguments: Mapping[str, Any]) -> tuple[Any, Any]:
    """The scale and the zero point of a call that converts, in shapes that broadcast."""
    if "axis" not in arguments:
        return arguments["scale"], arguments["zero_point"]
    source: Tensor = arguments["input"]
    shape = [-1 if dim == arguments["axis"] % source.dim() else 1 for dim in range(source.dim())]
    zero_points = arguments["zero_points"]
    return arguments["scales"].view(shape), 0 if zero_points is None else zero_points.view(shape)


def layers(program: Program) -> list[list[Node]]:
    """The smallest parts that a backend runs as it does in the whole: each op, with the conversions around it.

    In a float graph that is each op alone. The conversions between two layers are in both.
    """
    order = {node: position for position, node in enumerate(program.ops)}
    varying = depends_on_inputs(program.graph)
    found, taken = [], set[Node]()
    for node in program.ops:
        if node not in taken and not converts(node):
            before, own = list(_conversions_before(node)), [node]
            if before and len(node.users) == 1 and op_name(clamp := next(iter(node.users))) in _CLAMPS:
                own.append(clamp)
            after = _conversions_after(own[-1]) if before and node in varying else []
            found.append(sorted({*before, *own, *after}, key=order.__getitem__))
            taken.update(found[-1])
    for node in reversed(program.ops):
        if node not in taken:
            found.append(sorted({node, *_conversions_before(node)}, key=order.__getitem__))
            taken.update(found[-1])
    return found


def round_trips(nodes: list[Node]) -> list[list[Node]]:
    """Among `nodes`, each `quantize` with the `dequantize` that undoes it."""
    return [
        [each for each in nodes if each is node or each in set(_conversions_before(node))]
        for node in nodes
        if dequantizes(node) and any(quantizes(source) and source in nodes for source in node.all_input_nodes)
    ]


def separable(nodes: list[Node]) -> list[Node]:
    """What to leave in eager with these nodes, so that no int8 tensor crosses to the backend."""
    return [*nodes, *(user for node in filter(quantizes, nodes) for user in node.users if dequantizes(user))]


def _conversions_before(node: Node) -> Iterator[Node]:
    for source in node.all_input_nodes:
        source = source.all_input_nodes[0] if is_getitem(source) else source
        # One round trip is enough, or the layer would reach back through every op that only has conversions.
        if converts(source) and not (dequantizes(source) and converts(node)):
            yield source
            yield from _conversions_before(source)


def _conversions_after(node: Node) -> list[Node]:
    """A scale that is chosen as the model runs belongs to the next layer."""
    for user in node.users:
        if quantizes(user) and not any(map(is_getitem, user.all_input_nodes[1:])):
            return [user, *[each for each in user.users if is_op(each) and dequantizes(each)][:1]]
    return []


def dequantized(arguments: Mapping[str, Any]) -> Tensor:
    """Also for steps that are not whole."""
    scale, zero_point = grid(arguments)
    return ((arguments["input"].float() - zero_point) * scale).to(arguments.get("out_dtype") or torch.float32)
