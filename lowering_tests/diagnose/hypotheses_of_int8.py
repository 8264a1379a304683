"""What x86 processors without VNNI do to int8 products: they add each pair in 16 bits, and stop at the limit."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.nn import functional as F

from lowering_tests.diagnose.what_if import Hypothesis
from lowering_tests.graph import int8
from lowering_tests.graph.program import Step
from lowering_tests.graph.schema import bind, op_name
from lowering_tests.records.wording import SATURATES

_LIMITS = torch.iinfo(torch.int16)
_PRODUCTS_AT_ONCE = 2**22


def _saturating(pad_channels_to: int, call: Step, node: Node, args: list[Any], kwargs: dict[str, Any]) -> Any:
    result = call(node, args, kwargs)
    if int8.dequantizes(node):
        result.dequantized_from = bind(node.target, args, kwargs)  # type: ignore[arg-type]
    is_layer = op_name(node) in ("aten::conv2d", "aten::linear")
    if not is_layer or not all(hasattr(each, "dequantized_from") for each in args[:2]):
        return result
    activations, weights = (each.dequantized_from for each in args[:2])
    (scale, zero_point), weight_scale = int8.grid(activations), torch.as_tensor(int8.grid(weights)[0]).flatten()
    # The instruction takes activations without a sign.
    offset = 128 if activations["input"].dtype == torch.int8 else 0
    unsigned, signed = activations["input"].float() + offset, weights["input"].float()
    if op_name(node) == "aten::linear":
        lost = _lost(unsigned.reshape(-1, signed.shape[1]), signed) * scale * weight_scale
        return result + lost.view(result.shape).to(result.dtype)
    conv = bind(node.target, args, kwargs)  # type: ignore[arg-type]
    height, width = (list(conv["padding"]) * 2)[:2]
    padded = F.pad(unsigned, [width, width, height, height], value=float(zero_point + offset))
    parts = []
    for images, filters in zip(padded.chunk(conv["groups"], 1), signed.chunk(conv["groups"]), strict=True):
        channels = [0, 0, 0, 0, 0, -filters.shape[1] % pad_channels_to]
        images, filters = F.pad(images, channels), F.pad(filters, channels)
        windows = F.unfold(images, filters.shape[2:], conv["dilation"], stride=conv["stride"])
        # Channels vary fastest, so it is they that pair up.
        rows = windows.unflatten(1, (filters.shape[1], -1)).permute(0, 3, 2, 1).flatten(2).flatten(0, 1)
        parts.append(_lost(rows, filters.permute(0, 2, 3, 1).flatten(1)))
    lost = (torch.cat(parts, 1) * scale * weight_scale).unflatten(0, (len(result), -1))
    return result + lost.transpose(1, 2).reshape(result.shape).to(result.dtype)


def _lost(rows: Tensor, filters: Tensor) -> Tensor:
    """What saturation adds to `rows @ filters.T`."""
    rows, filters = (F.pad(each, [0, each.shape[1] % 2]).unflatten(1, (-1, 2)) for each in (rows, filters))
    lost = torch.zeros(len(rows), len(filters))
    at_risk = ((filters.abs() * rows.amax(0)).sum(-1) > _LIMITS.max).nonzero()
    for some in at_risk.split(max(1, _PRODUCTS_AT_ONCE // len(rows))):
        sums = (rows[:, some[:, 1]] * filters[some[:, 0], some[:, 1]]).sum(-1)
        lost.index_add_(1, some[:, 0], sums.clamp(_LIMITS.min, _LIMITS.max) - sums)
    return lost


#: Kernels either run through a window's channels without a gap, or fill them up to a multiple of four.
OF_INT8 = [Hypothesis(SATURATES, functools.partial(_saturating, multiple)) for multiple in (1, 4)]
