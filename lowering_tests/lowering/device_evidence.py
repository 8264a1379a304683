"""Which calls an eager device has handed to the CPU, read from the profiler's tree of calls and their operands."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import torch

from lowering_tests.backends.base import FELL_BACK_SCOPE, NODE_SCOPE
from lowering_tests.common import opnames
from lowering_tests.lowering.evidence import UNWATCHED_SCOPE, KernelCall, is_movement_op, kernel_name

# PyTorch's own fallback, on which most devices build theirs, starts with this call.
_TO_CPU = "aten::_to_cpu"
_POSITIONS = (torch.int64, torch.int32, torch.bool)
# They are meant to reach the host.
_TRANSFERS = (
    "aten::item",
    "aten::to",
    "aten::_to_copy",
    "aten::copy",
    "aten::_copy_from",
    "aten::_copy_from_and_resize",
)


def handed_to_the_cpu(events: Sequence[Any], graph_ops: Collection[str]) -> Iterator[KernelCall]:
    """A backward pass is autograd's own, so its calls belong to no node."""
    for event in events:
        if event.name.startswith(NODE_SCOPE) or kernel_name(event, graph_ops):
            node = event.name.removeprefix(NODE_SCOPE) if event.name.startswith(NODE_SCOPE) else None
            call = _Call(event, graph_ops)
            names = {*call.fallen, *_by_its_own_account(event)} - {*_TRANSFERS}
            yield from (KernelCall(name, frozenset(), node, bool(call.on_device - names)) for name in sorted(names))
        elif event.name != UNWATCHED_SCOPE:
            yield from handed_to_the_cpu(event.children, graph_ops)


def _by_its_own_account(event: Any) -> Iterator[str]:
    marks = (child.name for child in event.children if child.name.startswith(FELL_BACK_SCOPE))
    return (opnames.canonical(mark.removeprefix(FELL_BACK_SCOPE)) for mark in marks)


class _Call:
    """One event with all that it called."""

    def __init__(
        self, event: Any, graph_ops: Collection[str], callers: Sequence[str] = (), has_data: bool = True
    ) -> None:
        """`has_data` says whether the host has got anything from the device to compute on."""
        #: The innermost calls that ran on the CPU, and those that computed on the device.
        self.fallen: set[str] = set()
        self.on_device: set[str] = set()
        name, operands = kernel_name(event, graph_ops), _operands(event)
        if name in _TRANSFERS:
            return
        computes = name is not None and name != _TO_CPU and not is_movement_op(name)
        if name and operands and all(map(_is_on_the_host, operands)):
            # A device's kernel may work out scalars and positions on the host.
            is_bookkeeping = not any(each.sizes and each.dtype not in _POSITIONS for each in operands)
            if computes and (has_data or name in callers[:1] or not is_bookkeeping):
                self.fallen.add(callers[-1] if callers else name)
            return
        if name and any(child.name == _TO_CPU for child in event.children):
            self.fallen.add(name)
            return
        if name:
            callers, has_data = [*callers, name], any(map(_copies_to_the_host, event.children))
        for child in (_Call(each, graph_ops, callers, has_data) for each in event.children):
            self.fallen |= child.fallen
            self.on_device |= child.on_device
        if name and computes and not self.fallen and not self.on_device:
            self.on_device.add(name)


def _is_on_the_host(tensor: Any) -> bool:
    return tensor.device.type == "cpu"


def _copies_to_the_host(event: Any) -> bool:
    if event.name == "aten::copy_":
        return list(map(_is_on_the_host, _operands(event))) == [True, False]
    return event.name in ("aten::to", "aten::_to_copy") and any(map(_copies_to_the_host, event.children))


def _operands(event: Any) -> list[Any]:
    inputs = getattr(event.extra_fields, "inputs", ())
    flat = (each for value in inputs for each in (value if isinstance(value, list) else [value]))
    return [each for each in flat if hasattr(each, "device")]
