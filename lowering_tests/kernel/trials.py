"""A trial is a set of changes to the example. This makes its inputs, as source that a reproducer can hold."""

import math
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

import torch
from torch import Tensor

from lowering_tests.diagnose.seeded import values_like
from lowering_tests.graph.source import literal, made_by, made_from
from lowering_tests.graph.tensors import is_integer, sample_of
from lowering_tests.kernel.dimensions import Dimensions, Slot, shape_of
from lowering_tests.kernel.example import Example


class Aspect(StrEnum):
    SIZE = "size"
    LAYOUT = "layout"
    OFFSET = "offset"
    VALUES = "values"
    NUMBER = "number"
    TYPE = "type"
    CALLS = "calls"


class Change(NamedTuple):
    aspect: Aspect
    #: A position in `Dimensions.free` for a size, and otherwise a leaf, if it is about one.
    where: int = 0


Trial = Mapping[Change, Any]
TYPE, CALLS = Change(Aspect.TYPE), Change(Aspect.CALLS)


class Form(NamedTuple):
    #: What findings say of a failure that needs it.
    condition: str
    #: Source with `{x}` for the tensor, its `{shape}`, the `{last}` size, and the place of its `{middle}` element.
    template: str
    least_rank: int = 0


_STRIDED = "when an input is not contiguous"
LAYOUTS = {
    "transposed": Form(_STRIDED, "{x}.mT.contiguous().mT", 2),
    "with gaps between its rows": Form(_STRIDED, "torch.nn.functional.pad({x}, (0, 16))[..., :{last}]", 2),
    "with gaps between its elements": Form(_STRIDED, "{x}.repeat_interleave(2, -1)[..., ::2]", 1),
    "with its outer dimensions swapped in memory": Form(
        _STRIDED, "{x}.transpose(0, 1).contiguous().transpose(0, 1)", 3
    ),
    "with channels last": Form(_STRIDED, "{x}.movedim(1, -1).contiguous().movedim(-1, 1)", 4),
    "expanded from one row": Form(_STRIDED, "{x}[:1].clone().expand({shape})", 1),
}
OFFSET = Form(
    "when an input starts inside its storage", "torch.nn.functional.pad({x}.flatten(), (1, 0))[1:].view({shape})", 1
)
_LARGE, _SPECIAL = "on large values", "on NaN or infinity"
#: Those that the engine makes for its second call come on top.
DRAWN = "drawn anew"
#: For integers alone.
NEGATED = "negated"
VALUES = {
    DRAWN: Form("on other values than the example's", "{x}"),
    "of both signs": Form("on negative values", "({x} - {x}.mean()).mul(3)"),
    NEGATED: Form("on negative values", "{x}.neg()"),
    "all negative": Form("on negative values", "{x}.abs().neg().sub(2)"),
    "all positive": Form("on values of one sign", "{x}.abs().add(0.5)"),
    "with ties and zeros": Form("on ties and zeros", "{x}.round()"),
    "all zero": Form("on ties and zeros", "{x}.mul(0)"),
    "all equal": Form("on ties and zeros", "{x}.mul(0).add(1.5)"),
    "tiny": Form("on tiny values", "{x}.mul(1e-3)"),
    "large": Form(_LARGE, "({x} - {x}.mean()).mul(100)"),
    "far above zero": Form(_LARGE, "{x}.add(300)"),
    "far below zero": Form(_LARGE, "{x}.sub(300)"),
    "hugely negative": Form("on huge values", "{x}.abs().add(1).mul(-1e7)"),
    "with -inf": Form(_SPECIAL, "{x}.index_fill(-1, torch.tensor({last} - 1), -torch.inf)", 1),
    "with NaN": Form(_SPECIAL, "{x}.flatten().index_fill(0, torch.tensor([{middle}, -1]), torch.nan).view({shape})", 1),
}
# From this size on, the last element stands out, so that a kernel cannot leave it out unnoticed.
_LONG = 200


def sizes_of(trial: Trial) -> dict[int, int]:
    return {change.where: size for change, size in trial.items() if change.aspect == Aspect.SIZE}


class Inputs:
    def __init__(self, example: Example, dimensions: Dimensions, seed: int) -> None:
        self._example, self._dimensions, self._seed = example, dimensions, seed

    def leaves(self, trial: Trial) -> list[Any]:
        sizes = self._dimensions.slots_at(sizes_of(trial))
        return [
            self._tensor(leaf, value, trial, sizes)
            if torch.is_tensor(value)
            else trial.get(Change(Aspect.NUMBER, leaf), sizes.get(Slot(leaf, None), value))
            for leaf, value in enumerate(self._example.leaves)
        ]

    def _tensor(self, leaf: int, own: Tensor, trial: Trial, sizes: Mapping[Slot, int]) -> Tensor:
        shape, values = shape_of(leaf, own, sizes), trial.get(Change(Aspect.VALUES, leaf))
        bounds = self._dimensions.bounds.get(leaf, []) if sizes_of(trial) or values else []
        old, new = (min((each[slot] for slot in bounds), default=0) for each in (self._dimensions.slots_at({}), sizes))
        is_new = shape != list(own.shape) or old != new or (values and own.dim())
        tensor = self._drawn(leaf, own, shape, old, new) if is_new else own
        forms = [VALUES[values]] if values else []
        if TYPE in trial and own.dtype == self._example.dtype:
            forms.append(Form("", f"{{x}}.to({trial[TYPE]})"))
        if layout := trial.get(Change(Aspect.LAYOUT, leaf)):
            forms += [Form("", "{x}.contiguous()"), LAYOUTS[layout]]
        if Change(Aspect.OFFSET, leaf) in trial:
            forms.append(OFFSET)
        for form in forms:
            tensor = made_from(
                tensor,
                form.template.format(
                    x="{x}", shape=shape, last=shape[-1] if shape else 1, middle=math.prod(shape) // 2
                ),
            )
        return tensor

    def _drawn(self, leaf: int, own: Tensor, shape: list[int], old_bound: int, bound: int) -> Tensor:
        """Like the example's tensor, since a kernel may rely on what its user knows of an input."""
        seed, along = 100 * self._seed + leaf, shape.index(max(shape)) if shape else 0
        generator = f"generator=torch.Generator().manual_seed({seed})"
        sample = sample_of(own)
        sample = sample if own.is_complex() else sample.double()
        if own.is_complex() or not own.numel():
            text = f"torch.randn({shape}, {generator}, dtype={torch.promote_types(own.dtype, torch.float32)})"
            text += f".to({own.dtype})"
        elif is_integer(own):
            text = _integers(own, shape, generator, old_bound, bound)
        elif len(distinct := sample.unique()) <= 2 < len(sample) or own.dtype == torch.bool:
            # A mask. Its first column stays, so that no row is hidden whole that was not.
            choices = f"torch.tensor({literal(distinct.tolist())}).to({own.dtype})"
            text = f"{choices}[torch.randint({len(distinct)}, {shape}, {generator})]"
            text += f".index_fill_(-1, torch.tensor(0), {literal(own.flatten()[0].item())})" if shape else ""
        else:
            sign = -1 if sample.max() < 0 else 1
            ending = "largest" if max(shape, default=0) >= _LONG else "usual"
            text = values_like(_spread(own.float() * sign).to(own.dtype), shape, seed, ending, along, 0)
            text += ".neg()" if sign < 0 else ""
        return made_by(text + _in_the_order_of(own))


def _spread(values: Tensor) -> Tensor:
    """One or two numbers say too little about their range."""
    return values if values.numel() > 2 else torch.cat([values.flatten() * 0.5, values.flatten() * 1.5])


def _in_the_order_of(own: Tensor) -> str:
    """A kernel for channels-last or for a transposed weight keeps getting that."""
    order = sorted(range(own.dim()), key=lambda dim: -own.stride()[dim])
    if own.is_contiguous() or not own.permute(order).is_contiguous():
        return ""
    return f".permute({order}).contiguous().permute({[order.index(dim) for dim in range(own.dim())]})"


def _integers(own: Tensor, shape: list[int], generator: str, old_bound: int, bound: int) -> str:
    """The highest value comes last. A negative one among positions is a mark, as `ignore_index` is."""
    low, high = map(int, own.aminmax())
    marks = own[own < 0].unique().tolist() if old_bound else []
    if old_bound:
        are_lengths = high == old_bound or (low > 0 and 2 * low > old_bound / own.numel() and own.numel() > 8)
        low, high = min(max(low, 0), int(are_lengths)), bound if high == old_bound else bound - 1
        low = min(low, high)
    text = f"torch.randint({low}, {min(high + 1, torch.iinfo(torch.int64).max)}, {shape}, {generator}).to({own.dtype})"
    if not shape:
        return text
    if own.shape[-1] > 2 and (own.diff() >= 0).all():
        first = low if int(own.flatten()[0]) else 0
        text = (
            f"{text}.sort().values.index_fill_(-1, torch.tensor(-1), {high}).index_fill_(-1, torch.tensor(0), {first})"
        )
    elif len(marks) == 1:
        text += f".masked_fill_(torch.arange({shape[-1]}) % 5 == 1, {marks[0]})"
    else:
        text += f".flatten().index_fill_(0, torch.tensor(-1), {high}).view({shape})"
    return text
