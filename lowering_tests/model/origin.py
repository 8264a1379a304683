"""Where in the user's model a node comes from."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch.fx import Node

from lowering_tests.graph.int8 import converts
from lowering_tests.graph.program import Program
from lowering_tests.graph.schema import is_getitem, is_op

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
    # A quantizer's own nodes belong to the layer that makes their value, or else to the one that takes it.
    for node in filter(converts, program.ops):
        nearby = [*_beyond(node, lambda each: each.all_input_nodes[:1]), *_beyond(node, lambda each: list(each.users))]
        node.meta["model_origin"] = next(map(origin_of, filter(is_op, nearby)), origin_of(node))


def _beyond(node: Node, neighbours: Callable[[Node], list[Node]]) -> Iterator[Node]:
    for each in neighbours(node):
        yield from _beyond(each, neighbours) if converts(each) or is_getitem(each) else [each]


def origin_of(node: Node) -> Origin:
    return node.meta["model_origin"]


def _source_line(stack_trace: str) -> str:
    """The innermost line outside torch, since `F.conv2d(...)` in torch's own `Conv2d` tells the user nothing."""
    frames = [frame for frame in _FRAME.findall(stack_trace) if not frame[0].startswith(_OURS)]
    telling = [frame for frame in frames if not frame[0].startswith(_TORCH)] or frames
    return "{}:{}: {}".format(*telling[-1]).removesuffix(": ") if telling else ""
