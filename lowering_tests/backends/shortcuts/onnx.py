"""The ONNX exporter builds its registry and its decomposition table anew on each call."""

import functools
from typing import Any

from torch.onnx._internal.exporter import _decomp, _registration

from lowering_tests.backends.shortcuts import Patch
from lowering_tests.backends.shortcuts.export import composite_ops

_build_table = _decomp.create_onnx_friendly_decomposition_table


def patches() -> list[Patch]:
    registry = _registration.ONNXRegistry
    return [
        (registry, "from_torchlib", staticmethod(functools.cache(registry.from_torchlib))),
        (_decomp, "create_onnx_friendly_decomposition_table", _table),
    ]


def _table(registered_ops: set[Any]) -> dict[Any, Any]:
    return _remembered_table(frozenset(registered_ops), len(composite_ops()))


@functools.lru_cache(maxsize=1)
def _remembered_table(registered_ops: frozenset[Any], _composite_op_count: int) -> dict[Any, Any]:
    return _build_table(set(registered_ops))
