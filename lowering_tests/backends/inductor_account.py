"""Which nodes Inductor hands back to ATen as extern kernels, read from its schedule. AOTInductor has the same one."""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

from torch._inductor import config, ir

from lowering_tests.backends.base import Kernel
from lowering_tests.backends.vendor.provenance import Origins, history_roots, placement_of_sources
from lowering_tests.common.verdicts import Placement

_LAST_PASS = "_post_fusion_custom_pass"
_PRODUCTS, _INT8 = re.compile("conv(?!ert)|linear|mm$"), re.compile("^q|_int_mm|int8")


def watching_schedules(configs: Mapping[str, Any], watch: Callable[[Sequence[Any]], object]) -> dict[str, Any]:
    """Inductor's `configs`, and those that show `watch` each final schedule. A pass of the user's still runs first."""
    users_pass = configs.get(_LAST_PASS, getattr(config, _LAST_PASS))

    def last_pass(schedule: list[Any]) -> list[Any]:
        if users_pass is not None:
            schedule = users_pass(schedule)
        watch(schedule)
        return schedule

    # A cached graph is never scheduled, and so would give no account.
    return {**configs, _LAST_PASS: last_pass, "fx_graph_cache": False}


def placement_in(schedule: Sequence[Any], sources: Set[str], origins: Origins = history_roots) -> dict[str, Placement]:
    """Those of `sources`, as `start_history` returns them, that are not wholly in generated code."""
    generated, extern = [], []
    for operation in (part.node for step in schedule for part in step.get_nodes()):
        if not isinstance(operation, ir.ExternKernel):
            generated += operation.get_origins()
        elif operation.op_overload is not None or operation.python_kernel_name:
            extern.append(operation.fx_node)
    return placement_of_sources(sources, generated, extern, origins)


def products_in(schedule: Sequence[Any]) -> list[Kernel]:
    """The kernels that run convolutions and matrix products, by the ops that Inductor's last passes have left."""
    nodes = {origin for step in schedule for part in step.get_nodes() for origin in part.node.get_origins()}
    # A fused pattern has a function for its target, which is named after the op.
    names = sorted(getattr(node.target, "__name__", "").partition(".")[0] for node in nodes)
    return [Kernel(name, bool(_INT8.search(name))) for name in names if _PRODUCTS.search(name)]
