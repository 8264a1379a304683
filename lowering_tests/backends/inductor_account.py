"""Which nodes Inductor hands back to ATen as extern kernels, read from its schedule. AOTInductor has the same one."""

from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any

from torch._inductor import config, ir

from lowering_tests.backends.vendor.provenance import placement_of_sources
from lowering_tests.verdicts import Placement

_LAST_PASS = "_post_fusion_custom_pass"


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


def placement_in(schedule: Sequence[Any], sources: Set[str]) -> dict[str, Placement]:
    """Those of `sources`, as `start_history` returns them, that are not wholly in generated code."""
    generated, extern = [], []
    for operation in (part.node for step in schedule for part in step.get_nodes()):
        if not isinstance(operation, ir.ExternKernel):
            generated += operation.get_origins()
        elif operation.op_overload is not None or operation.python_kernel_name:
            extern.append(operation.fx_node)
    return placement_of_sources(sources, generated, extern)
