"""The parts of Inductor's optimiser that `torch.compile(options=...)` can turn off."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch._inductor import config

_USERS_OWN = (
    "pre_grad_custom_pass",
    "joint_custom_pre_pass",
    "joint_custom_post_pass",
    "post_grad_custom_pre_pass",
    "post_grad_custom_post_pass",
)
#: For the option `disabled_passes`, where torch has it.
_NAMED = "remove_noop_ops", "constant_fold_uniform_value", "reinplace_inplaceable_ops"
_SWITCHES = {
    "reorder_for_locality": False,
    "inplace_buffers": False,
    "allow_buffer_reuse": False,
    "layout_optimization": False,
    "constant_and_index_propagation": False,
    "joint_graph_constant_folding": False,
    "max_fusion_size": 1,
    "pattern_matcher": False,
}


def candidates(options: Mapping[str, Any]) -> list[str]:
    """Inductor does not say which of them changed a graph. The narrowest come first, since a search keeps those."""
    own = [name for name in _USERS_OWN if options.get(name, getattr(config, name))]
    return [*own, *(_NAMED if hasattr(config, "disabled_passes") else ()), *_SWITCHES]


def options_without(passes: Sequence[str]) -> dict[str, Any]:
    options = {name: _SWITCHES.get(name) for name in passes if name not in _NAMED}
    named = ",".join(name for name in passes if name in _NAMED)
    return options | ({"disabled_passes": named} if named else {})
