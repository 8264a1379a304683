"""The tracer records every convolution as the private op that it ends in. This puts back the op that the user called.

A backend that takes `conv2d` would otherwise be reported as lacking it.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._ops import OpOverload

from lowering_tests.graph.schema import bind, shortest_call

aten = torch.ops.aten
PRIVATE_OPS = ("aten::_convolution", "aten::_convolution_mode")
Call = tuple[OpOverload, Sequence[Any], dict[str, Any]]


def as_written(call: Call, spatial_dims: int, called: set[str]) -> Call:
    op, args, kwargs = call
    if op._schema.name.removeprefix("aten::") in called:
        return call
    arguments = bind(op, args, kwargs)
    if op._schema.name == "aten::_convolution_mode":
        written = getattr(aten, f"conv{spatial_dims}d").padding
    elif "convolution" in called:
        written = aten.convolution.default
    elif arguments["transposed"]:
        written = getattr(aten, f"conv_transpose{spatial_dims}d")
        written = written.default if spatial_dims == 1 else written.input
    else:
        written = getattr(aten, f"conv{spatial_dims}d").default
    return written, *shortest_call(written, arguments)
