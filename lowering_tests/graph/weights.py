"""How a module holds each weight. Vendors treat a parameter, a buffer and a plain tensor attribute differently."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node


class Holding(StrEnum):
    PARAMETER = "parameter"
    BUFFER = "buffer"
    ATTRIBUTE = "attribute"


def named_weights(module: torch.nn.Module) -> Iterator[tuple[str, torch.Tensor, Holding]]:
    """A tensor that several layers share comes once for each."""
    yield from ((*each, Holding.PARAMETER) for each in module.named_parameters(remove_duplicate=False))
    yield from ((*each, Holding.BUFFER) for each in module.named_buffers(remove_duplicate=False))
    for path, part in module.named_modules():
        for name, value in vars(part).items():
            if isinstance(value, torch.Tensor):
                yield f"{path}.{name}".removeprefix("."), value, Holding.ATTRIBUTE


def weight_meta(path: str, weight: Any, holding: Holding) -> dict[str, Any]:
    """The `meta` of a weight's node. It has the key `parameter` only if training changes the weight."""
    meta = {"path": path, "holding": holding}
    if holding == Holding.PARAMETER and weight.requires_grad:
        meta["parameter"] = path
    return meta


def mark_weights(module: torch.nn.Module) -> None:
    """For a capture that sees only tensors, and not who holds them: each carries its `meta` along."""
    for path, weight, holding in named_weights(module):
        vars(weight).setdefault("weight_meta", weight_meta(path, weight, holding))


def marked_meta(value: Any) -> dict[str, Any]:
    return getattr(value, "weight_meta", {"holding": Holding.ATTRIBUTE})


def holding_of(node: Node) -> Holding:
    """A generated graph comes from no module. Its weights stand for a layer's."""
    return node.meta.get("holding", Holding.PARAMETER if node.op == "get_attr" else Holding.BUFFER)


def hold(module: torch.nn.Module, node: Node, value: Any) -> None:
    """Gives the module the value of a `get_attr` node, in the way that the user's module had it."""
    name, holding = str(node.target), holding_of(node)
    if hasattr(module, name):
        delattr(module, name)
    if not torch.is_tensor(value) or holding == Holding.ATTRIBUTE:
        setattr(module, name, value)
    elif holding == Holding.PARAMETER:
        is_trained = "parameter" in node.meta
        module.register_parameter(name, torch.nn.Parameter(value.detach(), requires_grad=is_trained))
    else:
        module.register_buffer(name, value)


def module_of(graph: Graph, constants: Mapping[str, Any]) -> GraphModule:
    """FX alone would make a buffer of every tensor."""
    module = GraphModule(dict(constants), graph)
    for node in graph.find_nodes(op="get_attr"):
        hold(module, node, constants[node.target])
    return module


def constants_of(module: GraphModule) -> dict[str, Any]:
    return {node.target: getattr(module, node.target) for node in module.graph.find_nodes(op="get_attr")}
