"""How far results move when a quantized value on the way to them rounds to the other step."""

import itertools
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from lowering_tests.graph.facts import facts
from lowering_tests.graph.program import Program, Values, call_target, resolve
from lowering_tests.graph.schema import bound_arguments, op_name
from lowering_tests.graph.tensors import as_tensor, tensors_in, with_integers
from lowering_tests.graph.validity import halfway_between_steps
from lowering_tests.oracle.reference import widen
from lowering_tests.oracle.rounding import is_inexact

_DIRECTIONS = 8
_QUANTIZERS = ("aten::quantize_per_tensor", "aten::quantize_per_channel")


def slack(program: Program, inputs: Sequence[Tensor], eager: Values, computed: Collection[Node]) -> list[Tensor]:
    """For each result; in steps for a quantized one. Empty if the program rounds nothing to a step."""
    rounding = [node for node in program.ops if _rounds_to_a_step(node, eager)]
    given = [node for node in rounding if op_name(node) in _QUANTIZERS and node.args[0] not in computed]
    halfway = {node: halfway_between_steps(resolve(bound_arguments(node), eager)).long() for node in given}
    shifts: dict[Node, Any] = {node: mask for node, mask in halfway.items() if mask.any()}
    # Of several ops in a row only the last counts, or one step at the start would excuse many at the end.
    shifts |= {node: 1 for node in rounding if node not in given and not _feeds(node, rounding, eager)}
    shifts |= {node: shift for node in program.ops if (shift := _dynamic_shift(node, eager)) is not None}
    if not shifts:
        return []
    results = [_numbers(result) for result in program.results(eager)]
    largest = [torch.zeros(result.shape, dtype=torch.float64) for result in results]
    for signs in itertools.islice(itertools.product((1, -1), repeat=len(shifts)), _DIRECTIONS):
        signed = {node: sign * shift for sign, (node, shift) in zip(signs, shifts.items(), strict=True)}

        def shifted(node: Node, args: list[Any], kwargs: dict[str, Any], signed: Any = signed) -> Any:
            value = call_target(node, args, kwargs)
            return _shifted(value, signed[node]) if node in signed else value

        moved = map(_numbers, program.results(program.evaluate(inputs, shifted)))
        for worst, old, new in zip(largest, results, moved, strict=True):
            if is_inexact(old) and old.shape == new.shape:
                torch.maximum(worst, (new - old).abs().nan_to_num(0.0, 0.0), out=worst)
    return largest


def step_of(output: Node, eager: Values) -> Tensor | float | None:
    """The size of one step, if the output is a dequantized tensor."""
    source = eager[output.all_input_nodes[0]] if op_name(output) == "aten::dequantize" else None
    return _parameters(source)[0] if _is_quantized(source) else None


def _is_quantized(value: Any) -> bool:
    return torch.is_tensor(value) and value.dtype in (torch.quint8, torch.qint8, torch.qint32)


def _numbers(result: Any) -> Tensor:
    return result.int_repr().double() if _is_quantized(result) else widen(as_tensor(result))


def _parameters(tensor: Any) -> tuple[Any, Any]:
    """The scale and the zero point, in shapes that broadcast."""
    if tensor.qscheme() == torch.per_tensor_affine:
        return tensor.q_scale(), tensor.q_zero_point()
    shape = [-1 if dim == tensor.q_per_channel_axis() else 1 for dim in range(tensor.dim())]
    return tensor.q_per_channel_scales().view(shape), tensor.q_per_channel_zero_points().view(shape)


def _rounds_to_a_step(node: Node, eager: Values) -> bool:
    if not _is_quantized(result := eager[node]) or facts(node).uninitialised:
        return False
    sources = [each for source in node.all_input_nodes for each in tensors_in(eager[source]) if _is_quantized(each)]
    # `cat` only moves data if all its operands have the result's scale.
    differing = (repr(_parameters(source)) != repr(_parameters(result)) for source in sources)
    requantizes = op_name(node).endswith("::cat") and any(differing)
    return requantizes or not facts(node).exact


def _feeds(node: Node, rounding: Collection[Node], eager: Values) -> bool:
    quantized_users = (user for user in node.users if any(map(_is_quantized, tensors_in(eager.get(user)))))
    return any(user in rounding or _feeds(user, rounding, eager) for user in quantized_users)


def _dynamic_shift(node: Node, eager: Values) -> Tensor | None:
    """The op quantizes its input inside, to 7 bits at worst. One input that rounds the other way moves a result so."""
    if op_name(node) not in ("quantized::linear_dynamic", "quantized::linear_relu_dynamic"):
        return None
    source, packed = (eager[each] for each in node.all_input_nodes[:2])
    if not source.numel():
        return None
    span = source.max().clamp(min=0) - source.min().clamp(max=0)
    return span / 127 * packed.unpack()[0].dequantize().abs().amax(dim=1)


def _shifted(value: Tensor, shift: Any) -> Tensor:
    if not value.is_quantized:
        return (value + shift).to(value.dtype)
    integers = value.int_repr()
    limits = torch.iinfo(integers.dtype)
    return with_integers(value, (integers.long() + shift).clamp(limits.min, limits.max).to(integers.dtype))
