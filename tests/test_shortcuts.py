"""Each shortcut gives what the long way gives."""

import torch
from torch.utils import _pytree as pytree


def facts_of(program):
    """All that a vendor can read from an exported program."""
    storages = {}

    def described(value):
        if torch.is_tensor(value):
            memory = storages.setdefault(value.untyped_storage()._cdata, len(storages))
            return (
                type(value),
                value.dtype,
                value.shape,
                value.stride(),
                value.storage_offset(),
                value.requires_grad,
                memory,
            )
        return value.to_dict() | {"graph_id": 0} if hasattr(value, "to_dict") else repr(value)

    # These say where in PyTorch's own tracer a node was made.
    nodes = [
        (
            node.format_node(),
            pytree.tree_map(
                described,
                {key: each for key, each in node.meta.items() if key not in ("stack_trace", "seq_nr", "custom")},
            ),
        )
        for node in program.graph.nodes
    ]
    held = {name: each for name, each in vars(program).items() if name != "_graph_module"}
    return [*nodes, program.graph_module.meta, *((name, repr(each)) for name, each in held.items())]
