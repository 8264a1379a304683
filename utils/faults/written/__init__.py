"""Faults that compilers really have, written op by op. A table maps "op op: what is wrong" to the effect."""

from collections import defaultdict
from collections.abc import Mapping

from ..model import Effect, Fault
from . import backward, layers, pointwise, quantized, shapes, sizes


def _by_op(family: str, *tables: Mapping[str, Effect]) -> dict[str, list[Fault]]:
    found = defaultdict(list)
    for label, effect in (item for table in tables for item in table.items()):
        ops, name = label.split(": ", 1)
        for op in ops.split():
            found[op].append(Fault(family, op, name, effect))
    return dict(found)


#: The family of the faults that strike only at real sizes, in certain layouts or in a later call.
SIZES = "real sizes"
_OF_ANY_SIZE = _by_op("written", pointwise.FAULTS, shapes.FAULTS, layers.FAULTS, quantized.FAULTS)
OF_SIZES = _by_op(SIZES, sizes.FAULTS)
BY_OP = {op: _OF_ANY_SIZE.get(op, []) + OF_SIZES.get(op, []) for op in _OF_ANY_SIZE | OF_SIZES}
#: These have to be caught through the gradients of forward cases.
BACKWARD = _by_op("backward", backward.FAULTS)
