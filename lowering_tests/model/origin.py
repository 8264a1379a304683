"""Where in the user's model a node comes from."""

import os
import re
from pathlib import Path
from typing import NamedTuple

import torch
from torch.fx import Node

from lowering_tests.graph.program import Program

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+), in .*(?:\n(?!\s*File ")\s*(.*))?', re.MULTILINE)
_TORCH = f"{Path(torch.__file__).parent}{os.sep}"
_OURS = f"{Path(__file__).parent}{os.sep}"


class Origin(NamedTuple):
    #: As `named_modules` spells it; empty for the model itself.
    module: str
    #: `file:line: code`; empty if the capture kept none.
    source: str


def note_origins(program: Program, wrapper: str = "") -> None:
    """`wrapper` is the attribute under which the exported module held the user's."""
    for node in program.ops:
        paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values()]
        module = paths[-1].removeprefix(wrapper).removeprefix(".") if paths else ""
        node.meta["model_origin"] = Origin(module, _source_line(node.meta.get("stack_trace") or ""))


def origin_of(node: Node) -> Origin:
    return node.meta["model_origin"]


def _source_line(stack_trace: str) -> str:
    """The innermost line outside torch, since `F.conv2d(...)` in torch's own `Conv2d` tells the user nothing."""
    frames = [frame for frame in _FRAME.findall(stack_trace) if not frame[0].startswith(_OURS)]
    telling = [frame for frame in frames if not frame[0].startswith(_TORCH)] or frames
    return "{}:{}: {}".format(*telling[-1]).removesuffix(": ") if telling else ""
