"""The types, shapes and strides that `torch.export` worked out for each call, so that nobody need do so again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Graph
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from lowering_tests.graph.schema import bind
from lowering_tests.graph.tensors import is_plain, storage_id

#: The key of a lowered graph's `meta` that holds its `Traced`.
TRACED = "lowering_tests.traced"


@dataclass(frozen=True)
class Layout:
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, tensor: torch.Tensor) -> "Layout":
        return cls(tensor.dtype, tuple(tensor.shape), tensor.stride(), tensor.storage_offset())  # type: ignore[arg-type]


#: By `signature`, the call's one result or its several. Each of them is a new tensor that fills its memory.
Traced = dict[str, Layout | Sequence[Layout]]


def signature(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """All that the layout of the results depends on. So what is known of one graph cannot mislead about another."""
    return f"{op}{_without_data(list(bind(op, args, kwargs).values()))}"


def _without_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_without_data, value))
    return Layout.of(value) if is_plain(value) else value


def traced_in(graph: Graph) -> Traced:
    """`graph` is an exported one."""
    found: Traced = {}
    seen: set[int] = set()
    for node in graph.nodes:
        # The tracer knows the values of a literal tensor, and may take later sizes from them.
        if node.target is torch.ops.aten.lift_fresh_copy.default:
            return {}
        tensors = pytree.tree_leaves(value := node.meta.get("val"))
        if not all(map(_is_fixed, tensors)):
            continue
        is_new = len(storages := set(map(storage_id, tensors)) - seen) == len(tensors) and all(map(_is_dense, tensors))
        seen |= storages
        is_known = is_new and all(_is_fixed(each.meta.get("val")) for each in node.all_input_nodes)
        if is_known and isinstance(node.target, OpOverload) and not node.target._schema.is_mutable:
            key = signature(node.target, *map_arg((node.args, node.kwargs), lambda each: each.meta["val"]))
            found[key] = pytree.tree_map(Layout.of, value)
    return found


def _is_fixed(value: Any) -> bool:
    if not is_plain(value) or not value.is_cpu:
        return False
    return all(type(each) is int for each in (*value.shape, *value.stride(), value.storage_offset()))


def _is_dense(tensor: torch.Tensor) -> bool:
    return not tensor.storage_offset() and tensor.untyped_storage().nbytes() == tensor.nbytes
