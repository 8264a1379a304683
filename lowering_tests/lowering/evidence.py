"""Watches which ATen kernels PyTorch itself runs during a lowered call, and says which nodes they stand in for.

This takes the profiler. Under a `TorchDispatchMode` a compiled function would stop being compiled.
"""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from torch._C import _autograd, _profiler
from torch.fx import Node

from lowering_tests.backends.base import MARSHALLING_SCOPE, scope
from lowering_tests.common import opnames
from lowering_tests.common.verdicts import Placement
from lowering_tests.graph.int8 import converts
from lowering_tests.graph.schema import may_draw, op_name

_HOUSEKEEPING = (
    "resolve_conj resolve_neg set resize copy _to_copy _copy_from _reshape_alias int_repr q_scale q_zero_point qscheme "
    "q_per_channel_scales q_per_channel_zero_points q_per_channel_axis _make_per_tensor_quantized_tensor is_pinned "
    "_make_per_channel_quantized_tensor _empty_affine_quantized _empty_per_channel_affine_quantized empty_quantized "
    "empty empty_like empty_strided new_empty new_empty_strided empty_permuted result_type promote_types can_cast"
)
# Kernels that carry data without computing on it. Every adapter needs some.
_MOVEMENT = {*opnames.VIEW_OPS, *opnames.NO_OPS, *opnames.SHAPE_OPS, *map(opnames.canonical, _HOUSEKEEPING.split())}
# `Tensor.numpy()` runs these on its own.
_NUMPY_CALL = ("aten::detach", "aten::to", "aten::resolve_conj", "aten::resolve_neg")
# A kernel in any other namespace may be how the backend calls its own runtime, unless the graph holds that very op.
_LIBRARY_NAMESPACES = "mkldnn mkldnn_prepacked onednn mkl prepacked _quantized sparse quantization _native torchvision"
_PYTORCH_NAMESPACES = (*opnames.TORCH_NAMESPACES, *_LIBRARY_NAMESPACES.split())
# The rest of `inductor::` allocates and makes views.
_OTHER_KERNELS = ("inductor::_mm_plus_mm",)
_QUERIES = re.compile(r"mkldnn::(data_ptr|_nbytes|_is_\w+|_get_\w+)")
_CONVERSIONS = {"aten::quantize_per_tensor", "aten::quantize_per_channel", "aten::dequantize"}
# A sign for each step of a conversion, and the orders of steps that quantize, and that dequantize.
_ARITHMETIC = {
    "aten::mul": "*",
    "aten::div": "/",
    "aten::add": "+",
    "aten::sub": "-",
    "aten::round": "r",
    "aten::clamp": "c",
}
_WRITTEN_OUT = ("*r+c", "/r+c", "*+rc", "/+rc", "*rc", "/rc", "-*")


@dataclass(frozen=True)
class KernelCall:
    """An outermost kernel, with all that it called."""

    name: str
    nested: frozenset[str]
    #: For a call that an eager device has handed to the CPU: the node that made it, and whether it made others too.
    node: str | None = None
    is_part: bool = False

    @property
    def computes(self) -> bool:
        return bool(self.compute_kernels)

    @property
    def compute_kernels(self) -> set[str]:
        only_moves = self.name in _MOVEMENT and self.name not in _MAY_COMPUTE
        return set() if only_moves else {self.name, *self.nested} - _MOVEMENT


#: Takes the outermost events and the ops of the graph.
Reader = Callable[[Sequence[Any], Collection[str]], Iterable[KernelCall]]
# Dropout is movement only in inference.
_MAY_COMPUTE = ("aten::dropout", "aten::feature_dropout")


UNWATCHED_SCOPE = "lowering_tests::unwatched"


def unwatched() -> contextlib.AbstractContextManager[Any]:
    """For the forward pass of a backward check, whose kernels say nothing about the backward ops."""
    return scope(UNWATCHED_SCOPE)


@contextlib.contextmanager
def watch_kernels(nodes: Iterable[Node] = (), read: Reader | None = None) -> Iterator[list[KernelCall]]:
    """Yields a list that is filled when the block ends: each thread's calls of PyTorch's ops and those of `nodes`.

    `read` finds other calls than these in the profiler's events, which then hold their operands.
    """
    graph_ops = {node.target._schema.name for node in nodes if hasattr(node.target, "_schema")}
    # Or Kineto announces every start and stop on standard error.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")
    calls: list[KernelCall] = []
    experimental = _profiler._ExperimentalConfig(profile_all_threads=True)
    config = _profiler.ProfilerConfig(
        _profiler.ProfilerState.KINETO, bool(read), False, False, False, False, experimental
    )
    activities = {_profiler.ProfilerActivity.CPU}
    _autograd._prepare_profiler(config, activities)
    _autograd._enable_profiler(config, activities)
    try:
        yield calls
    finally:
        result = _autograd._disable_profiler()
    calls += (read or _outermost)(result.experimental_event_tree(), graph_ops)


def kernel_name(event: Any, graph_ops: Collection[str]) -> str | None:
    namespace, _, op = event.name.partition("::")
    is_pytorchs = namespace in _PYTORCH_NAMESPACES and op.isidentifier() and not _QUERIES.fullmatch(event.name)
    is_kernel = is_pytorchs or event.name in graph_ops or event.name in _OTHER_KERNELS
    return opnames.canonical(event.name) if is_kernel else None


def _descendants(event: Any, graph_ops: Collection[str]) -> Iterator[str]:
    for child in event.children:
        if name := kernel_name(child, graph_ops):
            yield name
        yield from _descendants(child, graph_ops)


def _outermost(events: Sequence[Any], graph_ops: Collection[str], marshalled: bool = False) -> list[KernelCall]:
    calls: list[KernelCall] = []
    for event in events:
        if name := kernel_name(event, graph_ops):
            calls.append(KernelCall(name, frozenset(_descendants(event, graph_ops))))
            if tuple(call.name for call in calls[-len(_NUMPY_CALL) :]) == _NUMPY_CALL:
                del calls[-len(_NUMPY_CALL) :]
                # The usual spelling is `.detach().numpy()`.
                if calls and calls[-1].name == "aten::detach":
                    calls.pop()
        elif event.name != UNWATCHED_SCOPE:
            calls += _outermost(event.children, graph_ops, marshalled or event.name == MARSHALLING_SCOPE)
    return [call for call in calls if call.computes] if marshalled else calls


def is_movement(node: Node) -> bool:
    return is_movement_op(op_name(node))


def is_movement_op(name: str) -> bool:
    return name in _MOVEMENT


def attribute(
    observed: Sequence[KernelCall], call_count: int, in_eager: Mapping[Node, Sequence[KernelCall]]
) -> dict[Node, tuple[Placement, str]]:
    """The nodes that PyTorch ran, wholly or in part, and the evidence. `in_eager` is what each runs in eager."""
    found = _attribute(observed, call_count, in_eager)
    if not any(map(converts, in_eager)):
        return found
    # What the host computes in order to quantize or dequantize says nothing about the graph's own `mul` or `clamp`.
    rest = _attribute(_without_conversions(observed, in_eager), call_count, in_eager)
    conversions = {node: why for node, why in found.items() if converts(node)}
    return conversions | {node: why for node, why in rest.items() if not converts(node)}


def attribute_on_a_device(
    observed: Sequence[KernelCall], call_count: int, in_eager: Mapping[Node, Sequence[KernelCall]]
) -> dict[Node, tuple[Placement, str]]:
    """As `attribute`, for the calls that an eager device has handed to the CPU."""
    loose = [call for call in observed if call.node is None]
    by_name = _attribute(loose, call_count, in_eager) if loose else {}
    found = {node: (place, why.replace("PyTorch ran", "the CPU ran")) for node, (place, why) in by_name.items()}
    for node in in_eager:
        if own := [call for call in observed if call.node == node.name]:
            place = Placement.PARTIAL if any(call.is_part for call in own) else Placement.FALLBACK
            found[node] = place, f"the CPU ran {_listed({call.name for call in own})}"
    return found


def _without_conversions(
    observed: Sequence[KernelCall], in_eager: Mapping[Node, Sequence[KernelCall]]
) -> list[KernelCall]:
    """A host converts by calling an op for that, or by writing the arithmetic out."""
    others = [call for node, calls in in_eager.items() if not converts(node) for call in calls]
    own = {name for call in others for name in (call.name, *call.nested)}
    ops = {calls[0].name for node, calls in in_eager.items() if calls and converts(node)} | (_CONVERSIONS - own)
    rest = [call for call in observed if call.name not in ops]
    arithmetic = "".join(_ARITHMETIC.get(call.name, ".") for call in rest if call.computes)
    for written_out in _WRITTEN_OUT:
        # If the graph has all of these steps itself, they may be its own nodes that the host ran.
        if not set(written_out) <= {_ARITHMETIC.get(name) for name in own}:
            arithmetic = arithmetic.replace(written_out, ".")
    # A step that is left over shows that the host did more, and then there is no telling which steps were which.
    return rest if arithmetic.strip(".") else [call for call in rest if call.name not in _ARITHMETIC]


def _attribute(
    observed: Sequence[KernelCall], call_count: int, in_eager: Mapping[Node, Sequence[KernelCall]]
) -> dict[Node, tuple[Placement, str]]:
    counts = Counter(call.name for call in observed)
    computed = set().union(*(call.compute_kernels for call in observed))
    instances = Counter(calls[0].name for calls in in_eager.values() if calls)
    found: dict[Node, tuple[Placement, str]] = {}
    explained: set[str] = set()
    for node, calls in in_eager.items():
        own = calls[0].name if calls else op_name(node)
        needed = set().union(*(call.compute_kernels for call in calls))
        explained |= needed
        if counts[own]:
            # With fewer calls than instances there is no telling which instance ran in eager.
            whole = counts[own] >= instances[own] * call_count
            found[node] = Placement.FALLBACK if whole else Placement.PARTIAL, f"PyTorch ran {own}"
        elif shared := needed & computed:
            whole = needed - {own} <= computed
            found[node] = Placement.FALLBACK if whole else Placement.PARTIAL, f"PyTorch ran {_listed(shared)}"
        elif not needed and (moved := _views_run_for(calls, counts)):
            found[node] = Placement.FALLBACK, f"PyTorch ran {_listed(moved)}"
    if strays := {call.name for call in observed if call.computes} - explained:
        # The backend rewrote some node into other ATen kernels. Any node that computes may be the one.
        suspects = [node for node in in_eager if not is_movement(node)] or list(in_eager)
        # Inductor has ATen draw the seeds of its own generator.
        if strays == {"aten::randint"}:
            suspects = list(filter(may_draw, suspects)) or suspects
        for node in suspects:
            found.setdefault(node, (Placement.PARTIAL, f"PyTorch ran {_listed(strays)}"))
    return found


def _views_run_for(calls: Sequence[KernelCall], counts: Mapping[str, int]) -> set[str]:
    """What a backend that only decomposes would run for a movement op: `view` for `reshape`, `_to_copy` for `to`."""
    nested = set().union(*(call.nested for call in calls))
    return {name for name in nested if name in counts and (name in opnames.VIEW_OPS or name in _COPIES)}


_COPIES = ("aten::_to_copy", "aten::clone")


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names))
