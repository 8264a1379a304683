"""Each layer runs in the three types that models ship in."""

from collections.abc import Callable
from typing import Any

import torch

from lowering_tests import utils

__tracebackhide__ = True

TYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def compare(dtype: torch.dtype, layer: Callable[..., Any], *inputs: torch.Tensor, ops: set[str]) -> None:
    if isinstance(layer, torch.nn.Module):
        # A fresh norm has ones and zeros for its weights, which would hide it if they were ignored.
        for vector in (each for each in layer.parameters() if each.dim() == 1):
            vector.data += torch.randn_like(vector) / 4
        layer = layer.to(dtype).eval()
    cast = (each.to(dtype) if each.is_floating_point() else each for each in inputs)
    utils.compare_traced(layer, *cast, fusible_ops=ops)
