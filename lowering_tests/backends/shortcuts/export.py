"""`run_decompositions` surveys and re-registers every composite op on each call, however small the graph."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch._decomp.decompositions_for_rng import PhiloxState
from torch._export import utils
from torch._subclasses import fake_impls
from torch.export import decomp_utils, exported_program

from lowering_tests.backends.shortcuts import Patch

_collect_composite_ops = utils._collect_all_valid_cia_ops
_override_composite_ops = exported_program._override_composite_implicit_decomp
_is_preservable = utils._is_preservable_cia_op
_core_decompositions = functools.cache(torch._decomp._core_aten_decompositions_post_autograd)

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
# Each trace would make twelve fake tensors that only say "there is no seed".
_UNSEEDED = vars(PhiloxState())

#: For each op: its Python kernels outside an override, those inside, and its rule for fake tensors inside.
_overrides: dict[Any, tuple[dict[Any, Any], dict[Any, Any], Any]] = {}


def patches() -> list[Patch]:
    return [
        (exported_program, "_collect_all_valid_cia_ops", composite_ops),
        (decomp_utils, "_collect_all_valid_cia_ops", composite_ops),
        (exported_program, "_is_preservable_cia_op", functools.cache(_is_preservable)),
        (exported_program, "_override_composite_implicit_decomp", _replay_override),
        (torch._decomp, "_core_aten_decompositions_post_autograd", lambda: _core_decompositions().copy()),
        # A node's history is copied at every pass, though nothing ever changes it.
        (torch.fx.traceback.NodeSource, "__deepcopy__", lambda source, memo: source),
        (PhiloxState, "reset", lambda state: state.__dict__.update(_UNSEEDED)),
    ]


def composite_ops() -> set[Any]:
    custom = (getattr(torch.ops, namespace) for namespace in torch.ops if namespace != "aten")
    return _composite_ops(sum(len(vars(each)) for each in custom))


@functools.lru_cache(maxsize=1)
def _composite_ops(_custom_ops_seen: int) -> set[Any]:
    """Surveyed again when a custom op has turned up since."""
    return _collect_composite_ops()


@contextmanager
def _replay_override(decompositions: Mapping[Any, Callable[..., Any]]) -> Iterator[None]:
    """Installs the kernel tables that PyTorch's own override built the first time, and restores them as it does."""
    fake_rules = fake_impls.op_implementations_dict
    _record_override({op: rule for op, rule in decompositions.items() if not _is_recorded(op)})
    replaced = {op: _overrides[op] for op in decompositions}
    for op, (_, inside, fake_rule) in replaced.items():
        op.py_kernels.update(inside)
        op.py_kernels[_COMPOSITE] = decompositions[op]
        op._dispatch_cache.clear()
        fake_rules.setdefault(op, fake_rule)
    try:
        yield
    finally:
        for op, (outside, _, _) in replaced.items():
            op.py_kernels = outside.copy()
            op._dispatch_cache.clear()
            fake_rules.pop(op, None)


def _is_recorded(op: Any) -> bool:
    return op in _overrides and _overrides[op][0] == op.py_kernels


def _record_override(decompositions: Mapping[Any, Callable[..., Any]]) -> None:
    fake_rules = fake_impls.op_implementations_dict
    outside = {op: op.py_kernels.copy() for op in decompositions}
    own_rules = {op: fake_rules.pop(op) for op in decompositions if op in fake_rules}
    with _override_composite_ops(decompositions):
        _overrides.update({op: (outside[op], op.py_kernels.copy(), fake_rules[op]) for op in decompositions})
    fake_rules.update(own_rules)
