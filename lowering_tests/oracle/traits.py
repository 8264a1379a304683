"""What is unusual about a program on some inputs, as eager alone shows it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.fx import Node
from torch.fx.node import map_aggregate
from torch.utils import _pytree as pytree

from lowering_tests.graph.aliasing import depends_on_inputs
from lowering_tests.graph.facts import facts
from lowering_tests.graph.int8 import converts
from lowering_tests.graph.program import Program, Step, Values, call_target
from lowering_tests.graph.schema import bound_arguments, is_custom, is_getitem, may_draw, op_name
from lowering_tests.graph.tensors import (
    are_huge,
    are_large,
    has_arithmetic,
    is_integer,
    is_plain,
    sample_of,
    tensors_in,
)

# Past these, a float is extreme: as an input, and anywhere in the graph.
_INPUT_RANGE, _RANGE = 1e3, 1e15
# A tensor is of real size from so many elements, or with one dimension so long.
_LARGE, _LONG = 4096, 1024
_WEIGHTS = ("weight", "bias", "running_mean", "running_var", "params")
_BITS_ONLY = ("bitwise", "__and__", "__or__", "__xor__")


def traits_of(program: Program, inputs: Sequence[Tensor], values: Values) -> set[str]:
    """`values` are eager's. They are empty if eager rejects the inputs."""
    # Scales are tiny, and may be float64.
    weights = [value for node, value in program.weights.items() if not all(map(converts, node.users))]
    given = [*inputs, *tensors_in(weights)]
    found = {trait for tensor in given for trait in _of_tensor(tensor, _INPUT_RANGE)}
    for node in program.calls:
        if converts(node) or (is_getitem(node) and converts(node.all_input_nodes[0])):
            found.add("quantized")
            continue
        found.update(trait for tensor in tensors_in(values.get(node)) for trait in _of_tensor(tensor, _RANGE))
        numbers = pytree.tree_leaves((node.args, node.kwargs))
        # The end of a slice, or the order of a norm, is no number that anything is computed with.
        if op_name(node) != "aten::slice" and "norm" not in op_name(node) and "dist" not in op_name(node):
            found.update(trait for number in numbers for trait in _of_number(number))
    if any(_takes_weights_as_inputs(program)):
        found.add("weights_as_inputs")
    # A number that leaves the graph does so as a tensor.
    if any(type(values.get(node)) is int for node in program.outputs):
        found.add("int64")
    if is_large([*given, *tensors_in(list(values.values()))]):
        found.add("large")
    if any(not tensor.dim() for tensor in inputs):
        found.add("zero_dim")
    if any(is_plain(tensor) and not tensor.is_contiguous() for tensor in inputs):
        found.add("strided")
    return found | ({"writes"} if program.mutates else set())


def _takes_weights_as_inputs(program: Program) -> Iterator[bool]:
    varying = depends_on_inputs(program.graph)
    for node in program.ops:
        if isinstance(node.target, OpOverload) and op_name(node) != "aten::lerp":
            weights = [value for name, value in bound_arguments(node).items() if name in _WEIGHTS]
            yield any(each in varying for each in pytree.tree_leaves(weights) if isinstance(each, Node))


def is_large(tensors: Sequence[Tensor]) -> bool:
    return any(each.numel() > _LARGE or (each.numel() and max((0, *each.shape)) >= _LONG) for each in tensors)


def _of_number(number: Any) -> Iterator[str]:
    if type(number) is float and not math.isfinite(number):
        yield "non_finite"
    elif type(number) is int and not -(2**31) <= number < 2**31:
        yield "wide_int"


def _of_tensor(tensor: Tensor, limit: float) -> Iterator[str]:
    if tensor.is_quantized:
        yield "quantized"
    if tensor.is_complex():
        yield "complex"
    if tensor.dtype in (torch.float64, torch.complex128):
        yield "float64"
    if tensor.dtype == torch.int64:
        yield "int64"
    if not tensor.numel():
        yield "empty"
    elif is_plain(tensor) and is_integer(tensor) and tensor.element_size() > 2:
        low, high = map(int, tensor.long().aminmax())
        if low < -(2**31) or high >= 2**31:
            yield "wide_int"
        elif max(-low, high) > 2**24:
            yield "extreme"
    elif is_plain(tensor) and tensor.is_floating_point():
        if has_arithmetic(tensor) and _has_subnormals(tensor):
            yield "subnormal"
        tensor = tensor if has_arithmetic(tensor) else tensor.float()
        if not math.isfinite(largest := _largest(tensor)):
            yield "non_finite"
            largest = _largest(tensor := tensor.nan_to_num(0.0, 0.0, 0.0))
        # Any large tensor has a few small elements by chance, though none as small as this.
        sizes = sample_of(tensor).abs()
        sizes = sizes[sizes > 0]
        if largest > limit or (len(sizes) and (sizes.median() < 1 / limit or sizes.min() < 1 / _RANGE)):
            yield "extreme"


def _has_subnormals(tensor: Tensor) -> bool:
    sizes = (sample_of(tensor) if are_large([tensor]) else tensor).abs()
    return bool(((sizes < torch.finfo(tensor.dtype).tiny) & (sizes > 0)).any())


def _largest(tensor: Tensor) -> float:
    low, high = tensor.aminmax()
    return torch.maximum(-low, high).item()


def wraps(node: Node, args: list[Any], kwargs: dict[str, Any]) -> bool:
    """Whether the call's integer result does not fit its type. The arguments are left as they are."""
    operands = list(tensors_in([*args, *kwargs.values()]))
    moves = facts(node).exact and not facts(node).casts and op_name(node) not in ("aten::neg", "aten::abs")
    if moves or not any(map(is_integer, operands)) or any(word in op_name(node) for word in _BITS_ONLY):
        return False
    if not isinstance(node.target, OpOverload) or is_custom(node) or may_draw(node) or are_huge(operands):
        return False
    if any(each.is_floating_point() and each.dim() for each in operands) and not facts(node).casts:
        return False
    try:
        copies = map_aggregate((args, kwargs), lambda each: each.clone() if torch.is_tensor(each) else each)
        narrow = call_target(node, *copies)
        if not is_integer(narrow) or not narrow.numel():
            return False
        wide = in_wider_integers(node, args, kwargs, torch.float64 if narrow.dtype == torch.int64 else torch.int64)
    except (RuntimeError, IndexError, ValueError):
        return False
    limits = torch.iinfo(narrow.dtype)
    return bool(((wide < float(limits.min)) | (wide > float(limits.max))).any())


def in_wider_integers(
    node: Node, args: list[Any], kwargs: dict[str, Any], dtype: torch.dtype, call: Step = call_target
) -> Any:
    """The call on copies, with `dtype` in place of every integer type."""

    def wider(value: Any) -> Any:
        if torch.is_tensor(value):
            return value.to(dtype if is_integer(value) else value.dtype, copy=True)
        return dtype if isinstance(value, torch.dtype) and is_integer(value) else value

    wide_args, wide_kwargs = map_aggregate((args, kwargs), wider)
    return call(node, list(wide_args), dict(wide_kwargs))
