"""What a node calls, by name and by argument."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch._ops import OpOverload
from torch.fx import Node

from lowering_tests.common import opnames

# What a factory does anyway. The captures disagree on whether to spell these out.
_IMPLIED = {"pin_memory": False, "layout": torch.strided}
#: Its import registers the ops of `quantized_decomposed`.
INT8_LIBRARY = "torch.ao.quantization.fx._decomposed"


def is_op(node: Node) -> bool:
    """Whether the node is an op of the model, and not plumbing such as `getitem` or arithmetic on sizes."""
    return node.op == "call_function" and (isinstance(node.target, OpOverload) or "source" in node.meta)


def may_draw(node: Node) -> bool:
    """Whether its op can draw random numbers. Attention and dropout can, even in calls that draw none."""
    return torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ())


def is_getitem(node: Node) -> bool:
    return node.op == "call_function" and node.target is operator.getitem


def source_name(node: Node) -> str:
    """The op as the capture named it, such as `aten::tanh_`."""
    return node.meta.get("source") or node.target._schema.name  # type: ignore[union-attr]


def op_name(node: Node) -> str:
    """The op's canonical name; empty for plumbing."""
    return opnames.canonical(source_name(node)) if is_op(node) else ""


def find_overload(name: str, overload: str) -> OpOverload:
    namespace, _, op = name.partition("::")
    return getattr(getattr(getattr(torch.ops, namespace), op), overload or "default")


@functools.cache
def _parameters(op: OpOverload) -> list[tuple[str, bool, bool, Any]]:
    """Each argument's name, whether it is keyword-only, whether it has a default, and that default."""
    return [
        (each.name, each.kwarg_only, each.has_default_value(), decode_enum(each, each.default_value))
        for each in op._schema.arguments
    ]


_DTYPES_BY_CODE = """
    uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool qint8 quint8 qint32
    bfloat16 quint4x2 quint2x4 bits1x8 bits2x4 bits4x2 bits8 bits16 float8_e5m2 float8_e4m3fn float8_e5m2fnuz
    float8_e4m3fnuz uint16 uint32 uint64
"""
_ENUMS: dict[str, dict[int, Any]] = {
    "ScalarType": {code: getattr(torch, name) for code, name in enumerate(_DTYPES_BY_CODE.split())},
    "Layout": {0: torch.strided, 1: torch.sparse_coo},
    "MemoryFormat": dict(
        enumerate((torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d))
    ),
}


def decode_enum(argument: Any, value: Any) -> Any:
    """Schemas and TorchScript hold a dtype, layout or memory format as an int."""
    if type(value) is not int:
        return value
    kind = str(argument.real_type).removeprefix("Optional[").removesuffix("]")
    return _ENUMS.get(kind, {}).get(value, value)


def bind(op: OpOverload, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Every argument of the schema by name, with defaults filled in."""
    return {
        name: args[position] if position < len(args) else kwargs.get(name, default)
        for position, (name, _, _, default) in enumerate(_parameters(op))
    }


def bound_arguments(node: Node) -> dict[str, Any]:
    assert isinstance(node.target, OpOverload)
    return bind(node.target, node.args, node.kwargs)


def shortest_call(op: OpOverload, arguments: Mapping[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """`args` and `kwargs` with defaults left out, so that the same call looks the same from every capture."""
    args, kwargs, needed = [], {}, 0
    for name, keyword_only, has_default, default in _parameters(op):
        value = arguments[name]
        is_default = has_default and (_same_literal(value, default) or value is _IMPLIED.get(name, default))
        if not keyword_only:
            args.append(value)
            needed = needed if is_default else len(args)
        elif not is_default:
            kwargs[name] = value
    return tuple(args[:needed]), kwargs


def _same_literal(value: Any, default: Any) -> bool:
    # 1 and 1.0 are equal, but promote differently.
    if isinstance(value, list | tuple):
        return list(value) == default
    return type(value) is type(default) and value == default


def is_known_op(spelling: object) -> bool:
    """Whether torch, or the alias table, knows an op of this name."""
    name, _ = opnames.split_overload(spelling)
    namespace, _, op = name.partition("::")
    return namespace == "prim" or hasattr(getattr(torch.ops, namespace), op)


def known_ops() -> set[str]:
    return {name.partition(".")[0] for name in torch._C._dispatch_get_all_op_names()}


def core_overloads() -> list[str]:
    """The Core ATen overloads of the installed torch, like `aten.add.Tensor`."""
    names = (name.partition(".") for name in torch._C._dispatch_get_all_op_names() if name.startswith("aten::"))
    overloads = (find_overload(name, overload) for name, _, overload in names)
    return sorted(str(overload) for overload in overloads if torch.Tag.core in overload.tags)


def is_in_place(node: Node) -> bool:
    """Whether it writes its one result into its first argument. `torch.Tag.inplace` says so only from torch 2.12."""
    if not isinstance(node.target, OpOverload) or not (arguments := node.target._schema.arguments):
        return False
    name = node.target._schema.name
    return arguments[0].is_write and name.endswith("_")


def is_custom(node: Node) -> bool:
    """Whether the node calls an op from outside torch."""
    return getattr(node.target, "namespace", "aten") not in (*opnames.TORCH_NAMESPACES, "higher_order")
