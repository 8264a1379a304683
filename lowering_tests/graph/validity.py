"""Conditions on a call that eager does not check. Each takes the arguments by name; `facts` says which op has which."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

#: A call's arguments by their names in the schema, with values in place of nodes.
Arguments = Mapping[str, Any]


def _rises(values: Tensor) -> bool:
    return not values.dim() or bool((values[..., 1:] >= values[..., :-1]).all())


def offsets_rise(call: Arguments) -> bool:
    offsets = call["offsets"]
    if offsets is None or not offsets.numel():
        return True
    inside = bool(offsets[0] == 0 and offsets[-1] <= call["indices"].numel())
    return inside and _rises(offsets) and not indices_past_the_last_bag(call)


def indices_past_the_last_bag(call: Arguments) -> str:
    """Eager counts them or not, depending on the mode and the type."""
    offsets = call["offsets"]
    short = call["include_last_offset"] and offsets.numel() and offsets[-1] < call["indices"].numel()
    return "indices that follow the last offset of an embedding bag" if short else ""


def affine_is_dense(call: Arguments) -> bool:
    """Eager reads the weight and the bias as if they were, and so may read out of bounds."""
    return all(call[name] is None or call[name].is_contiguous() for name in ("weight", "bias"))


def sequence_is_sorted(call: Arguments) -> bool:
    sequence, order = call.get("sorted_sequence", call.get("boundaries")), call.get("sorter")
    return _rises(sequence if order is None else sequence.gather(-1, order))


def unsorted_sequence(call: Arguments) -> Tensor:
    return torch.tensor(not sequence_is_sorted(call))


def writes(call: Arguments) -> tuple[Tensor, Tensor]:
    """For each write of a scatter or its like: the place in the flattened result, and the value."""
    target, index = call["self"], call.get("index", call.get("indices"))
    if "output_size" in call:
        planes = index.flatten(-len(call["output_size"])).flatten(0, -2)
        places = planes + math.prod(call["output_size"]) * torch.arange(len(planes)).unsqueeze(1)
        return places.flatten(), target.flatten()
    numbers = torch.arange(target.numel()).view(target.shape)
    if "indices" in call:
        places, values = torch.ops.aten.index.Tensor(numbers, index), call["values"]
        values = torch.broadcast_tensors(values, places)[0]
    elif "src" in call:
        places = numbers.gather(call["dim"], index)
        values = torch.atleast_1d(call["src"])[tuple(map(slice, torch.atleast_1d(index).shape))]
    else:
        places = numbers.index_select(call["dim"], index) if "dim" in call else numbers.take(index)
        values = call["source"]
    return places.flatten(), values.flatten()


def writes_each_element_once(call: Arguments) -> bool:
    """Otherwise any of the writes may be the last."""
    if call.get("accumulate") or call.get("reduce") or "value" in call:
        return True
    index = call.get("index", call.get("indices"))
    if not call["self"].numel() or (torch.is_tensor(index) and not index.numel()):
        return True
    places = writes(call)[0]
    return len(places.unique()) == len(places)


def quotient_fits(call: Arguments) -> bool:
    """The smallest integer over -1 kills the process on x86."""
    dividend, divisor = torch.as_tensor(call["self"]), torch.as_tensor(call["other"])
    if dividend.dtype not in (torch.int32, torch.int64):
        return True
    return not ((dividend == torch.iinfo(dividend.dtype).min) & (divisor == -1)).any()


def shifts_out_of_range(call: Arguments) -> Tensor:
    bits, count = 8 * torch.result_type(call["self"], call["other"]).itemsize, torch.as_tensor(call["other"])
    return (count < 0) | (count >= bits)


def shift_is_in_range(call: Arguments) -> bool:
    return not shifts_out_of_range(call).any()


def outside_the_integer_type(call: Arguments) -> Tensor:
    """The floats that a cast cannot truncate into its type."""
    source = call.get("src", call["self"])
    dtype = call.get("dtype") or call.get("other", call["self"]).dtype
    is_float = torch.is_tensor(source) and source.is_floating_point()
    if not is_float or dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
        return torch.tensor(False)
    whole = source.double().trunc()
    return ~((whole >= float(torch.iinfo(dtype).min)) & (whole < torch.iinfo(dtype).max + 1.0))


def fits_the_integer_type(call: Arguments) -> bool:
    return not outside_the_integer_type(call).any()


def outside_polar_coordinates(call: Arguments) -> Tensor:
    return ~(call["abs"] >= 0) | call["angle"].isinf()


def outside_mvlgamma(call: Arguments) -> Tensor:
    return call["self"] <= (call["p"] - 1) / 2


def no_row_is_masked_out(call: Arguments) -> bool:
    """Attention over nothing gives 0, NaN or an average, depending on the kernel."""
    scores = call.get("attn_mask", call.get("self"))
    if scores is None or not scores.dim() or not (scores.is_floating_point() or "attn_mask" in call):
        return True
    hidden = ~scores if scores.dtype == torch.bool else scores <= torch.finfo(scores.dtype).min / 2
    return not hidden.all(call.get("dim", -1)).any()


def halfway_between_steps(call: Arguments) -> Tensor:
    """The floats that right kernels may quantize either way: they divide by the scale, or multiply by its inverse."""
    source = call["self"]
    shape = [-1 if "axis" in call and dim == call["axis"] % source.dim() else 1 for dim in range(source.dim())]
    scale, zero_point = (
        torch.as_tensor(call.get(name, call.get(f"{name}s")), dtype=torch.float64).view(shape)
        for name in ("scale", "zero_point")
    )
    steps = source.double() / scale
    margin = 8 * torch.finfo(torch.float32).eps * (steps.abs() + zero_point.abs() + 1)
    # NaN has no integer, and so may get any.
    return ~((steps - steps.floor() - 0.5).abs() > margin) & ~steps.isinf()


def few_are_halfway(call: Arguments) -> bool:
    """Scaling values that lie on the steps would put many between two. Any large tensor has some there by chance."""
    sample = call["input"].flatten()[:4096]
    return bool(halfway_between_steps({**call, "self": sample}).double().mean() < 0.01)


def none_is_halfway(call: Arguments) -> bool:
    return not halfway_between_steps(call).any()
