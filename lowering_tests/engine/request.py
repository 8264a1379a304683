"""What a test asks to have checked."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree as pytree

from lowering_tests.capture import Subject
from lowering_tests.common import opnames
from lowering_tests.errors import CheckFailed, UsageError, did_you_mean
from lowering_tests.graph.schema import is_known_op, known_ops


class Shapes(NamedTuple):
    """The shapes at which one compile must serve an input. `opt` is its example; by default the input's own."""

    min: Sequence[int]
    max: Sequence[int]
    opt: Sequence[int] | None = None


@dataclass(frozen=True, eq=False)
class Request:
    #: As the test spelled them. Empty means every compute op.
    fusible_ops: list[str] = field(default_factory=list)
    blocklist: list[str] = field(default_factory=list)
    #: Further nodes to keep from the backend, by name, with the reason.
    in_eager: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    expected_groups: int | None = None
    #: The ops that must stay in eager, and no others. None asserts nothing.
    eager_ops: list[str] | None = None
    #: An expected output, besides eager's.
    reference: Any = None
    check_trace: bool = False
    #: The capture that has to work. Another one that cannot take the module is skipped.
    required_capture: str | None = "trace"
    #: False for a piece of a model, where only the whole model shows which ops are lowered.
    proves_placement: bool = True
    #: Whether to check the gradients of all float inputs. Otherwise those of `marked_inputs` are, by position.
    gradients: bool = False
    marked_inputs: Sequence[int] = ()
    #: If a quantizer has decomposed some: each op that the test is about, with the ops of the graph that stand for it.
    decomposed: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def asks_for_gradients(self) -> bool:
        return self.gradients or bool(self.marked_inputs)


def op_list(ops: Iterable[object] | object | None, must_exist: bool = False) -> list[str]:
    """One op or a collection of them, as sorted spellings."""
    single = isinstance(ops, str | torch._ops.OpOverload | torch._ops.OpOverloadPacket)
    spellings = sorted({str(op) for op in ([ops] if single else ops or ())})  # type: ignore[attr-defined]
    try:
        for spelling in spellings:
            name = opnames.split_overload(spelling)[0]
            if must_exist and name.startswith("aten::") and not is_known_op(name):
                raise UsageError(f"there is no op {spelling}.{did_you_mean(name, known_ops())}")
    except UsageError as error:
        raise CheckFailed(str(error)) from None
    return spellings


def with_further_inputs(
    subject: Subject, extra_inputs: Iterable[Any], dynamic_shapes: Shapes | Sequence[Shapes | None] | None
) -> list[Subject]:
    """The subject at its `opt` shapes, then at its `min` and `max` ones, then on each of `extra_inputs`."""
    subjects = [subject]
    if dynamic_shapes is not None:
        ranges = [dynamic_shapes] if isinstance(dynamic_shapes, Shapes) else list(dynamic_shapes)
        if len(ranges) != len(subject.tensors):
            raise ValueError(f"dynamic_shapes has {len(ranges)} entries for {len(subject.tensors)} tensor inputs")
        columns = [_at_each_shape(tensor, shapes) for tensor, shapes in zip(subject.tensors, ranges, strict=True)]
        subjects = [Subject(subject.module, subject.args_with(row)) for row in zip(*columns, strict=True)]
    for inputs in extra_inputs:
        subjects.append(Subject(subject.module, tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)))
        if _signature(subjects[-1]) != _signature(subject):
            raise ValueError("extra_inputs must match the first inputs in number, dtype, rank and non-tensor values")
    return subjects


def _signature(subject: Subject) -> str:
    outlines = [(tensor.dtype, tensor.dim()) for tensor in subject.tensors]
    leaves, structure = pytree.tree_flatten(subject.args)
    return repr((outlines, [None if torch.is_tensor(leaf) else leaf for leaf in leaves], structure))


def _at_each_shape(tensor: torch.Tensor, shapes: Shapes | None) -> list[torch.Tensor]:
    if shapes is None:
        return [tensor] * 3
    opt = tuple(tensor.shape if shapes.opt is None else shapes.opt)
    same_rank = len(shapes.min) == len(opt) == len(shapes.max) == tensor.dim()
    ranges = zip(shapes.min, opt, shapes.max, strict=True)
    if not same_rank or not all(low <= size <= high for low, size, high in ranges):
        raise ValueError(
            f"{shapes} needs min <= opt <= max in each dimension of an input of shape {list(tensor.shape)}"
        )
    return [
        tensor if opt == tensor.shape else resampled(tensor, opt),
        *(resampled(tensor, each) for each in shapes[:2]),
    ]


def resampled(tensor: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Values drawn from the given ones, so that indices and other bounded values stay valid."""
    picks = torch.randint(tensor.numel(), tuple(shape), generator=torch.Generator().manual_seed(sum(shape)))
    return tensor.flatten()[picks]
